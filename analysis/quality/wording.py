"""Limits, and the ways in which a sample misses them, in words."""

from surfgrade.analysis.parameter_names import unit_of
from surfgrade.analysis.quality.limits import SCORE, GoodSamples, Limit, Violation

_COUNTED = {  # one, and several
    "heap.lump_count": ("lump", "lumps"),
    "heap.lumps_over_2mm": ("lump over 2 mm", "lumps over 2 mm"),
    "heap.lumps_over_4mm": ("lump over 4 mm", "lumps over 4 mm"),
    "heap.speck_count": ("speck", "specks"),
    "defects.pit_count": ("pit", "pits"),
    "defects.bump_count": ("bump", "bumps"),
}
_LEAST_DIGITS = 4
_MOST_DIGITS = 17


def describe_limit(feature: str, limit: Limit) -> str:
    """The values that pass, such as "at most 0.1 µm"."""
    if limit.min is not None and limit.max is not None:
        return f"{limit.min:.10g} to {_amount(limit.max, feature, 10)}"
    if limit.min is not None:
        return f"at least {_amount(limit.min, feature, 10)}"
    assert limit.max is not None
    return f"at most {_amount(limit.max, feature, 10)}"


def describe_violation(violation: Violation, good: GoodSamples | None = None) -> str:
    """Such as "195 lumps; the limit is 130, and passing heaps had at most 123"."""
    feature = violation.feature
    value = violation.value
    if value is None:
        allowed = describe_limit(feature, Limit(violation.min, violation.max))
        return f"{feature} is undefined on this sample; it must be {allowed}"

    is_too_low = violation.min is not None and value < violation.min
    limit = violation.min if is_too_low else violation.max
    assert limit is not None
    digits = _digits_that_differ(value, limit)
    which = "lower limit" if is_too_low else "limit"
    text = f"{_found(feature, value, digits)}; the {which} is {_amount(limit, feature, digits)}"
    if good is None or feature not in good.ranges:
        return text
    least, most = good.ranges[feature]
    samples = "heaps" if feature.startswith(("heap.", "normals.")) else "samples"
    bound = "at least" if is_too_low else "at most"
    seen = _amount(least if is_too_low else most, feature, _LEAST_DIGITS)
    return f"{text}, and passing {samples} had {bound} {seen}"


def describe_nearness(feature: str, ends: tuple[float, float], limit: Limit) -> str:
    """Such as "WC.Sq may be 48 to 52 µm, and must be at most 50 µm"."""
    low, high = ends
    digits = _digits_that_differ(low, high)
    name = "the score" if feature == SCORE else feature
    return (
        f"{name} may be {low:.{digits}g} to {_amount(high, feature, digits)}, "
        f"and must be {describe_limit(feature, limit)}"
    )


def _found(feature: str, value: float, digits: int) -> str:
    if feature in _COUNTED:
        one, several = _COUNTED[feature]
        return f"{value:.10g} {one if value == 1 else several}"
    name = "the score" if feature == SCORE else feature
    return f"{name} is {_amount(value, feature, digits)}"


def _amount(value: float, feature: str, digits: int) -> str:
    whole_digits = min(len(f"{abs(value):.0f}"), _MOST_DIGITS)  # 12345 is not written 1.234e+04
    return f"{value:.{max(digits, whole_digits)}g} {unit_of(feature)}".rstrip()


def _digits_that_differ(value: float, limit: float) -> int:
    """A value that misses its limit must not be rounded to look like it."""
    for digits in range(_LEAST_DIGITS, _MOST_DIGITS):
        if f"{value:.{digits}g}" != f"{limit:.{digits}g}":
            return digits
    return _MOST_DIGITS
