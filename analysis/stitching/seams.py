"""Checks that levelled fields show the same surface where they overlap."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.stitching.tile import Patch
from surfgrade.analysis.stitching.windows import overlap
from surfgrade.analysis.surfaces import Floats
from surfgrade.analysis.surfaces.form import remove_form

_MOST_POINTS = 20_000  # of one overlap; more would not change the result
_LEAST_POINTS = 200
_SIGMA_PER_MEDIAN = 1.4826
_MOST_PER_NOISE = 3
_MOST_PER_TEXTURE = 0.1


@dataclass(frozen=True, slots=True)
class _Seam:
    """Standard deviations that come from medians, so that a speck of dust does not count."""

    fields: tuple[str, str]
    difference_um: float
    noise_um: float  # what noise from point to point adds to the difference
    texture_um: float  # of the fields themselves

    @property
    def allowed_um(self) -> float:
        return max(_MOST_PER_NOISE * self.noise_um, _MOST_PER_TEXTURE * self.texture_um)


def check_seams(patches: Sequence[Patch], max_seam_um: float | None) -> None:
    """Refuse fields that differ in an overlap by more than the usual limit, or than this one."""
    if max_seam_um == math.inf:
        return
    textures_um = {patch.name: _texture_um(patch) for patch in patches}
    bad = []
    for a, b in combinations(patches, 2):
        seam = _seam(a, b, min(textures_um[a.name], textures_um[b.name]))
        if seam and seam.difference_um > (max_seam_um or seam.allowed_um):
            bad.append(seam)
    if not bad:
        return
    worst = max(bad, key=lambda seam: seam.difference_um)
    allowed_um = max_seam_um or worst.allowed_um
    raise InputError(
        f"{' and '.join(worst.fields)}: they differ by {worst.difference_um * 1e3:.3g} nm where "
        f"they overlap, and at most {allowed_um * 1e3:.3g} nm is allowed. A stitch would show "
        "waves that are not on the surface. Measure again with the sample held still, and check "
        "the instrument for vibration and lens distortion. If this difference does not matter for "
        "your work, allow it with `surfgrade stitch --max-seam-um`"
    )


def _seam(a: Patch, b: Patch, texture_um: float) -> _Seam | None:
    in_a, in_b = overlap(a.heights.shape, b.heights.shape, b.corner - a.corner)
    rows = slice(None, None, a.heights[in_a].size // _MOST_POINTS + 1)
    usable = a.usable[in_a][rows] & b.usable[in_b][rows]
    three_in_a_row = usable[:, :-2] & usable[:, 1:-1] & usable[:, 2:]
    if np.count_nonzero(usable) < _LEAST_POINTS:
        return None
    differences = a.heights[in_a][rows] - b.heights[in_b][rows]
    # A second difference has six times the variance of white noise.
    noise_um = _sigma(np.diff(differences, 2)[three_in_a_row]) / math.sqrt(6)
    return _Seam((a.name, b.name), _sigma(differences[usable]), noise_um, texture_um)


def _sigma(values: Floats) -> float:
    return _SIGMA_PER_MEDIAN * float(np.median(np.abs(values))) if len(values) else 0.0


def _texture_um(patch: Patch) -> float:
    """The RMS of a field without its tilt and curvature."""
    step = math.isqrt(patch.heights.size // _MOST_POINTS) + 1
    return remove_form(patch.heights[::step, ::step], 2, np.float32)[1]
