"""Finds the names and units of the columns of a point list, such as "X Pos [mm]"."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.formats.channels import Channel, choose_height_channel, is_channel_name
from surfgrade.analysis.formats.text.blocks import Line
from surfgrade.analysis.formats.text.cells import split_cells
from surfgrade.analysis.formats.text.statements import split_unit, uncommented
from surfgrade.analysis.formats.text.vocabulary import plain_key
from surfgrade.analysis.units import unit_length_um

_FILLER = "pos|position|coord|coordinate|koordinate|axis|achse|value|wert|stage|data|distance"
_INDEX_NAMES = {"col": "x", "column": "x", "spalte": "x", "row": "y", "zeile": "y"}
_INDEX_UNITS = {"px", "pix", "pixel", "pixels", "index"}
_NO_UNIT = {"", "-"}
_UNIT_OF_A_FLAG = "1/0"
_HEADING_LINES = 3  # the names must be in one of the last lines of the header


@dataclass(frozen=True, slots=True)
class Column:
    """One named column."""

    index: int
    name: str
    unit: str | None

    @property
    def unit_um(self) -> float | None:
        """The length of its unit, if it has one."""
        return unit_length_um(self.unit or "")

    @property
    def counts_pixels(self) -> bool:
        """Whether it numbers the grid lines, and is not a length."""
        if self.unit:
            return self.unit.casefold() in _INDEX_UNITS
        return plain_key(self.name) in _INDEX_NAMES


@dataclass(frozen=True, slots=True)
class Heading:
    """The columns that hold x, y and z, and the header lines that name them."""

    x: Column
    y: Column
    z: Column
    lines: list[Line]


def find_heading(header: list[Line], separator: str | None, width: int) -> Heading | None:
    """Return the heading of a point list, or None if the header's last lines name no x and y."""
    for columns, lines in named_columns(header, separator, width):
        if {"x", "y"} <= {axis_of(column.name) for column in columns}:
            return _heading(columns, lines)
    return _heading_of_units_alone(header[-_HEADING_LINES:], separator, width)


def named_columns(
    header: list[Line], separator: str | None, width: int
) -> Iterator[tuple[list[Column], list[Line]]]:
    """Yield each reading of the header's last lines as names of columns, from the last line up.

    With the columns come the lines that give their names and units.
    """
    last_lines = header[-_HEADING_LINES:]
    for position in reversed(range(len(last_lines))):
        line = last_lines[position]
        labels = _labels(line, separator, width)
        if not labels:
            continue
        columns = [_column(index, label) for index, label in enumerate(labels)]
        lines = [line]
        for other in last_lines[position:] + last_lines[:position]:
            units = _units_row(other, separator, width)
            if units:
                columns = [
                    Column(column.index, column.name, unit or column.unit)
                    for column, unit in zip(columns, units, strict=True)
                ]
                lines.append(other)
                break
        yield columns, lines


def _heading_of_units_alone(lines: list[Line], separator: str | None, width: int) -> Heading | None:
    """Take a line such as "mm,mm,nm" for the units of x, y and z."""
    units = _units_row(lines[-1], separator, width) if lines and width == 3 else None
    if not units or len(lines) > 1 or not all(unit_length_um(unit or "") for unit in units):
        return None
    x, y, z = (Column(index, "", unit) for index, unit in enumerate(units))
    return Heading(x, y, z, lines[-1:])


def _heading(columns: list[Column], lines: list[Line]) -> Heading:
    lateral = {}
    for axis in "xy":
        named = [column for column in columns if axis_of(column.name) == axis]
        lengths = [column for column in named if not column.counts_pixels] or named
        if len(lengths) > 1:
            raise InputError(f"line {lines[0].number} names {len(lengths)} columns as {axis}")
        column = lengths[0]
        if column.unit and not column.unit_um and not column.counts_pixels:
            raise InputError(f"the unit of column {column.name}, {column.unit!r}, is not a length")
        lateral[axis] = column
    others = [each for each in columns if each.name and axis_of(each.name) not in ("x", "y")]
    others = [each for each in others if axis_of(each.name) == "z"] or others
    if not others:
        raise InputError(f"line {lines[0].number} names x and y, but no column of heights")
    channels = [Channel(each.name, None if each.unit_um else each.unit) for each in others]
    z = others[choose_height_channel(channels)]
    is_named = axis_of(z.name) == "z" or is_channel_name(z.name)
    if lateral["x"].unit_um and not z.unit_um and not is_named:
        raise InputError(f"its column {z.name!r} has no unit, and is not named z or height")
    return Heading(lateral["x"], lateral["y"], z, lines)


def _column(index: int, label: str) -> Column:
    name, unit = split_unit(label)
    if unit is None and name[:1].casefold() in "xyz" and unit_length_um(name[1:]):  # "Xmm"
        return Column(index, name[0], name[1:])
    return Column(index, name, None if unit in _NO_UNIT else unit)


def axis_of(name: str) -> str | None:
    """Return the axis that a column's name stands for, if any."""
    plain = plain_key(name)
    found = re.fullmatch(rf"(?:{_FILLER})?([xyz])(?:{_FILLER})?", plain)
    return found[1] if found else _INDEX_NAMES.get(plain)


def _units_row(line: Line, separator: str | None, width: int) -> list[str | None] | None:
    """Return the cells of a line that holds a unit for each column, or None for another line."""
    cells = [cell.strip("()[] ") for cell in _labels(line, separator, width) or ()]
    cells = ["" if cell == _UNIT_OF_A_FLAG else cell for cell in cells]
    if re.search(r"[\d:=]", "".join(cells)):
        return None
    filled = [cell for cell in cells if cell not in _NO_UNIT]
    units = [cell for cell in filled if unit_length_um(cell) or cell.casefold() in _INDEX_UNITS]
    if len(units) < 2 and not (units and units == filled and not cells[0]):
        return None
    return [None if cell in _NO_UNIT else cell for cell in cells]


def _labels(line: Line, separator: str | None, width: int) -> list[str] | None:
    """Divide a line into one label for each column, if that can be done."""
    for labels in _divisions(uncommented(line.text), separator):
        if len(labels) >= width and not any(labels[width:]):
            return labels[:width]
    return None


def _divisions(text: str, separator: str | None) -> Iterator[list[str]]:
    """A heading is not always divided in the same way as the numbers below it."""
    if separator:
        yield split_cells(text, separator)
    text = re.sub(r"(?i)^(columns|fields|variables|format)\s*[:=]", "", text.replace('"', ""))
    yield [cell.strip() for cell in re.split(r"[\t;,|]", text.strip())]
    yield re.split(r"\s{2,}", text.strip())
    yield text.split()
    # Single spaces divide the columns, but also a name from its unit: "X Pos [mm] Y Pos [mm]".
    labels: list[str] = []
    for word in text.split():
        is_suffix = word[0] in "([/" or unit_length_um(word) or re.fullmatch(_FILLER, word.lower())
        if labels and is_suffix:
            labels[-1] += " " + word
        else:
            labels.append(word)
    yield labels
