"""What one cell of a table holds: a number, a unit, a name or guarded text."""

import math
import re
import unicodedata
from collections.abc import Sequence

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.units import micrometres_per

_UNDEFINED = {
    *("", "-", "--", "–", "—", "na", "n/a", "#n/a", "#nv", "nan", "null", "none", "bad"),
    *("inf", "+inf", "-inf", "infinity", "-infinity"),
}
_NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_PLAIN_CHARACTERS = re.compile(r"[-+0-9.eE]*")
_LIKE_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
_WHOLE_NUMBER_WITH_ZEROS = re.compile(r"(-?\d+)[.,]0+")
_NO_UNIT = {"", "-", "1", "no unit", "none"}
_OTHER_UNITS = {"%", "°", "deg", "rad", "gu", "hu", "ml", "g", "g/ml"}
_BRACKETS = "()[]<> "

# A spreadsheet in another locale starts a new cell after any of these separators.
_SEPARATOR = re.compile(r"[,;\t\r\n]")
_CELL_START = f"(^|{_SEPARATOR.pattern})"
_FORMULA_START = r"""(?='*(?:[\t\r]|[ "]*[=+@-]))"""
_FORMULA = re.compile(_CELL_START + _FORMULA_START)
_GUARD = re.compile(f"{_CELL_START}'{_FORMULA_START}")


def is_undefined(cell: str) -> bool:
    """Whether the cell is empty, or says that there is no value. MountainsMap writes stars."""
    return cell.casefold() in _UNDEFINED or not cell.strip("*")


def is_number(cell: str) -> bool:
    """Whether the cell is a number, with a decimal point or a decimal comma."""
    return _NUMBER.fullmatch(cell) is not None


def is_word(cell: str) -> bool:
    """Whether the cell holds text, and not a number or a sign for a missing value."""
    return not is_number(cell) and not is_undefined(cell)


def number_in(cell: str) -> float | None:
    """The value of a cell that is a number or undefined."""
    if not is_number(cell):
        return None
    value = float(cell.replace(",", ".").replace("−", "-"))
    return value if math.isfinite(value) else None


def plain_numbers(cells: Sequence[str]) -> list[float] | None:
    """The values, if every cell is a finite number without a comma. This is quick on a column."""
    if not _PLAIN_CHARACTERS.fullmatch("".join(cells)):
        return None
    try:
        values = list(map(float, cells))
    except ValueError:
        return None
    return values if math.isfinite(sum(values)) else None


def certain_decimal_mark(cell: str) -> str | None:
    """The decimal mark that a number proves. 1,234 proves none, since it may mean 1234."""
    if not is_number(cell) or _LIKE_THOUSANDS.fullmatch(cell):
        return None
    return next((mark for mark in ".," if mark in cell), None)


def plain_name(text: str) -> str:
    """A name as it is compared: without odd spaces, or the .0 that a number may have gained."""
    spaced = " ".join(unicodedata.normalize("NFKC", text).split())
    whole_number = _WHOLE_NUMBER_WITH_ZEROS.fullmatch(spaced)
    return whole_number[1] if whole_number else spaced


def plain_unit(text: str) -> str:
    """A unit as it is compared: `[µm³/µm²]` gives `um3/um2`, and `<no unit>` gives nothing."""
    bare = unicodedata.normalize("NFKC", text.replace("º", "°")).strip(_BRACKETS).casefold()
    if bare in _NO_UNIT:
        return ""
    return bare.replace("\N{GREEK SMALL LETTER MU}", "u").replace("^", "")


def length_um(unit: str) -> float | None:
    """How many µm a length unit is, also as a volume per area. None for any other unit."""
    plain = plain_unit(unit)
    volume_per_area = re.fullmatch(r"(\w+)3/(\w+)2", plain)
    try:
        if volume_per_area:
            volume, area = volume_per_area.groups()
            return micrometres_per(volume) ** 3 / micrometres_per(area) ** 2
        return micrometres_per(plain)
    except InputError:
        return None


def power_of_length(unit: str) -> tuple[float, int] | None:
    """A unit such as `mm²` or `1/mm` as its size in µm to that power, and the power."""
    length = length_um(unit)
    if length:
        return length, 1
    parts = re.fullmatch(r"(1/)?([a-z]+)([-−]?[123])?", plain_unit(unit))
    length = length_um(parts[2]) if parts else None
    if not parts or not length:
        return None
    power = int((parts[3] or "1").replace("−", "-"))
    if parts[1]:
        power = -power
    return length**power, power


def is_unit(text: str) -> bool:
    """Whether the text is a unit that is usual for texture, heaps or gloss."""
    plain = plain_unit(text)
    return plain in _OTHER_UNITS or power_of_length(plain) is not None


def guarded(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if not isinstance(cell, str) or (cell[:1].isalnum() and not _SEPARATOR.search(cell)):
        return cell
    return _FORMULA.sub(lambda start: start[1] + "'", cell)


def unguarded(cell: str) -> str:
    """The text as it was before `guarded`."""
    if "'" in cell:
        return _GUARD.sub(r"\1", cell)
    return cell
