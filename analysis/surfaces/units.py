"""Units of length as users and files spell them."""

from surfgrade.analysis.errors import InputError

MICROMETRES = {"nm": 1e-3, "um": 1.0, "mm": 1e3, "cm": 1e4, "m": 1e6, "in": 25400.0}


def micrometres_per(unit: str) -> float:
    # Case folding turns the micro sign into the Greek letter.
    name = unit.strip().casefold().replace("\N{GREEK SMALL LETTER MU}", "u")
    if name not in MICROMETRES:
        raise InputError(f"{unit!r} is not a unit of length: use one of {', '.join(MICROMETRES)}")
    return MICROMETRES[name]
