"""The 22 areal parameters, in the order in which they are reported, with their units."""

from collections.abc import Mapping

UNITS = {
    **{"Sa": "µm", "Sq": "µm", "Ssk": "", "Sku": "", "Sp": "µm", "Sv": "µm", "Sz": "µm"},
    **{"Sdq": "", "Sdr": "%", "Sal": "µm", "Str": "", "Std": "°"},
    **{"Sk": "µm", "Spk": "µm", "Smr1": "%", "Smr2": "%", "Svk": "µm"},
    **dict.fromkeys(("Vmc", "Vmp", "Vvc", "Vvv"), "µm³/µm²"),
    "Sxp": "µm",
}


def by_band(features: Mapping[str, float | None]) -> dict[str, dict[str, float | None]]:
    """For tables: the bands that have any value, with the two normal metrics as two more."""
    bands: dict[str, dict[str, float | None]] = {}
    for name, value in features.items():
        band, _, parameter = name.rpartition(".")
        if band == "normals":
            band, _, parameter = parameter.replace("angle", "angle (°)").partition("_")
        bands.setdefault(band, {})[parameter] = value
    return {band: row for band, row in bands.items() if set(row.values()) != {None}}
