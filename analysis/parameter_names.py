"""The names of features, in the order in which they are reported, with their units."""

from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

Features = dict[str, float | None]
V = TypeVar("V")
Table = dict[str, dict[str, V | None]]  # columns by name

UNCERTAINTY_NOTE = "The figure after ± is the uncertainty: 19 times in 20, the error is smaller."

UNITS = {
    "Sa": "µm",
    "Sq": "µm",
    "Ssk": "",
    "Sku": "",
    "Sp": "µm",
    "Sv": "µm",
    "Sz": "µm",
    "Sdq": "",
    "Sdr": "%",
    "Sal": "µm",
    "Str": "",
    "Std": "°",
    "Sk": "µm",
    "Spk": "µm",
    "Smr1": "%",
    "Smr2": "%",
    "Svk": "µm",
    "Vmc": "µm³/µm²",
    "Vmp": "µm³/µm²",
    "Vvc": "µm³/µm²",
    "Vvv": "µm³/µm²",
    "Sxp": "µm",
}
"""The 22 areal parameters that a recipe gives unless it chooses others."""

FEATURE_PARAMETER_UNITS = {
    "Spd": "1/mm²",
    "Svd": "1/mm²",
    "Spc": "1/µm",
    "Svc": "1/µm",
    "S10z": "µm",
    "S5p": "µm",
    "S5v": "µm",
    "Sha": "µm²",
    "Sda": "µm²",
    "Shv": "µm³",
    "Sdv": "µm³",
}
"""The parameters of hills and dales, which ISO 25178-2 calls feature parameters."""

AREAL_UNITS = UNITS | {"Smr": "%", "Smc": "µm", "Sdc": "µm", "Ssw": "µm"} | FEATURE_PARAMETER_UNITS
"""All the areal parameters that a recipe can choose."""

_PROFILE_UNITS_BY_ENDING = {
    **dict.fromkeys(("a", "q"), "µm"),
    **dict.fromkeys(("sk", "ku"), ""),
    **dict.fromkeys(("z", "p", "v", "z1max", "t", "pt", "vt"), "µm"),
    **dict.fromkeys(("da", "dq"), ""),
    **dict.fromkeys(("Sm", "c"), "µm"),
    "pc": "1/cm",
    **dict.fromkeys(("k", "pk", "vk"), "µm"),
    **dict.fromkeys(("mr1", "mr2"), "%"),
    **dict.fromkeys(("cm10", "cm50", "cm90"), "µm"),
}
PROFILE_FEATURES = {
    band: {ending: f"{band}.{band}{ending}" for ending in _PROFILE_UNITS_BY_ENDING}
    for band in "PRW"
}
"""By band and by the end of the parameter's name: `PROFILE_FEATURES["R"]["a"]` is `R.Ra`."""

PROFILE_UNITS = {
    band + ending: unit for band in "PRW" for ending, unit in _PROFILE_UNITS_BY_ENDING.items()
}
PARAMETER_UNITS = AREAL_UNITS | PROFILE_UNITS
"""The unit of every areal and profile parameter."""

DEFECTS = (
    "defects.pit_count",
    "defects.pit_depth_max_um",
    "defects.pit_diameter_max_um",
    "defects.bump_count",
    "defects.bump_height_max_um",
    "defects.bump_diameter_max_um",
)
"""Every recipe that removes spikes gives these."""

COLOUR = ("heap.colour_l", "heap.colour_a", "heap.colour_b")
SPECKS = ("heap.speck_count", "heap.speck_cover_percent")
APPEARANCE = (*COLOUR, *SPECKS)
"""Of a heap; only photos give these."""

_UNIT_BY_START = {
    "normals.angle": "°",
    "heap.lumps_over": "",
    "gloss.Gloss": "GU",
    "gloss.Rspec": "GU",
    "gloss.Haze": "HU",
    "gloss.LogHaze": "HU log",
}
_UNIT_BY_ENDING = {
    "_um": "µm",
    "_mm": "mm",
    "_deg": "°",
    "_g_ml": "g/ml",
    "_ml": "ml",
    "_percent": "%",
}
_OWN_TABLES = ("normals", "heap", "defects")


def profile_feature_names(bands: Iterable[str]) -> list[str]:
    """The features of these bands of a profile."""
    return [name for band in bands for name in PROFILE_FEATURES[band].values()]


def spread_name(feature: str) -> str:
    """The name of a feature's standard deviation over a series: `R_SD.Ra` for `R.Ra`."""
    return feature.replace(".", "_SD.")


def unit_of(feature: str) -> str:
    """The unit of a feature, or "" if it has none or is not one of ours."""
    for start, unit in _UNIT_BY_START.items():
        if feature.startswith(start):
            return unit
    for ending, unit in _UNIT_BY_ENDING.items():
        if feature.endswith(ending):
            return unit
    return PARAMETER_UNITS.get(feature.rpartition(".")[2], "")


def with_unit_in_brackets(feature: str) -> str:
    """A table's heading for people, such as `WB.Sq [µm]`."""
    unit = unit_of(feature)
    return f"{feature} [{unit}]" if unit else feature


def is_direction(feature: str) -> bool:
    """Whether this is Std. It wraps from 180° to 0°, so that its mean and spread mislead."""
    return feature.rpartition(".")[2] == "Std"


def field_map_features(features: Iterable[str]) -> list[str]:
    """The features that a map of fields shows: Sq of each band, or else the first parameter."""
    names = list(features)
    if not names:
        return []
    first_ending = "." + names[0].rpartition(".")[2]
    of_sq = [name for name in names if name.endswith(".Sq")]
    return of_sq or [name for name in names if name.endswith(first_ending)]


def plus_or_minus(uncertainty: float | None) -> str:
    """Such as " ± 0.12", to follow a value. Empty if there is no uncertainty."""
    if uncertainty is None:
        return ""
    return f" ± {float(f'{uncertainty:.2g}'):g}"


def with_uncertainties(
    features: Mapping[str, float | None],
    uncertainty: Mapping[str, float],
    written: Callable[[float], str],
) -> dict[str, str | None]:
    """Each defined value as text, such as "3.456 ± 0.12"."""
    return {
        name: None if value is None else written(value) + plus_or_minus(uncertainty.get(name))
        for name, value in features.items()
    }


def tabulated(features: Mapping[str, V | None]) -> list[Table[V]]:
    """Arrange features for display: a table of the bands, and one for each other group.

    A column without any value is left out.
    """
    tables: dict[str, Table[V]] = {}
    for name, value in features.items():
        column, _, row = name.rpartition(".")
        region, _, group = column.rpartition(".")
        if group in _OWN_TABLES:
            table = group
        elif row in PROFILE_UNITS:
            table = f"profile {row[0]}"
        else:
            table = f"bands of {region}"
        if column == "normals":
            column, _, row = row.replace("angle", "angle (°)").partition("_")
        tables.setdefault(table, {}).setdefault(column, {})[row] = value
    shown = (_columns_with_values(table) for table in tables.values())
    return [table for table in shown if table]


def _columns_with_values(table: Table[V]) -> Table[V]:
    return {name: column for name, column in table.items() if set(column.values()) != {None}}
