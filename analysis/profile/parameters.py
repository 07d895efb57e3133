"""The parameters of one band of a profile. docs/reference/profiles.md defines them.

They are named here without the band's letter: `a` is Pa, Ra or Wa. NaN stands for undefined.
"""

import math
from collections.abc import Iterable

import numpy as np

from surfgrade.analysis.profile.loops import element_sums, power_sums, slope_sums
from surfgrade.analysis.surfaces.arrays import Floats
from surfgrade.analysis.texture.heights import height_at, material_parameters, sorted_heights

_LEAST_POINTS = 3
_ELEMENT_THRESHOLD = 0.1
_UM_PER_CM = 1e4
_CORE_PARAMETERS = {"k": "Sk", "pk": "Spk", "vk": "Svk", "mr1": "Smr1", "mr2": "Smr2"}
_MATERIAL_RATIOS_PERCENT = (10, 50, 90)

Values = dict[str, float]


def profile_parameters(z: Floats, pitch_um: float, sections: int, by_section: bool) -> Values:
    """Evaluate heights that count from their reference line. Some values may be left out.

    ISO 4287 averages nearly every parameter `by_section`. ISO 21920-2 does so only for the peak
    heights and pit depths.
    """
    z = np.ascontiguousarray(z, np.float64)
    ordered = sorted_heights(z)
    if len(ordered) < _LEAST_POINTS:
        return {}
    values = _material_ratio(ordered)
    points = len(z) // sections
    parts = z[: sections * points].reshape(sections, points)
    if points >= _LEAST_POINTS:
        # A section without a measured point is NaN here, and so leaves these undefined.
        peaks = np.fmax.reduce(parts, axis=1).tolist()
        pits = np.fmin.reduce(parts, axis=1).tolist()
        ranges = np.subtract(peaks, pits)
        values["p"] = sum(peaks) / sections
        values["v"] = -sum(pits) / sections
        values["z"] = values["p"] + values["v"]
        values["z1max"] = float(ranges.max())
        if by_section:
            return values | _mean_of_sections(parts, ranges, pitch_um)
        thresholds = (_ELEMENT_THRESHOLD * values["p"], _ELEMENT_THRESHOLD * values["v"])
        values |= _elements(z, pitch_um, *thresholds)
    if by_section:
        return values
    return values | _moments(z) | _slopes(z, pitch_um, seven_points=False)


def _mean_of_sections(parts: Floats, ranges: Floats, pitch_um: float) -> Values:
    each = [
        _moments(part)
        | _slopes(part, pitch_um, seven_points=True)
        | _elements(part, pitch_um, threshold, threshold)
        for part, threshold in zip(parts, (_ELEMENT_THRESHOLD * ranges).tolist(), strict=True)
    ]
    values = {name: _mean(section.get(name, math.nan) for section in each) for name in each[0]}
    if "Sm" in values:
        values["pc"] = _UM_PER_CM / values["Sm"]
    return values


def _mean(values: Iterable[float]) -> float:
    listed = list(values)
    return sum(listed) / len(listed)


def _moments(z: Floats) -> Values:
    count, absolute, second, third, fourth = power_sums(z)
    if not count:
        return {}
    mean_square = second / count
    values = {"a": absolute / count, "q": math.sqrt(mean_square)}
    if mean_square**2:
        values["sk"] = third / count / mean_square**1.5
        values["ku"] = fourth / count / mean_square**2
    return values


def _slopes(z: Floats, pitch_um: float, seven_points: bool) -> Values:
    count, absolute, second = slope_sums(z, seven_points)
    if not count:
        return {}
    return {"da": absolute / count / pitch_um, "dq": math.sqrt(second / count) / pitch_um}


def _elements(z: Floats, pitch_um: float, least_height: float, least_depth: float) -> Values:
    count, widths, heights = element_sums(z, max(least_height, 0.0), -max(least_depth, 0.0))
    if not count:
        return {}
    spacing_um = widths / count * pitch_um
    return {"Sm": spacing_um, "c": heights / count, "pc": _UM_PER_CM / spacing_um}


def _material_ratio(ordered: Floats) -> Values:
    lowest = float(ordered[0])
    highest = float(ordered[-1])
    areal = material_parameters(ordered)
    values = {name: areal[areal_name] for name, areal_name in _CORE_PARAMETERS.items()}
    for percent in _MATERIAL_RATIOS_PERCENT:
        values[f"cm{percent}"] = height_at(ordered, percent / 100) - highest
    return values | {"t": highest - lowest, "pt": highest, "vt": -lowest}
