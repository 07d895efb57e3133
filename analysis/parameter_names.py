"""The names of features, in the order in which they are reported, with their units."""

from collections.abc import Mapping

Features = dict[str, float | None]
Table = dict[str, Features]  # columns by name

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
"""The 22 areal parameters."""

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

_OWN_TABLES = ("normals", "heap", "defects")


def tabulated(features: Mapping[str, float | None]) -> list[Table]:
    """Arrange features for display: a table of the bands, and one for each other group.

    A column without any value is left out.
    """
    tables: dict[str, Table] = {}
    for name, value in features.items():
        column, _, row = name.rpartition(".")
        table = column if column in _OWN_TABLES else "bands"
        if column == "normals":
            column, _, row = row.replace("angle", "angle (°)").partition("_")
        tables.setdefault(table, {}).setdefault(column, {})[row] = value
    shown = (_columns_with_values(table) for table in tables.values())
    return [table for table in shown if table]


def _columns_with_values(table: Table) -> Table:
    return {name: column for name, column in table.items() if set(column.values()) != {None}}
