"""Profiles in text: columns of positions and heights, as Dektak writes them, or heights alone."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from surfgrade.analysis.errors import InputError, UnfinishedFile
from surfgrade.analysis.formats.defaults import Defaults
from surfgrade.analysis.formats.lines import at_equal_steps
from surfgrade.analysis.formats.marks import marked_filter
from surfgrade.analysis.formats.numbers import heights_um_from
from surfgrade.analysis.formats.text.blocks import Line, Section, is_comment
from surfgrade.analysis.formats.text.cells import is_number, split_cells
from surfgrade.analysis.formats.text.columns import Column, axis_of, named_columns
from surfgrade.analysis.formats.text.header import Header, not_understood, read_header
from surfgrade.analysis.formats.text.scale import refuse_unclear_values
from surfgrade.analysis.formats.text.statements import Quantity
from surfgrade.analysis.formats.text.vocabulary import plain_key
from surfgrade.analysis.surfaces import SIMULATED_MARK, Floats, Profile

_POSITION_NAMES = re.compile(
    r"x|lateral.*|pos(ition)?|distance|dist|length|scanlength|travel|abstand|lange|weg|messstrecke"
)
_HEIGHT_NAMES = re.compile(
    r"z|h|heights?|raw|(total|primary|roughness)?profil(e|edata)?|depth|hohe|hoehe|hauteur"
)
_NOT_LENGTHS = re.compile(r"time|zeit|force|kraft|frequency|wavelength|intensity|voltage|angle")
_INDEX_NAMES = ("index", "no", "nr", "n", "i", "point", "sample")
_DEKTAK_TITLE = "Scan Parameters"
_LEAST_SHARE_OF_STATED_LENGTH = 0.98
_STEEPEST = 5  # mean slope; no stylus can follow more than about 2


class _Columns(NamedTuple):
    """The columns of a profile, and the header lines that name them."""

    x: Column | None
    z: Column
    valid: Column | None  # 0 marks a point that was not measured
    lines: list[Line]


def profile_in(section: Section, defaults: Defaults) -> Profile | None:
    """Read a section as a profile, or return None if its columns may be those of a height map."""
    block = section.block
    columns = _profile_columns(section, block.width())
    if columns is None:
        return None
    _refuse_damaged_first_row(section, columns)
    lines = [line for line in section.header if line not in columns.lines] + section.footer
    header = read_header(lines, block.separator)
    if columns.x is None and "y" in header.counts:  # a grid that is written as one long column
        return None
    wanted = [each for each in (columns.x, columns.z, columns.valid) if each]
    numbers = block.numbers(None, [each.index for each in wanted], header.missing_words)
    by_column = dict(zip(wanted, numbers.T, strict=True))
    z = by_column[columns.z]
    if np.isnan(z).all():
        raise InputError("holds a profile without any height")
    if columns.valid:
        z = np.where(by_column[columns.valid] == 0, np.nan, z)
    if columns.z.unit_um:
        header.units_um["z"] = columns.z.unit_um
        header.other_unit = None
    if columns.x and columns.x.unit_um:
        header.units_um["x"] = columns.x.unit_um
    x = by_column[columns.x] if columns.x else None
    counts_points = bool(columns.x and _counts_points(columns.x))
    profile = scaled_profile(x, z, header, defaults, counts_points)
    comments = "\n".join(line.text for line in section.header)
    if _DEKTAK_TITLE in comments:
        _check_dektak_length(profile, header)
    return replace(profile, simulated=SIMULATED_MARK in comments, filtered=marked_filter(comments))


def scaled_profile(
    x: Floats | None, z: Floats, header: Header, defaults: Defaults, counts_points: bool = False
) -> Profile:
    """Scale a profile's numbers. A default is used only if no header line might state the same."""
    if header.other_unit:
        raise InputError(f"its values are in {header.other_unit!r}, which is not a length")
    refuse_unclear_values(z, header)
    z = heights_um_from(z, 1, header.missing_numbers)
    stated = header.pitches.get("x") or header.resolutions.get("x")
    step = stated
    start = 0.0
    if x is not None:
        is_row = ~(np.isnan(x) & np.isnan(z))
        trace = at_equal_steps(x[is_row], z[is_row])
        z = trace.values
        has_steps_of_one = trace.step == 1 and not header.unit_um("x")
        if not counts_points and not (stated and has_steps_of_one):
            step = Quantity(trace.step, None)
            start = trace.start
    x_unit_um = step and (step.unit_um or header.unit_um("x"))
    z_unit_um = header.unit_um("z")
    if step and not x_unit_um and stated and stated.unit_um:
        x_unit_um = Defaults(pitch_um=stated.number * stated.unit_um).lateral_unit_um(step.number)
    if header.unclear_scale and not (x_unit_um and z_unit_um):
        raise not_understood(header.unclear_scale[0])
    if header.height_step and not z_unit_um:
        raise not_understood(header.height_step)
    heights_um = z * (z_unit_um or defaults.height_unit_um())
    if step is None:
        return Profile(heights_um, None, channel=header.channel_name)
    x_unit_um = x_unit_um or _given_unit_um(step.number, defaults)
    if x_unit_um is None:
        return Profile(heights_um, None, channel=header.channel_name)
    pitch_um = abs(step.number) * x_unit_um
    profile = Profile(heights_um, pitch_um, channel=header.channel_name, start_um=start * x_unit_um)
    _refuse_mixed_units(profile, is_stated=bool(header.unit_um("x") and z_unit_um))
    return profile


