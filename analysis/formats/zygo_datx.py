"""The layout of a Zygo Mx .datx file, which has no public specification.

It is an HDF5 file. Its table /MetaData has rows of source, link and destination, which lead from
"Root" to the dataset of heights and to the group that holds the instrument's settings.
"""

import math
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from surfgrade.analysis.errors import InputError, UnfinishedFile, library_errors
from surfgrade.analysis.formats.marks import NOMINAL_SCALE_MARK, comment_for, marked_resolution_um
from surfgrade.analysis.formats.zygo import fringe_height_um, refuse_zero_last_row
from surfgrade.analysis.surfaces import SIMULATED_MARK, HeightMap, check_shape

_MICROMETRES = {"NanoMeters": 1e-3, "MicroMeters": 1.0, "MilliMeters": 1e3, "Meters": 1e6}
_SETTING = "Data Context.Data Attributes."
_NO_DATA = np.finfo(np.float64).max
_TOP_GROUPS = {"MetaData", "Data", "Attributes", "Measurement"}


def read_directly(path: Path, restrained: Callable[[], AbstractContextManager[None]]) -> HeightMap:
    """Read a file in this process. Only `hdf5_process` should call this.

    `restrained` limits time and memory while everything but the heights themselves is read.
    """
    with library_errors(".datx"), ExitStack() as stack:
        with restrained():
            file = stack.enter_context(h5py.File(path, "r", locking=False))
            links = _links(file)
            measurement = links.get(("Root", "Measurement"), "")
            surface_id = links.get((measurement, "Surface"), "")
            dataset = _surface(file, links.get((surface_id, "Path")))
            settings = _settings(file, links.get((measurement, "Attributes")))
            scale_um = _height_scale_um(dataset.attrs)
            pitch_um = _pitch_um(dataset.attrs)
            no_data = _first(dataset.attrs, "No Data", _NO_DATA)
            stage_um = _stage_um(settings)
            system = str(_first(settings, _SETTING + "System Type"))
        heights = dataset.astype(np.float64)[()]
        refuse_zero_last_row(heights)
        heights[(heights >= no_data) | np.isinf(heights)] = np.nan
        with np.errstate(over="raise"):
            heights *= scale_um
        return HeightMap(
            heights,
            pitch_um,
            simulated=SIMULATED_MARK in system,
            stage_um=stage_um,
            nominal_scale=NOMINAL_SCALE_MARK in system,
            resolution_um=marked_resolution_um(system),
        )


def write(path: Path, surface: HeightMap) -> None:
    """Write the parts of Mx's layout that open readers use. Mx itself may need more."""
    text = h5py.string_dtype()
    link_type = [("Source", text), ("Link", text), ("Destination", text)]
    converter_type = [
        ("Category", text),
        ("BaseUnit", text),
        ("Parameters", h5py.vlen_dtype(np.float64)),
    ]
    links = [
        ("Root", "Measurement", "{1}"),
        ("{1}", "Attributes", "/Attributes/{2}"),
        ("{1}", "Surface", "{3}"),
        ("{3}", "Path", "/Data/Surface/{3}"),
    ]
    with h5py.File(path, "w") as file:
        file["MetaData"] = np.array(links, link_type)
        heights_nm = np.nan_to_num(surface.heights_um * np.float64(1e3), copy=False, nan=_NO_DATA)
        attributes = file.create_dataset("/Data/Surface/{3}", data=heights_nm).attrs
        attributes["No Data"] = [_NO_DATA]
        attributes["Unit"] = ["NanoMeters"]
        for axis, step_um in zip("YX", surface.pitch_um or (0, 0), strict=True):
            converter = ("LateralCat", "Pixels", np.array([0, step_um / 1e6, 0, 0]))
            attributes[f"{axis} Converter"] = np.array([converter], converter_type)
        settings = file.create_group("/Attributes/{2}").attrs
        settings[_SETTING + "System Type"] = [comment_for(surface)]
        for axis, position_um in zip("YX", surface.stage_um or (), strict=False):
            settings[f"{_SETTING}Stage {axis}:Value"] = [position_um / 1e3]
            settings[f"{_SETTING}Stage {axis}:Unit"] = ["MilliMeters"]


