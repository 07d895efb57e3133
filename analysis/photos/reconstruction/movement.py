"""Whether the heap stayed as it was: neighbouring views must agree wherever both see it well."""

import numpy as np
from numpy.typing import NDArray

from surfgrade.analysis.photos.reconstruction.checks import CaptureError, Tally
from surfgrade.analysis.photos.reconstruction.net import Net
from surfgrade.analysis.photos.reconstruction.sampling import Grid, Pictures
from surfgrade.analysis.photos.reconstruction.shots import Spoilt
from surfgrade.analysis.photos.reconstruction.views import Views
from surfgrade.analysis.surfaces import Mask

_PATCH_MM = 4.0
_SAMPLES = 150_000
_WELL_SEEN = 70  # of a weight's 255
_ALIKE, _BROKEN = 0.4, 0.3  # correlation of the pairs beside, and the share of it that is a break
_MOST_BROKEN = 0.04  # of the patches that both views see
_LEAST_PATCHES = 4
_MOST_OBSTRUCTED = 2


def steady(views: Views, net: Net, textures: Pictures, tally: Tally) -> list[int]:
    """The views to keep. One that differs from both its neighbours is dropped.

    If the views on either side of a break agree among themselves, or many views differ, it was
    the heap that changed.
    """
    every = len(net.order) // _SAMPLES + 1
    points = net.listed(net.points)[::every]
    squares = (points[:, :2] // max(_PATCH_MM, 12 * net.pitch_mm)).astype(int)
    patches = np.unique(squares @ [1, 1 << 20], return_inverse=True)[1]
    is_seen = (net.weights[:, ::every] > _WELL_SEEN) & (points[:, 2] > 1)
    seen, kept = views.seen(textures, points), list(range(len(views)))
    while True:
        breaks = _breaks(seen[kept], is_seen[kept], patches)
        if not breaks.any():
            return kept
        alone = np.minimum(breaks, np.roll(breaks, 1))
        if not alone.any() or len(views) - len(kept) == _MOST_OBSTRUCTED:
            first, second = (
                views.shots[kept[(breaks.argmax() + n) % len(kept)]].name for n in (0, 1)
            )
            raise CaptureError(
                "heap_slumped",
                f"the heap slumped while it was photographed: {breaks.max():.0%} of what {first} "
                f"and {second} show differs: turn the table more gently, and keep draughts off it",
            )
        tally.drop([Spoilt(views.shots[kept.pop(int(alone.argmax()))].name, "obstructed")])


def _breaks(seen: Grid, is_seen: Mask, patches: NDArray[np.intp]) -> Grid:
    """For each view and the next, the share of their patches that differ, if that is too much."""
    sizes = np.bincount(patches)
    alike = np.full((len(seen), len(sizes)), np.nan)
    for view in range(len(seen)):
        both = np.flatnonzero(is_seen[view] & is_seen[(view + 1) % len(seen)])
        a, b = seen[view, both], seen[(view + 1) % len(seen), both]
        count, aa, ab, bb = (
            np.bincount(patches[both], each, len(sizes)) for each in (None, a * a, a * b, b * b)
        )
        enough = count > 0.3 * np.percentile(sizes, 75)
        alike[view, enough] = (ab / np.sqrt(aa * bb + 1e-6))[enough]
    beside = np.fmax.reduce([np.roll(alike, shift, axis=0) for shift in (-2, -1, 1, 2)])
    judged = (beside > _ALIKE) & np.isfinite(alike)
    broken = np.count_nonzero(judged & (alike < _BROKEN * beside), axis=1)
    shares = broken / np.maximum(np.count_nonzero(judged, axis=1), 1)
    return np.where((broken >= _LEAST_PATCHES) & (shares > _MOST_BROKEN), shares, 0)
