"""The order in which the net is moved and halved.

Coarse texture is mostly shading, which moves with the light and so misleads. It only brings the net
near; then each level searches again, in texture as fine as the next level's.
"""

import math
from functools import lru_cache

from surfgrade.analysis.photos.reconstruction.checks import Tally
from surfgrade.analysis.photos.reconstruction.movement import steady
from surfgrade.analysis.photos.reconstruction.net import Move, Net
from surfgrade.analysis.photos.reconstruction.sampling import Grid, Pictures
from surfgrade.analysis.photos.reconstruction.views import Views
from surfgrade.analysis.surfaces import Mask

PITCHES_MM = (0.1, 0.15, 0.2, 0.3, 0.4, 0.6, 0.8, 1.2, 1.6, 2.4, 3.2)
"""Few and far apart, so that one rig always gives the same."""
_LEAST_PITCH_PX = 1.15
_MOST_POINTS = 1_800_000

_COARSE = (Move(15, 1, 2.5), Move(11, 0.5, 2.5))
_MIDDLE = (Move(11, 1, 2.5), Move(13, 0.5, 2.5), Move(9, 0.5, 2.5))
_CLEAR, _FAINT = 0.55, 0.25  # how well the views agree on the finest grain


def fit(views: Views, rough: Grid, heap: Mask, tally: Tally) -> tuple[Views, Net]:
    """The net, and the views that were not dropped on the way."""
    rough_mm = float(rough[0, 1, 0] - rough[0, 0, 0])
    least_mm = max(
        _LEAST_PITCH_PX * views.cameras.pixel_mm(rough[heap].mean(axis=0)),
        rough_mm * math.sqrt(heap.sum() / _MOST_POINTS),
    )
    finest_mm = next((mm for mm in PITCHES_MM if mm >= least_mm), least_mm)
    halvings = max(1, int(math.log2(rough_mm / finest_mm) + 0.2))
    net, kept = Net.over(rough, heap, finest_mm * 2**halvings), list(range(len(views)))

    @lru_cache(2)
    def textures(scale_mm: float) -> Pictures:
        return views.textures(net.listed(net.points), scale_mm)

    def follow(plan: tuple[Move, ...]) -> None:
        for before, move in zip((None, *plan), plan, strict=False):
            if before is None or before.is_search:
                net.reweigh(views, kept)
            net.move(views, textures(move.scale * net.pitch_mm), move)

    for _ in range(halvings - 1):
        follow(_COARSE)
        net = net.halved()
    follow(_MIDDLE)
    kept = steady(views, net, textures(net.pitch_mm), tally)
    last, net = _finest(net.typical(net.agreement)), net.halved()
    follow(last)
    net.weights = net.weights[kept]
    return views.only(kept), net


def _finest(agreement: float) -> tuple[Move, ...]:
    """The more that noise drowns the finest grain, the coarser the texture and stiffer the net."""
    faintness = min(max((_CLEAR - agreement) / (_CLEAR - _FAINT), 0), 1)
    scale = 1 + 0.3 * faintness
    return Move(9, scale, 1.2), *[Move(3, scale, 3 + 7 * faintness)] * 2