def _surface(file: h5py.File, location: str | None) -> h5py.Dataset:
    """Return the dataset at the location that the links give, or else the only surface."""
    if location is None:
        names = list(file.get("Data/Surface", ()))
        if not names and set(file) <= _TOP_GROUPS:
            raise UnfinishedFile("unfinished, or saved without its heights: it has no surface")
        if len(names) != 1:
            raise InputError(f"is HDF5, but not a Zygo .datx with one surface: it has {len(names)}")
        location = f"Data/Surface/{names[0]}"
    dataset = file[location]
    check_shape(dataset.shape)
    if dataset.file != file or dataset.external or dataset.is_virtual:
        raise InputError("its heights are stored in another file")
    if dataset.dtype.kind not in "fi":
        raise InputError(f"its surface holds {dataset.dtype}, not heights")
    if not _is_stored_whole(dataset):
        raise UnfinishedFile("unfinished: some of its heights were never written")
    return dataset


def _is_stored_whole(dataset: h5py.Dataset) -> bool:
    """HDF5 returns a fill value, without an error, for the parts that were never written."""
    if not dataset.chunks:
        return bool(dataset.id.get_storage_size())
    chunks = np.ceil(np.divide(dataset.shape, dataset.chunks)).prod()
    return bool(dataset.id.get_num_chunks() >= chunks)


def _settings(file: h5py.File, location: str | None) -> Mapping[str, Any]:
    groups = [f"Attributes/{name}" for name in file.get("Attributes", ()) if name != "System"]
    location = location or (groups[0] if len(groups) == 1 else None)
    return file[location].attrs if location and location in file else {}


def _links(file: h5py.File) -> dict[tuple[str, str], str]:
    if "MetaData" not in file:
        return {}
    rows = file["MetaData"][:100_000]
    return {(_text(row["Source"]), _text(row["Link"])): _text(row["Destination"]) for row in rows}


def _height_scale_um(attributes: Mapping[str, Any]) -> float:
    unit = _first(attributes, "Unit")
    if unit is None:
        raise UnfinishedFile("unfinished: its heights have no unit yet")
    if unit == "Fringes":
        names = ("Interferometric Scale Factor", "Wavelength", "Obliquity Factor")
        return fringe_height_um(*(float(_first(attributes, name, math.nan)) for name in names))
    if unit not in _MICROMETRES:
        raise InputError(f"its heights are in an unknown unit, {unit!r}")
    return _MICROMETRES[unit]


def _pitch_um(attributes: Mapping[str, Any]) -> tuple[float, float] | None:
    steps_um = []
    for axis in "YX":
        converter = _first(attributes, f"{axis} Converter")
        if converter is None:
            return None
        kind = _text(converter["Category"]), _text(converter["BaseUnit"])
        if kind != ("LateralCat", "Pixels"):
            raise InputError(f"its {axis} axis has an unknown scale, {' in '.join(kind)}")
        steps_um.append(float(converter["Parameters"][1]) * 1e6)
    return (steps_um[0], steps_um[1]) if all(steps_um) else None


def _stage_um(settings: Mapping[str, Any]) -> tuple[float, float] | None:
    y, x = (
        float(_first(settings, f"{_SETTING}Stage {axis}:Value", math.nan))
        * _MICROMETRES.get(_first(settings, f"{_SETTING}Stage {axis}:Unit"), math.nan)
        for axis in "YX"
    )
    return (y, x) if math.isfinite(y + x) else None


def _first(attributes: Mapping[str, Any], name: str, default: Any = None) -> Any:
    """Mx stores every attribute as an array of one element."""
    if name not in attributes:
        return default
    value = np.ravel(attributes[name])[0]
    return _text(value) if isinstance(value, bytes | str) else value


def _text(value: bytes | str) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)
