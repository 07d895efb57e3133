"""Features and their ranges in words, with units."""

from collections.abc import Sequence

from surfgrade.analysis.parameter_names import unit_of


def with_unit(value: float, feature: str, digits: int = 5) -> str:
    """A feature's value with its unit, such as "250 µm"."""
    rounded = float(f"{value:.{digits}g}")  # so that 1234 is written 1230, and not 1.23e+03
    return f"{rounded:.{max(digits, 5)}g} {unit_of(feature)}".rstrip()


def listed(items: Sequence[str], conjunction: str = "and") -> str:
    """Items as in a sentence, such as "5, 6 or 7"."""
    if len(items) < 2:
        return "".join(items)
    return f"{', '.join(items[:-1])} {conjunction} {items[-1]}"


def describe_range(feature: str, above: float | None, at_most: float | None) -> str:
    """A condition on a feature, such as "250 µm < WB.Sal ≤ 400 µm". None is an open end."""
    if at_most is None:
        return (
            f"{feature} is anything"
            if above is None
            else f"{feature} > {with_unit(above, feature)}"
        )
    upper = f"{feature} ≤ {with_unit(at_most, feature)}"
    return upper if above is None else f"{with_unit(above, feature)} < {upper}"
