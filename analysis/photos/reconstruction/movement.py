"""Whether the heap stayed as it was: neighbouring views must agree wherever both see it well."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from surfgrade.analysis.photos.reconstruction.checks import CaptureError, Rejections
from surfgrade.analysis.photos.reconstruction.kernels import Pictures, Singles
from surfgrade.analysis.photos.reconstruction.prepared_photos import RejectedPhoto
from surfgrade.analysis.photos.reconstruction.surface_grid import SurfaceGrid
from surfgrade.analysis.photos.reconstruction.views import Views
from surfgrade.analysis.surfaces import Floats, Mask

WELL_SEEN_WEIGHT = 70  # of 255
LOWEST_MM = 1.0
"""Lower points are on the mat, and are not judged."""
_PATCH_MM = 4.0
_MOST_POINTS = 150_000
# A patch is judged if nearby pairs of views correlate this well on it. It has changed if the
# pair's own correlation is less than this share of theirs.
_LEAST_NEARBY_CORRELATION = 0.4
_CHANGED_BELOW_SHARE = 0.3
_MOST_CHANGED_SHARE = 0.04  # of the patches that are judged
_LEAST_CHANGED_PATCHES = 4
_MOST_OBSTRUCTED_VIEWS = 2


def consistent_views(
    views: Views, grid: SurfaceGrid, textures: Pictures, rejections: Rejections
) -> list[int]:
    """`unchanged_views` for a matched surface, judged by the correlation of its texture.

    The grid must have the weights of these views.
    """
    stride = len(grid.free_indices) // _MOST_POINTS + 1
    points = grid.free_points[::stride]
    squares = (points[:, :2] // max(_PATCH_MM, 12 * grid.pitch_mm)).astype(int)
    _, patches = np.unique(squares @ [1, 1 << 20], return_inverse=True)
    is_seen = (grid.weights[:, ::stride] > WELL_SEEN_WEIGHT) & (points[:, 2] > LOWEST_MM)
    values = views.values_at(textures, points)

    def changed_shares(kept: list[int]) -> Floats:
        return _changed_shares(_correlations(values[kept], is_seen[kept], patches))

    return unchanged_views(views, changed_shares, rejections)


def unchanged_views(
    views: Views, changed_shares: Callable[[list[int]], Floats], rejections: Rejections
) -> list[int]:
    """The indices of the views to keep. One that differs from both its neighbours is left out.

    If two neighbours differ while each agrees with those beyond, or if many views differ, the
    heap itself has changed, and the set is refused. `changed_shares` is given the indices of some
    views, and says how much differs between each of them and the next.
    """
    kept = list(range(len(views)))
    while True:
        changes = changed_shares(kept)
        if not changes.any():
            return kept
        changes_on_both_sides = np.minimum(changes, np.roll(changes, 1))
        if not changes_on_both_sides.any() or len(views) - len(kept) == _MOST_OBSTRUCTED_VIEWS:
            worst = int(changes.argmax())
            before = views.photos[kept[worst]].name
            after = views.photos[kept[(worst + 1) % len(kept)]].name
            raise CaptureError(
                "heap_slumped",
                f"the heap slumped while it was photographed: {changes.max():.0%} of what {before} "
                f"and {after} show differs: turn the table more gently, and keep draughts off it",
            )
        obstructed = kept.pop(int(changes_on_both_sides.argmax()))
        rejections.add([RejectedPhoto(views.photos[obstructed].name, "obstructed")])


def of_nearby_pairs(values: Floats) -> Floats:
    """From [pair, …] to [4, pair, …]: the values of the two pairs before and the two after."""
    return np.array([np.roll(values, shift, axis=0) for shift in (-2, -1, 1, 2)])


def _correlations(values: Singles, is_seen: Mask, patches: NDArray[np.intp]) -> Floats:
    """[view, patch]: between each view and the next. NaN if they share too little of the patch."""
    sizes = np.bincount(patches)
    correlations = np.full((len(values), len(sizes)), np.nan)
    for view in range(len(values)):
        following = (view + 1) % len(values)
        shared = np.flatnonzero(is_seen[view] & is_seen[following])
        a = values[view, shared]
        b = values[following, shared]
        counts, aa, ab, bb = (
            np.bincount(patches[shared], terms, len(sizes)) for terms in (None, a * a, a * b, b * b)
        )
        is_enough = counts > 0.3 * np.percentile(sizes, 75)
        correlations[view, is_enough] = (ab / np.sqrt(aa * bb + 1e-6))[is_enough]
    return correlations


def _changed_shares(correlations: Floats) -> Floats:
    """For each view and the next, the share of patches that changed, or 0 if that is small."""
    nearby = np.fmax.reduce(of_nearby_pairs(correlations))
    is_judged = (nearby > _LEAST_NEARBY_CORRELATION) & np.isfinite(correlations)
    changed = np.count_nonzero(is_judged & (correlations < _CHANGED_BELOW_SHARE * nearby), axis=1)
    shares = changed / np.maximum(np.count_nonzero(is_judged, axis=1), 1)
    return np.where((changed >= _LEAST_CHANGED_PATCHES) & (shares > _MOST_CHANGED_SHARE), shares, 0)
