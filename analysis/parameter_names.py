"""The 22 areal parameters, in the order in which they are reported, with their units."""

from collections.abc import Mapping

Features = dict[str, float | None]
UNITS = {
    **{"Sa": "µm", "Sq": "µm", "Ssk": "", "Sku": "", "Sp": "µm", "Sv": "µm", "Sz": "µm"},
    **{"Sdq": "", "Sdr": "%", "Sal": "µm", "Str": "", "Std": "°"},
    **{"Sk": "µm", "Spk": "µm", "Smr1": "%", "Smr2": "%", "Svk": "µm"},
    **dict.fromkeys(("Vmc", "Vmp", "Vvc", "Vvv"), "µm³/µm²"),
    "Sxp": "µm",
}
COLOUR = ("heap.colour_l", "heap.colour_a", "heap.colour_b")
SPECKS = ("heap.speck_count", "heap.speck_cover_percent")
APPEARANCE = (*COLOUR, *SPECKS)
"""Of a heap; only photos give these."""


def tabulated(features: Mapping[str, float | None]) -> list[dict[str, Features]]:
    """Tables as columns by name: the bands with any value, the two normal metrics, the heap."""
    tables: dict[str, dict[str, Features]] = {}
    for name, value in features.items():
        column, _, row = name.rpartition(".")
        table = column if column in ("normals", "heap") else "bands"
        if column == "normals":
            column, _, row = row.replace("angle", "angle (°)").partition("_")
        tables.setdefault(table, {}).setdefault(column, {})[row] = value
    held = (
        {n: c for n, c in table.items() if set(c.values()) != {None}} for table in tables.values()
    )
    return [table for table in held if table]
