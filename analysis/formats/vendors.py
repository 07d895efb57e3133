"""Other makers' formats, through SurfaceTopography, which the `formats` extra installs."""

from contextlib import closing
from pathlib import Path

import numpy as np

from surfgrade.analysis.errors import InputError, UnknownFormat, library_errors
from surfgrade.analysis.surfaces import HeightMap, check_shape


def read(path: Path) -> HeightMap:
    try:
        from SurfaceTopography import IO
        from SurfaceTopography.Support.UnitConversion import get_unit_conversion_factor
    except ImportError as error:
        raise UnknownFormat(
            f"reading {path.suffix} needs the formats extra: install surfgrade as `.[formats]`"
        ) from error
    ending = path.suffix[1:].lower()
    name = next((r.format() for r in IO.readers if ending in r.file_extensions()), "sur")
    with library_errors(name.upper()), closing(IO.open_topography(str(path), name)) as file:
        try:
            channels = [channel for channel in file.channels if channel.is_height_channel]
        except ValueError as error:
            if "unit" not in str(error):
                raise
            raise InputError(f"its values are not lengths: {error}") from error
        if not channels or not channels[0].unit or not channels[0].physical_sizes:
            raise InputError("holds no heights with a lateral and a height unit")
        channel = next((c for c in channels if c.index == file.default_channel.index), channels[0])
        if channel.dim != 2:
            raise InputError("holds a profile, not an areal height map")
        check_shape(channel.nb_grid_pts[::-1])
        topography = file.topography(channel_index=channel.index)
        unit_um = get_unit_conversion_factor(topography.unit, "µm")
        heights = np.ma.filled(topography.heights().astype(np.float64), np.nan)
    dx, dy = (float(step * unit_um) for step in topography.pixel_size)
    return HeightMap(np.ascontiguousarray(heights.T) * unit_um, (dy, dx))
