"""Divides a text file into sections, each a header above a block of numbers."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from msgspec import Struct

from surfgrade.analysis.errors import InputError, UnfinishedFile, UnknownFormat
from surfgrade.analysis.formats.text.cells import (
    PADDING,
    find_separator,
    has_decimal_commas,
    is_number,
    is_word,
    parse_cell,
    split_cells,
)
from surfgrade.analysis.surfaces import MAX_POINTS, Floats, check_shape
from surfgrade.analysis.text import read_text

_CELLS_AT_ONCE = 1 << 14
_MOST_MIB = 2048
_SAMPLE_LINES = 200
_SEPARATORS_AND_PADDING = PADDING + ";,|"
_UNQUOTED_FILLER = _SEPARATORS_AND_PADDING.replace('"', "")
_STARTS_WITH_NUMBER = re.compile(r'[\s",;|]*[-+−]?[.,]?\d')
_HOLDS_TWO_NUMBERS = re.compile(r'(?:^|[\s",;|])[-+−]?\d[\d.eE+-]*[\s",;|]+[-+−]?\d')
_COMMENT = re.compile(r'[\s"]*(#(?!N/A|NV|[A-Z/0]+[!?])|%|//)')  # but not a spreadsheet's #DIV/0!


class Line(Struct, frozen=True, gc=False):
    """A line of the file, and its number from 1. A file can have millions of them."""

    number: int
    text: str


@dataclass(slots=True, eq=False)
class Block:
    """Lines of numbers. They are parsed only on request, as most channels are not wanted."""

    lines: list[Line]
    separator: str | None

    def width(self, stated: int | None = None) -> int:
        """Count the columns. Blank ones at the end do not count, unless the header `stated` so."""
        cells = split_cells(self.lines[len(self.lines) // 2].text, self.separator)
        if self.separator is None or cells[-1]:
            return len(cells)
        blank = self.separator + ' "\xa0'
        used = 1 + max(self._separators_in(line.text.rstrip(blank)) for line in self.lines)
        if stated and used <= stated <= len(cells):
            return stated
        return min(used, len(cells))

    def numbers(
        self,
        stated_width: int | None = None,
        columns: Sequence[int] | None = None,
        missing_words: Collection[str] = (),
    ) -> Floats:
        """Parse all columns, or those asked for. A missing point becomes NaN."""
        width = self.width(stated_width)
        if len(self.lines) * width > MAX_POINTS:
            check_shape((len(self.lines), width))
        wanted = list(range(width) if columns is None else columns)
        decimal_commas = self._has_decimal_commas()
        numbers = np.empty((len(self.lines), len(wanted)))
        step = max(1, _CELLS_AT_ONCE // width)
        for start in range(0, len(self.lines), step):
            lines = self.lines[start : start + step]
            try:
                rows = self._parse_quickly(lines, width, decimal_commas)[:, wanted]
            except ValueError:
                cells = [self._checked_cells(line, width, missing_words) for line in lines]
                rows = np.array(
                    [
                        [_parse(row[column], line, decimal_commas) for column in wanted]
                        for line, row in zip(lines, cells, strict=True)
                    ]
                )
            numbers[start : start + step] = rows
        return numbers

    def blank_first_columns(self) -> int:
        """Count the columns at the start that are blank in every line, as an indent makes them."""
        if self.separator is None:
            return 0
        blank = self.separator + ' "'
        count = len(self.lines[0].text)
        for line in self.lines:
            indent = line.text[: len(line.text) - len(line.text.lstrip(blank))]
            count = min(count, indent.count(self.separator))
            if not count:
                break
        return count

    def _separators_in(self, text: str) -> int:
        if self.separator == "," and '"' in text:
            return len(split_cells(text, ",")) - 1
        return text.count(self.separator or " ")

    def _has_decimal_commas(self) -> bool:
        needed = '"' if self.separator == "," else ","
        if not any(needed in line.text for line in self.lines):
            return False
        return has_decimal_commas(
            cell for line in self.lines for cell in split_cells(line.text, self.separator)
        )

    def _parse_quickly(self, lines: list[Line], width: int, decimal_commas: bool) -> Floats:
        """Parse lines of nothing but numbers at NumPy's speed, or raise ValueError."""
        texts = [line.text.rstrip(_UNQUOTED_FILLER) for line in lines]
        if not all(texts) or (decimal_commas and self.separator == ","):
            raise ValueError("these lines must be parsed cell by cell")
        if decimal_commas:  # a point must then fail, since it could divide thousands
            texts = [text.replace(".", "?").replace(",", ".") for text in texts]
        numbers = np.loadtxt(texts, delimiter=self.separator, comments=None, quotechar='"', ndmin=2)
        return numbers.reshape(len(lines), width)

    def _checked_cells(self, line: Line, width: int, missing_words: Collection[str]) -> list[str]:
        cells = split_cells(line.text, self.separator)
        if len(cells) < width or any(cells[width:]):
            problem = f"line {line.number} has {len(cells)} values, and the others {width}"
            if line is self.lines[-1] and len(cells) < width:
                raise UnfinishedFile(f"truncated: {problem}")
            raise InputError(problem)
        if missing_words:
            return ["" if cell.casefold() in missing_words else cell for cell in cells]
        return cells