def _given_unit_um(step: float, defaults: Defaults) -> float | None:
    """The unit of positions that state none. None leaves the pitch to the user's own."""
    unit_um = defaults.lateral_unit_um(step)
    if defaults.pitch_um and not np.isclose(step * (unit_um or 0), defaults.pitch_um, rtol=0.01):
        if step == 1:  # the column counts the points
            return None
        raise InputError(
            f"its points lie {step:g} apart, in a unit that it does not state, "
            f"and that is not the given pitch of {defaults.pitch_um:g} µm in any unit"
        )
    return unit_um


def _refuse_mixed_units(profile: Profile, is_stated: bool) -> None:
    """Many instruments write x in mm and z in µm. With one unit for both, slopes are absurd."""
    rises_um = np.abs(np.diff(profile.heights_um))
    rises_um = rises_um[~np.isnan(rises_um)]
    if not is_stated and len(rises_um) and rises_um.mean() > _STEEPEST * profile.known_pitch_um():
        raise InputError(
            "is too steep to be a profile, so its two columns seem to have different units: "
            "give the distance between its points with --pitch-um, or head the columns with their "
            "units, such as x_mm and z_um"
        )


def _refuse_damaged_first_row(section: Section, columns: _Columns) -> None:
    """A first row with a word in it, such as #DIV/0!, would pass for a line of the header."""
    below_names = section.header[section.header.index(columns.lines[0]) :] if columns.lines else []
    for line in below_names:
        cells = [cell for cell in split_cells(line.text, section.block.separator) if cell]
        is_row = len(cells) == section.block.width() and any(map(is_number, cells))
        if is_row and not is_comment(line):
            raise InputError(f"line {line.number}, {line.text[:40]!r}, is not a row of numbers")


def _check_dektak_length(profile: Profile, header: Header) -> None:
    stated = header.sizes.get("x")
    if not stated or not stated.unit_um or not profile.pitch_um or profile.start_um:
        return
    stated_um = stated.number * stated.unit_um
    if profile.length_um < _LEAST_SHARE_OF_STATED_LENGTH * stated_um:
        raise UnfinishedFile(
            f"truncated: the scan ends after {profile.length_um:.5g} of its {stated_um:g} µm"
        )


def _profile_columns(section: Section, width: int) -> _Columns | None:
    named = list(named_columns(section.header, section.block.separator, width))
    for columns, lines in named:
        found = _by_name(columns, lines)
        if found:
            return found
    if width > 2:
        return None
    for columns, lines in named[:1]:
        if width == 1 and _is_named(columns[0], "x", _POSITION_NAMES):
            raise InputError("holds a column of positions, but no heights")
        if any(_NOT_LENGTHS.fullmatch(plain_key(each.name)) for each in columns):
            raise InputError(f"line {lines[0].number} names a column that is not a length")
        if columns[-1].unit and (width == 1 or columns[0].unit):
            return _checked(_Columns(columns[0] if width == 2 else None, columns[-1], None, lines))
    first = Column(0, "", None)
    if width == 1:
        return _Columns(None, first, None, [])
    return _Columns(first, Column(1, "", None), None, [])


def _by_name(columns: list[Column], lines: list[Line]) -> _Columns | None:
    """Find exactly one column of positions and one of heights. With x and z, y makes it a map."""
    positions = [each for each in columns if _is_named(each, "x", _POSITION_NAMES)]
    heights = [each for each in columns if _is_named(each, "z", _HEIGHT_NAMES)]
    second_axis = [each for each in columns if axis_of(each.name) == "y"]
    valid = next((each for each in columns if plain_key(each.name) == "valid"), None)
    if len(columns) == 1 and heights:
        return _checked(_Columns(None, heights[0], None, lines))
    if len(columns) == 2 and not positions:
        positions = [each for each in columns if each in second_axis or _counts_points(each)]
        second_axis = []
    others = [each for each in columns if each is not valid and not _numbers_rows(each)]
    if second_axis and not heights and len(others) == 2:
        heights = second_axis
    elif second_axis:
        return None
    if len(positions) != 1 or len(heights) != 1:
        return None
    return _checked(_Columns(positions[0], heights[0], valid, lines))


def _is_named(column: Column, axis: str, names: re.Pattern[str]) -> bool:
    return axis_of(column.name) == axis or bool(names.fullmatch(plain_key(column.name)))


def _counts_points(column: Column) -> bool:
    return column.counts_pixels or _numbers_rows(column)


def _numbers_rows(column: Column) -> bool:
    return not column.unit and plain_key(column.name) in _INDEX_NAMES


def _checked(columns: _Columns) -> _Columns:
    for column in (columns.x, columns.z):
        if column and column.unit and not column.unit_um and not column.counts_pixels:
            raise InputError(f"the unit of column {column.name}, {column.unit!r}, is not a length")
    return columns
