"""NumPy's .npy: a grid of heights, a list of points or a profile, without unit or pitch."""

from pathlib import Path

import numpy as np
from numpy.lib import format as npy_format

from surfgrade.analysis.errors import InputError, library_errors
from surfgrade.analysis.formats.checks import check_size
from surfgrade.analysis.formats.defaults import Defaults
from surfgrade.analysis.formats.numbers import heights_um_from
from surfgrade.analysis.formats.point_lists import grid_if_point_list
from surfgrade.analysis.formats.text.header import Header
from surfgrade.analysis.formats.text.profiles import scaled_profile
from surfgrade.analysis.surfaces import Floats, HeightMap, Profile
from surfgrade.analysis.surfaces.height_map import is_one_line


def read(path: Path, defaults: Defaults) -> HeightMap | Profile:
    """Read an array of integers or floats. An array of objects is never unpickled."""
    numbers = _load(path)
    if is_one_line(numbers.shape):
        return scaled_profile(None, numbers.ravel(), Header(), defaults)
    if numbers.shape[1] == 2:
        return scaled_profile(numbers[:, 0], numbers[:, 1], Header(), defaults)
    grid = grid_if_point_list(numbers)
    unit_um = defaults.height_unit_um()
    if grid is None:
        return HeightMap(heights_um_from(numbers, unit_um), None)
    lateral_um = defaults.lateral_unit_um(grid.x_step) or unit_um
    pitch_um = (grid.y_step * lateral_um, grid.x_step * lateral_um)
    return HeightMap(heights_um_from(grid.values, unit_um), pitch_um)


def _load(path: Path) -> Floats:
    with library_errors(".npy"), path.open("rb") as file:
        if npy_format.read_magic(file) == (1, 0):
            shape, _, dtype = npy_format.read_array_header_1_0(file)
        else:
            shape, _, dtype = npy_format.read_array_header_2_0(file)
        check_size(shape)
        if dtype.kind not in "fiu":
            raise InputError(f"holds {dtype}, not heights")
        stored = np.load(path, mmap_mode="r", allow_pickle=False)
    is_single = dtype.kind == "f" and dtype.itemsize <= 4
    return np.asarray(stored, np.float32 if is_single else np.float64, order="C")
