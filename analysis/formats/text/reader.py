"""Reads a text file: chooses the section that holds the heights, and reads it as list or grid."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from surfgrade.analysis.errors import InputError, UnfinishedFile
from surfgrade.analysis.formats.channels import choose_height_channel
from surfgrade.analysis.formats.defaults import Defaults
from surfgrade.analysis.formats.point_lists import Grid, grid_if_point_list, on_grid
from surfgrade.analysis.formats.text import grids
from surfgrade.analysis.formats.text.blocks import (
    Block,
    Section,
    find_sections,
    is_blank_row,
    is_comment,
    read_lines,
)
from surfgrade.analysis.formats.text.columns import Heading, find_heading
from surfgrade.analysis.formats.text.header import Header, read_header
from surfgrade.analysis.formats.text.profiles import profile_in, scaled_profile
from surfgrade.analysis.formats.text.scale import scaled_height_map, stated_steps
from surfgrade.analysis.formats.text.statements import Quantity
from surfgrade.analysis.surfaces import Floats, HeightMap, Profile
from surfgrade.analysis.surfaces.height_map import PROFILE_CAUSE

_MAX_SECTIONS = 1000
_DIGIT = re.compile(r"\d")


@dataclass(frozen=True, slots=True, eq=False)
class _Table:
    """A section whose header has been interpreted."""

    block: Block
    header: Header
    heading: Heading | None


def read(path: Path, defaults: Defaults) -> HeightMap | Profile:
    """Read a grid of heights, a list of points or a profile, with the scale that it states."""
    sections = _without_remarks(find_sections(read_lines(path)))
    if len(sections) > _MAX_SECTIONS:
        raise InputError(f"has lines of text in {len(sections)} places among its numbers")
    # A header line such as "Origin 0 0 0" can pass for a row of numbers. It is no channel.
    while len(sections) > 1 and len(sections[0].block.lines) == 1:
        first = sections.pop(0)
        sections[0].header[:0] = first.header + first.block.lines
    profile = profile_in(sections[0], defaults) if len(sections) == 1 else None
    if profile:
        return profile
    table = _height_table(sections)
    if table.heading:
        return _from_named_columns(table, table.heading, defaults)
    return _from_bare_numbers(table, defaults)


def _without_remarks(sections: list[Section]) -> list[Section]:
    """Join blocks that are divided only by comments which state nothing.

    Blocks of equal size stay apart, because they may be channels.
    """
    sizes = {len(section.block.lines) for section in sections}
    if len(sizes) == 1 and sizes != {1}:
        return sections
    joined = sections[:1]
    for section in sections[1:]:
        header = read_header(section.header, section.block.separator)
        states_nothing = replace(header, unknown=[]) == Header()
        if states_nothing and all(map(is_comment, section.header)):
            joined[-1].block.lines += section.block.lines
            joined[-1].footer = section.footer
        else:
            joined.append(section)
    return joined


def _height_table(sections: list[Section]) -> _Table:
    tables = [_interpreted(section) for section in sections]
    if len(tables) > 1:
        if all(table.block.width() < 3 for table in tables):
            raise InputError(PROFILE_CAUSE)
        for section, table in zip(sections[1:], tables[1:], strict=True):
            if not table.header.channel_name and table.header.other_unit is None:
                line = section.header[0]
                raise InputError(
                    f"line {line.number}, {line.text.strip()[:40]!r}, divides its numbers, and "
                    "names no channel that we know. Export the height channel alone"
                )
    chosen = choose_height_channel([table.header.channel for table in tables])
    _inherit_pitch(tables[chosen].header, tables[0].header)
    return tables[chosen]


def _inherit_pitch(header: Header, first: Header) -> None:
    """The grid may be described once, above the first channel."""
    if header is first:
        return
    if not (header.pitches or header.sizes or header.resolutions):
        header.pitches = first.pitches
        header.sizes = first.sizes
        header.square_size = first.square_size
        header.resolutions = first.resolutions
    header.units_um = {axis: um for axis, um in first.units_um.items() if axis != "z"} | (
        header.units_um
    )
    header.counts = header.counts or first.counts
    header.general_unit_um = header.general_unit_um or first.general_unit_um
    header.missing_numbers += first.missing_numbers
    header.unclear_scale += first.unclear_scale
    header.unclear_values += first.unclear_values


def _interpreted(section: Section) -> _Table:
    block, corner = grids.take_corner_label(section.block)
    heading = find_heading(section.header, block.separator, block.width())
    lines = [line for line in section.header if not heading or line not in heading.lines]
    if read_header(section.footer, block.separator).channel_name:
        raise UnfinishedFile("truncated: the last channel has a header, but no numbers")
    header = read_header(lines + corner + section.footer, block.separator)
    if heading:
        header.channel_name = heading.z.name or header.channel_name
        header.other_unit = None if heading.z.unit_um else header.other_unit
    return _Table(block, header, heading)


def _from_named_columns(table: _Table, heading: Heading, defaults: Defaults) -> HeightMap | Profile:
    header = table.header
    columns = {"x": heading.x, "y": heading.y, "z": heading.z}
    header.units_um |= {axis: each.unit_um for axis, each in columns.items() if each.unit_um}
    block = replace(
        table.block, lines=[row for row in table.block.lines if _DIGIT.search(row.text)]
    )
    if not block.lines:
        raise InputError("names its columns, but holds no points")
    indices = [column.index for column in columns.values()]
    points = block.numbers(columns=indices, missing_words=header.missing_words)
    counts_pixels = heading.x.counts_pixels and heading.y.counts_pixels
    profile = None if counts_pixels else _along_one_axis(points, header, defaults)
    return profile or _from_points(on_grid(points), header, defaults, counts_pixels)


def _along_one_axis(points: Floats, header: Header, defaults: Defaults) -> Profile | None:
    """Return the profile of a list of points (x, y, z) in which x or y never changes."""
    if "y" in header.counts and header.counts["y"] > 1:  # the first line of an unfinished grid
        return None
    if (points[:, 1] == points[0, 1]).all():
        return scaled_profile(points[:, 0], points[:, 2], header, defaults)
    if (points[:, 0] == points[0, 0]).all():
        if "y" in header.units_um:
            header.units_um["x"] = header.units_um["y"]
        return scaled_profile(points[:, 1], points[:, 2], header, defaults)
    return None


def _from_points(grid: Grid, header: Header, defaults: Defaults, counts_pixels: bool) -> HeightMap:
    """If x and y only count pixels, the pitch comes from the header or the defaults."""
    grids.in_stated_shape(grid.values, header)
    steps = {"x": Quantity(grid.x_step, None), "y": Quantity(grid.y_step, None)}
    has_steps_of_one = abs(grid.x_step - 1) + abs(grid.y_step - 1) < 1e-9
    if counts_pixels and not has_steps_of_one:
        raise InputError("its x and y count pixels, but not in steps of 1: give them as lengths")
    if counts_pixels:
        steps = stated_steps(header, grid.values.shape)
    elif not header.units_um.get("x"):
        stated = header.pitches or header.resolutions
        # The header's pitch is also the way to learn the unit of x and y.
        if len(stated) == 2 and (has_steps_of_one or stated["x"].unit_um):
            steps = stated
        elif has_steps_of_one:
            steps = stated_steps(header, grid.values.shape) or steps
    return scaled_height_map(grid.values, steps, header, defaults)


def _from_bare_numbers(table: _Table, defaults: Defaults) -> HeightMap | Profile:
    header = table.header
    stated_width = header.counts.get("x")
    block = grids.without_blank_last_rows(table.block, header.counts.get("y"))
    numbers = block.numbers(stated_width, missing_words=header.missing_words)
    if numbers.shape[1] != stated_width:
        numbers = numbers[:, block.blank_first_columns() :]
    is_stated_grid = stated_width is not None and numbers.shape[1] in (1, stated_width)
    if not is_stated_grid:
        if numbers.shape[1] == 2:  # indented by blank columns
            return scaled_profile(numbers[:, 0], numbers[:, 1], header, defaults)
        if numbers.shape[1] == 3 and (profile := _along_one_axis(numbers, header, defaults)):
            return profile
        has_values = np.ones(len(numbers), bool)
        for row in np.flatnonzero(np.isnan(numbers[:, 0])):
            has_values[row] = not is_blank_row(block.lines[row])
        points = grid_if_point_list(numbers if has_values.all() else numbers[has_values])
        if points:
            return _from_points(points, header, defaults, counts_pixels=False)
    if "y" not in header.counts:
        grids.refuse_stacked_channels(block.lines, numbers)
    grid = grids.LabelledGrid(numbers, {}) if is_stated_grid else grids.without_labels(numbers)
    values = grids.in_stated_shape(grid.values, header)
    steps = stated_steps(header, values.shape)
    if not steps and len(grid.steps) == 2:
        steps = {axis: Quantity(step, None) for axis, step in grid.steps.items()}
    return scaled_height_map(values, steps, header, defaults)
