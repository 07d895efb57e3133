"""Collects what a header states about the numbers below it."""

import math
import re
from dataclasses import dataclass, field

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.formats.channels import Channel, is_channel_name
from surfgrade.analysis.formats.text.blocks import Line
from surfgrade.analysis.formats.text.statements import (
    BRACKETS,
    WORD,
    Quantity,
    Statement,
    statements_in,
)
from surfgrade.analysis.formats.text.vocabulary import (
    Topic,
    is_about_something_else,
    meaning_of,
    plain_key,
)
from surfgrade.analysis.units import unit_length_um

_SCALE_WORDS = re.compile(r"(?i)\b(units?|pitch|spacing|pixel ?size|einheit\w*)\b")
_ALSO_ORDINARY_WORDS = {"in", "m", "u", "м", "pm", "mil", "mum", "å"}


@dataclass(slots=True)
class Header:
    """What a header states. The dictionaries are by axis: "x", "y" or "z"."""

    channel_name: str | None = None
    other_unit: str | None = None  # of the values, if it is not a length
    general_unit_um: float | None = None  # from a line that names no axis
    units_um: dict[str, float] = field(default_factory=dict)
    pitches: dict[str, Quantity] = field(default_factory=dict)
    resolutions: dict[str, Quantity] = field(default_factory=dict)  # used if there is no pitch
    sizes: dict[str, Quantity] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)
    square_size: Statement | None = None  # one size, without an axis
    height_step: Statement | None = None  # such as "Z calibration: 0.1 nm"
    missing_numbers: list[float] = field(default_factory=list)
    missing_words: list[str] = field(default_factory=list)
    bare_numbers: list[Statement] = field(default_factory=list)  # lines without any words
    unknown: list[Statement] = field(default_factory=list)
    unclear_scale: list[Statement] = field(default_factory=list)  # may state a unit or pitch
    unclear_values: list[Statement] = field(default_factory=list)  # may change what values mean

    @property
    def channel(self) -> Channel:
        """The channel that this header describes."""
        return Channel(self.channel_name, self.other_unit)

    def unit_um(self, axis: str) -> float | None:
        """Return the stated unit of one axis."""
        return self.units_um.get(axis, self.general_unit_um)


def read_header(lines: list[Line], separator: str | None) -> Header:
    """Interpret the lines. Those that are not understood are kept in the result, for refusal."""
    header = Header()
    statements = [statement for line in lines for statement in statements_in(line, separator)]
    for statement in statements:
        _add(header, statement)
    if any(plain_key(each.key) == "fileformat" and each.value == "ASCII" for each in statements):
        _apply_spip_rules(header, statements)
    return header


def not_understood(statement: Statement) -> InputError:
    """Return the refusal for a header line that could change the result."""
    text = statement.line.text.strip()[:60]
    return InputError(
        f"line {statement.line.number} of its header, {text!r}, is not understood, and may state "
        "a unit, pitch, scale or missing value. Write such lines as 'Unit: um', 'Pitch: 2 um' or "
        "'Missing value: -9999', or remove the line"
    )


def _add(header: Header, statement: Statement) -> None:
    if not statement.key and not WORD.search(re.sub(r"(?i)\de", "", statement.value)):
        if re.fullmatch(r"([-+]?[\d.,]+([eE][-+]?\d+)?\s*)+", statement.value[:200] + " "):
            header.bare_numbers.append(statement)
        return
    if _add_channel_title(header, statement):
        return
    meaning = meaning_of(statement.key)
    if meaning and _add_known(header, statement, meaning.topic, meaning.axes):
        return
    if is_about_something_else(statement.key) and not _SCALE_WORDS.search(statement.key):
        return
    header.unknown.append(statement)
    is_about_scale = meaning is not None and meaning.topic in (Topic.PITCH, Topic.UNIT)
    if is_about_scale or _mentions_scale(f"{statement.key} {statement.value}", statement.key_unit):
        header.unclear_scale.append(statement)


def _add_channel_title(header: Header, statement: Statement) -> bool:
    """Take a line such as "Height", "Height [nm]" or "Phase: deg"."""
    if not is_channel_name(statement.key):
        return False
    if statement.value and not statement.units_um():
        return False
    header.channel_name = header.channel_name or statement.key
    if statement.value or statement.key_unit:
        _add_unit(header, statement, "z")
    return True


