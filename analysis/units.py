"""Units of length, as users and files spell them."""

import unicodedata

from surfgrade.analysis.errors import InputError

MICROMETRES = {"nm": 1e-3, "um": 1.0, "mm": 1e3, "cm": 1e4, "m": 1e6, "in": 25400.0}
"""The length of each unit that the option --unit offers."""

_METRE_WORDS = ("meter", "meters", "metre", "metres", "mètre", "mètres", "metro", "metros", "metri")
_PREFIXES = {"": 1e6, "centi": 1e4, "milli": 1e3, "micro": 1, "mikro": 1, "nano": 1e-3}
_OTHER_SPELLINGS = {
    1e-6: "pm",
    1e-4: "å angstrom angstroms ångström",
    1e-3: "нм 纳米",
    0.0254: "uin uinch microinch microinches",
    # "æm" is the MS-DOS micro sign read as Latin-1, and "âum" is the UTF-8 one read in that way.
    1.0: "u micron microns mikron mum мкм 微米 æm âum",
    25.4: "mil mils",
    1e3: "мм 毫米",
    25400.0: "inch inches zoll",
    1e6: "м",
}
_MICROMETRES_BY_SPELLING = {
    **MICROMETRES,
    **{prefix + word: um for prefix, um in _PREFIXES.items() for word in _METRE_WORDS},
    **{word: um for um, words in _OTHER_SPELLINGS.items() for word in words.split()},
}


def unit_length_um(spelling: str) -> float | None:
    """Return the length of a unit in µm, or None if the text is not a unit of length."""
    # Normalising turns the micro sign into the Greek letter.
    name = unicodedata.normalize("NFKC", spelling).strip().casefold()
    return _MICROMETRES_BY_SPELLING.get(name.replace("\N{GREEK SMALL LETTER MU}", "u"))


def micrometres_per(unit: str) -> float:
    """Return the length in µm of a unit that a user gave, or refuse the unit."""
    length_um = unit_length_um(unit)
    if length_um is None:
        raise InputError(f"{unit!r} is not a unit of length: use one of {', '.join(MICROMETRES)}")
    return length_um