@dataclass(slots=True, eq=False)
class Section:
    """A block of numbers, and the lines of text that describe it."""

    block: Block
    header: list[Line] = field(default_factory=list)
    footer: list[Line] = field(default_factory=list)  # only in the last section


def read_lines(path: Path) -> list[Line]:
    """Return the lines of a text file that are not blank."""
    text = read_text(path, _MOST_MIB).rstrip("\x1a")  # MS-DOS ended files with this
    if text.endswith("\0"):
        raise UnfinishedFile("unfinished: the file ends in zeros, as a cut copy does")
    numbered = enumerate(text.splitlines(), 1)
    return [Line(number, line) for number, line in numbered if line.strip(" \xa0")]


def find_sections(lines: list[Line]) -> list[Section]:
    """Return the sections of a file. Any line of text among the numbers starts a new one."""
    sample = _sample_of_numbers(lines)
    separator = find_separator(sample)
    width = len(split_cells(sample[len(sample) // 2], separator))
    rows: list[Line] = []
    sections = [Section(Block(rows, separator))]
    for line in lines:
        if rows and (line.text[0].isdigit() or _STARTS_WITH_NUMBER.match(line.text)):
            rows.append(line)
        elif not line.text.strip(_SEPARATORS_AND_PADDING):
            if rows and separator and line.text.count(separator) >= max(1, width - 2):
                rows.append(line)  # a row in which no point was measured
        elif _is_data(line.text, separator, width):
            rows.append(line)
        elif rows:
            rows = []
            sections.append(Section(Block(rows, separator), header=[line]))
        else:
            sections[-1].header.append(line)
    if not sections[-1].block.lines:
        footer = sections.pop().header
        if not sections:
            raise _no_numbers()
        sections[-1].footer = footer
    return sections


def is_comment(line: Line) -> bool:
    """Say whether a line starts with a comment mark."""
    return bool(_COMMENT.match(line.text))


def is_blank_row(line: Line) -> bool:
    """Say whether a line has nothing but separators."""
    return not line.text.strip(_SEPARATORS_AND_PADDING)


def _sample_of_numbers(lines: list[Line]) -> list[str]:
    """Return the last lines that look like data, from which the separator and width are taken."""
    sample = []
    for line in reversed(lines):
        is_numeric = _STARTS_WITH_NUMBER.match(line.text) or _HOLDS_TWO_NUMBERS.search(line.text)
        if is_numeric and not is_comment(line):
            sample.append(line.text)
        if len(sample) == _SAMPLE_LINES:
            break
    if not sample:
        raise _no_numbers()
    return sample


def _is_data(text: str, separator: str | None, width: int) -> bool:
    """A row with a typing error must count as data, so that it is refused and not skipped."""
    if _COMMENT.match(text):
        return False
    cells = [cell for cell in split_cells(text, separator) if cell]
    words = sum(map(is_word, cells))
    values = len(cells) - words
    is_full_width = len(split_cells(text, separator)) == width
    if not words:
        return is_full_width or values > width / 2
    if not any(map(is_number, cells)):
        return False
    return values > words and (values > width / 2 or not is_word(cells[0]))


def _parse(cell: str, line: Line, decimal_commas: bool) -> float:
    try:
        return parse_cell(cell, decimal_commas)
    except ValueError as error:
        raise InputError(f"line {line.number}: {cell[:30]!r} is not a number") from error


def _no_numbers() -> InputError:
    return UnknownFormat("unknown format: text, but not rows of numbers")
