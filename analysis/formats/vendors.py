"""Other makers' formats, read by SurfaceTopography, which the `formats` extra installs."""

from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from surfgrade.analysis.errors import InputError, UnknownFormat, library_errors
from surfgrade.analysis.formats.channels import Channel, choose_height_channel
from surfgrade.analysis.formats.checks import check_size, with_plausible_scale
from surfgrade.analysis.formats.defaults import Defaults
from surfgrade.analysis.formats.libraries import silence_libraries
from surfgrade.analysis.formats.lines import profile_from
from surfgrade.analysis.surfaces import HeightMap, Profile
from surfgrade.lazy import lazy_module

library_io = lazy_module("SurfaceTopography.IO")
library_faults = lazy_module("SurfaceTopography.Exceptions")
library_units = lazy_module("SurfaceTopography.Support.UnitConversion")


def read(path: Path, defaults: Defaults) -> HeightMap | Profile:
    """Read the height channel with the reader that the file's ending names."""
    if find_spec("SurfaceTopography") is None:
        raise UnknownFormat(
            f"reading {path.suffix} needs the formats extra: install surfgrade as `.[formats]`"
        )
    silence_libraries()
    ending = path.suffix[1:].lower()
    name = next(each.format() for each in library_io.readers if ending in each.file_extensions())
    with library_errors(name.upper()):
        try:
            with closing(library_io.open_topography(str(path), name)) as file:
                return _heights(file)
        except (
            library_faults.UnsupportedFormatFeature,
            library_faults.UnsupportedSchema,
            NotImplementedError,
            UnicodeError,
        ) as error:
            raise UnknownFormat(
                f"is a kind of {name.upper()} file that we cannot read ({str(error)[:200]}). "
                "Export it as X3P or SUR"
            ) from error


def _heights(file: Any) -> HeightMap | Profile:
    try:
        channels = list(file.channels)
    except ValueError as error:
        if "unit" not in str(error):
            raise
        raise InputError(f"its values are not lengths: {error}") from error
    if not any(channel.unit and channel.physical_sizes for channel in channels):
        raise InputError("holds no heights with a lateral and a height unit")
    maps = [channel for channel in channels if channel.dim == 2] or channels
    described = [_described(channel) for channel in maps]
    indices = [channel.index for channel in maps]
    default = file.default_channel.index
    chosen = choose_height_channel(described, indices.index(default) if default in indices else 0)
    check_size(maps[chosen].nb_grid_pts[::-1])  # the library's arrays are [x, y]
    topography = file.topography(channel_index=indices[chosen])
    unit_um = library_units.get_unit_conversion_factor(topography.unit, "µm")
    heights = np.ma.filled(topography.heights().astype(np.float64), np.nan)
    name = described[chosen].name
    if topography.dim == 1:
        x_um = np.asarray(topography.positions()) * unit_um
        return with_plausible_scale(profile_from(x_um, heights * unit_um, name))
    dx, dy = (float(step * unit_um) for step in topography.pixel_size)
    heights_um = np.ascontiguousarray(heights.T) * unit_um
    return with_plausible_scale(HeightMap(heights_um, (dy, dx), channel=name))


def _described(channel: Any) -> Channel:
    name = str(channel.name or "default")
    is_length = channel.is_height_channel and channel.unit and channel.physical_sizes
    return Channel(
        name=None if name.casefold() == "default" else name,  # the library's word for no name
        other_unit=None if is_length else str(channel.data_unit or ""),
    )
