"""A block of numbers in a text file, with whatever titles and axis labels came along."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from surfgrade.analysis.errors import InputError, UnfinishedFile, UnknownFormat
from surfgrade.analysis.surfaces import check_shape
from surfgrade.analysis.tables.reading import (
    UNDEFINED,
    find_decimal_mark,
    find_separator,
    parse_number,
    read_lines,
)

_NUMBER = re.compile(r"[-+−]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?")
_COMMENT = re.compile(r"\s*#(?!N/A|[A-Z/0]+[!?])")  # but not a spreadsheet's #DIV/0!
_FILLER = ' \t;,|"\xa0\x1a'
_CELLS_AT_ONCE = 1 << 14


def read_numbers(path: Path) -> tuple[NDArray[np.float64], list[str]]:
    """The numbers, with NaN where one is missing, and the lines of text above them."""
    lines = read_lines(path)
    filled = [n for n, line in enumerate(lines) if line.strip(_FILLER)]
    data = [n for n in filled if not _COMMENT.match(lines[n])]
    sample = [lines[n] for n in data[-200:]]
    separator = find_separator(sample)
    if (
        separator == ","
        and sum(bool(re.search(r"\d +[-+]?\d", s)) for s in sample) > len(sample) / 2
    ):
        separator = None  # spaces divide the numbers, and the commas are decimal

    def cells(n: int) -> list[str]:
        return [cell.strip(' "\xa0') for cell in lines[n].split(separator)]

    width = len(cells(data[len(data) // 2])) if data else 0
    start = next((i for i, n in enumerate(data) if _is_data(cells(n), width)), None)
    if start is None or width < 2:
        raise UnknownFormat("unknown format: text, but not rows of numbers")
    header, data = [lines[n] for n in filled if n < data[start]], data[start:]
    check_shape((max(2, len(data)), width))
    mark = "." if separator == "," else find_decimal_mark(c for n in data for c in cells(n))
    blocks = []
    for block in _in_blocks(data, max(1, _CELLS_AT_ONCE // width)):
        try:  # clean lines go through at the library's speed
            texts = [
                lines[n].replace(".", "?").replace(",", ".") if mark == "," else lines[n]
                for n in block
            ]
            numbers = np.loadtxt(texts, delimiter=separator, comments=None, ndmin=2)
            blocks.append(numbers.reshape(len(block), width))
        except ValueError:
            blocks.append(
                np.array([_row(cells(n), n, n == data[-1], width, mark) for n in block], float)
            )
    used = _used_columns([lines[n] for n in data], separator, width)
    return _without_labels(np.concatenate(blocks)[:, used]), header


def _is_data(cells: list[str], width: int) -> bool:
    words = sum(not _NUMBER.fullmatch(cell) and cell.casefold() not in UNDEFINED for cell in cells)
    numbers = sum(map(bool, cells)) - words
    # A title's cells are few or mostly words. A first row with a slip in it must not pass for one.
    return numbers > 2 * words - 1 and numbers > 0 and (len(cells) == width or numbers > width / 2)


def _in_blocks(lines: list[int], size: int) -> Iterator[list[int]]:
    return (lines[start : start + size] for start in range(0, len(lines), size))


def _row(cells: list[str], index: int, is_last: bool, width: int, mark: str) -> list[float | None]:
    if len(cells) < width or any(cells[width:]):
        problem = f"line {index + 1} has {len(cells)} values, and the others {width}"
        raise UnfinishedFile(f"truncated: {problem}") if is_last else InputError(problem)
    values = []
    for cell in cells[:width]:
        try:
            values.append(parse_number(cell, mark))
        except ValueError as error:
            raise InputError(f"line {index + 1}: {cell[:30]!r} is not a number") from error
    return values


def _used_columns(lines: list[str], separator: str | None, width: int) -> slice:
    """All but those at either side that are blank throughout, as stray separators make them."""
    if separator is None:
        return slice(None)
    blank = f'{separator} "'
    before = min(s[: len(s) - len(s.lstrip(blank))].count(separator) for s in lines)
    return slice(before, min(width, max(s.rstrip(blank).count(separator) for s in lines) + 1))


def _without_labels(numbers: NDArray[np.float64]) -> NDArray[np.float64]:
    if min(numbers.shape) < 4:
        return numbers
    return numbers[int(_is_labelled(numbers)) :, int(_is_labelled(numbers.T)) :]


def _is_labelled(numbers: NDArray[np.float64]) -> bool:
    """Whether the first row numbers the columns, and is not merely a slope that starts evenly."""
    first, second, third = numbers[:3, 1:]
    if not _counts_up(first) or _counts_up(second):
        return False
    is_index = first[0] in (0, 1, 2) and first[1] - first[0] == 1
    with np.errstate(all="ignore"):
        stands_apart = np.abs(first - second).max() > 10 * np.abs(second - third).max()
    return bool(is_index or stands_apart or np.isnan(numbers[0, 0]))


def _counts_up(values: NDArray[np.float64]) -> bool:
    with np.errstate(all="ignore"):
        steps = np.diff(values)
        return bool(np.ptp(steps) < 0.02 * np.abs(steps).min())