def _add_known(header: Header, statement: Statement, topic: Topic, axes: str) -> bool:
    """Take a statement whose key is known. Return False if its value does not fit the key."""
    quantities = statement.quantities()
    if topic is Topic.CHANNEL or (
        topic is Topic.CHANNEL_IF_KNOWN and is_channel_name(statement.value)
    ):
        header.channel_name = statement.value or None
        return True
    if topic is Topic.MISSING:
        return _add_missing_marker(header, statement)
    if topic is Topic.FACTOR or (axes == "z" and plain_key(statement.key).endswith("scale")):
        if quantities != [Quantity(1, None)] and plain_key(statement.key) != "bitnm":
            header.unclear_values.append(statement)
        return True
    if topic is Topic.UNIT:
        return _add_unit(header, statement, axes)
    if not quantities:
        states_unit = statement.units_um() or unit_length_um(statement.key_unit or "")
        if topic is Topic.CHANNEL_IF_KNOWN and not axes:
            axes = "z"
        is_axis = topic in (Topic.AXIS, Topic.CHANNEL_IF_KNOWN)
        return bool(states_unit) and is_axis and _add_unit(header, statement, axes)
    if axes == "z":
        if topic in (Topic.PITCH, Topic.PITCH_IF_LENGTH):
            header.height_step = statement
        return topic in (Topic.PITCH, Topic.PITCH_IF_LENGTH)
    return _add_lateral(header, statement, topic, axes, quantities)


def _add_lateral(
    header: Header, statement: Statement, topic: Topic, axes: str, quantities: list[Quantity]
) -> bool:
    """Take a pitch, size or count. Two values are for x and y."""
    is_one_axis = axes in ("x", "y")
    if len(quantities) > (1 if is_one_axis else 2):
        return False
    if not all(0 < abs(each.number) < 1e15 for each in quantities):
        return False
    by_axis = {axes: quantities[0]} if is_one_axis else {"x": quantities[0], "y": quantities[-1]}
    is_length = quantities[0].unit_um is not None
    if topic is Topic.PITCH:
        for axis, pitch in by_axis.items():
            earlier = header.pitches.setdefault(axis, pitch)
            if not math.isclose(_magnitude(earlier), _magnitude(pitch), rel_tol=1e-3):
                header.unclear_values.append(statement)
    elif topic is Topic.PITCH_IF_LENGTH:
        if is_length or (axes and "res" not in plain_key(statement.key)):
            header.resolutions |= by_axis
        elif quantities[0].number % 1:
            header.unclear_scale.append(statement)
    elif topic is Topic.SIZE and (is_one_axis or len(quantities) == 2 or is_length):
        header.sizes |= by_axis
        if not is_one_axis and len(quantities) == 1:
            header.square_size = statement
    elif topic in (Topic.COUNT, Topic.AXIS) and not is_length:
        if is_one_axis and plain_key(statement.key) not in ("x", "y"):
            header.counts[axes] = int(quantities[0].number)
    else:
        return False
    return True


def _magnitude(quantity: Quantity) -> float:
    return abs(quantity.number) * (quantity.unit_um or 1)


def _add_unit(header: Header, statement: Statement, axes: str) -> bool:
    units_um = statement.units_um()
    key_unit_um = unit_length_um(statement.key_unit or "")
    if not statement.value and key_unit_um:
        units_um = [key_unit_um]
    if units_um is None:
        if axes not in ("", "z") or len(statement.value.split()) > 1:
            return False
        # Gwyddion leaves "Value units:" empty for a channel without a unit.
        header.other_unit = statement.value or statement.key_unit or ""
    elif len(units_um) == 3 and not axes:
        header.units_um |= dict(zip("xyz", units_um, strict=True))
    elif len(units_um) != 1:
        return False
    elif not axes:
        if header.general_unit_um not in (None, units_um[0]):
            header.unclear_values.append(statement)
        header.general_unit_um = units_um[0]
    else:
        for axis in axes:
            if header.units_um.setdefault(axis, units_um[0]) != units_um[0]:
                header.unclear_values.append(statement)
    return True


def _add_missing_marker(header: Header, statement: Statement) -> bool:
    quantities = statement.quantities()
    if not quantities:
        header.missing_words.append(statement.value.casefold())
    elif plain_key(statement.key).endswith(("points", "pixels")) and quantities[0].number >= 0:
        header.unknown.append(statement)  # this may be how many there are
    else:
        header.missing_numbers += [each.number for each in quantities]
    return True


def _apply_spip_rules(header: Header, statements: list[Statement]) -> None:
    """In SPIP's ASCII format, x and y are in nm, and "Bit2nm" is the unit of the heights in nm."""
    if not header.units_um.keys() & {"x", "y"}:
        header.units_um |= {"x": 1e-3, "y": 1e-3}
    for statement in statements:
        quantities = statement.quantities()
        if plain_key(statement.key) == "bitnm" and quantities:
            header.units_um.setdefault("z", quantities[0].number / 1e3)


def _mentions_scale(text: str, key_unit: str | None) -> bool:
    if unit_length_um(key_unit or "") or _SCALE_WORDS.search(text):
        return True
    if any(unit_length_um(inside) for inside in BRACKETS.findall(text)):
        return True
    if re.search(r"(\d|\bin|^\s*) ?m\b", text):
        return True
    words = {word.casefold() for word in WORD.findall(text)} - _ALSO_ORDINARY_WORDS
    return any(map(unit_length_um, words))
