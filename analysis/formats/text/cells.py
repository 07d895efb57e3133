"""The cells of a line of text: how they are divided, and which of them are numbers."""

import csv
import re
from collections.abc import Iterable, Sequence

from surfgrade.analysis.errors import InputError

MISSING_WORDS = frozenset(
    {"", "-", "--", "---", "*", "***", "?", "na", "n/a", "#n/a", "#nv", "null", "none", "bad"}
    | {"nan", "-nan", "+nan", "nan(ind)", "-nan(ind)", "1.#qnan", "-1.#qnan", "1.#ind", "-1.#ind"}
    | {"inf", "-inf", "+inf", "infinity", "-infinity", "∞", "-∞"}
    | {"nodata", "no data", "invalid", "missing", "void"}
)
PADDING = ' \t"\xa0'
_SAMPLE_CHARACTERS = 500
_QUOTED = re.compile(r'"[^"]*"')
_SPACED_NUMBERS = re.compile(r"\d +[-+]?\d")
_NUMBER = re.compile(r"[-+−]?(\d[\d.,]*|[.,]\d+)([eEdD][-+−]?\d+)?")
_WITH_DECIMAL_MARK = re.compile(r"[-+−]?\d*([.,])\d+([eE][-+]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")


def find_separator(lines: Sequence[str]) -> str | None:
    """Return what divides the numbers in these lines. None stands for any white space."""
    unquoted = [_QUOTED.sub("0", line[:_SAMPLE_CHARACTERS]) for line in lines]
    for separator in "\t;|,":
        if 2 * sum(separator in line for line in unquoted) > len(lines):
            break
    else:
        return None
    if separator in ",\t":  # with spaces between numbers, a comma is decimal and a tab is padding
        spaced = sum(bool(_SPACED_NUMBERS.search(line)) for line in unquoted)
        if 2 * spaced > len(lines) and not any(":" in line for line in unquoted):
            return None
    return separator


def split_cells(line: str, separator: str | None) -> list[str]:
    """Return the cells of a line, without their quotes and padding."""
    if separator and '"' in line:
        try:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        except csv.Error as error:
            raise InputError(f"a line has a quote that is not closed: {line[:30]!r}") from error
    else:
        cells = line.split(separator)
    return [cell.strip(PADDING) for cell in cells]


def is_number(cell: str) -> bool:
    """Say whether a cell is a number, with either decimal mark."""
    return bool(_NUMBER.fullmatch(cell))


def is_word(cell: str) -> bool:
    """Say whether a cell is neither a number nor a usual marker of a missing point."""
    return not is_number(cell) and cell.casefold() not in MISSING_WORDS


def has_decimal_commas(cells: Iterable[str]) -> bool:
    """Decide by the first number that leaves no doubt. "1,234" alone could mean thousands."""
    doubtful = None
    for cell in cells:
        found = _WITH_DECIMAL_MARK.fullmatch(cell)
        if found and not _MAYBE_THOUSANDS.fullmatch(cell):
            return found[1] == ","
        if found and found[1] == ",":
            doubtful = cell
    if doubtful:
        raise InputError(f"{doubtful} could be a decimal or thousands: save with decimal points")
    return False


def parse_cell(cell: str, decimal_commas: bool) -> float:
    """Return a cell's number, or NaN for a missing point. Raise ValueError for anything else."""
    text = cell.casefold()
    if text in MISSING_WORDS:
        return float("nan")
    other_mark = "." if decimal_commas else ","
    if "_" in text or other_mark in text:
        raise ValueError(cell)
    # Fortran writes the exponent with a D.
    return float(text.replace(",", ".").replace("−", "-").replace("d", "e"))
