"""Zygo Mx .datx: HDF5 with a table of links that leads to the surface. It has no public spec."""

import math
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from surfgrade.analysis.errors import InputError, UnfinishedFile, library_errors
from surfgrade.analysis.formats.zygo import fringe_um, refuse_zero_tail
from surfgrade.analysis.surfaces import SIMULATED_MARK, HeightMap, check_shape

_MICROMETRES = {"NanoMeters": 1e-3, "MicroMeters": 1.0, "MilliMeters": 1e3, "Meters": 1e6}
_SETTING = "Data Context.Data Attributes."
_NO_DATA = np.finfo(np.float64).max


def read_directly(path: Path, restrained: Callable[[], AbstractContextManager[None]]) -> HeightMap:
    """For hdf5_process, which restrains everything but the reading of the heights themselves."""
    with library_errors(".datx"), ExitStack() as stack:
        with restrained():
            file = stack.enter_context(h5py.File(path, "r", locking=False))
            links = _links(file)
            measurement = links.get(("Root", "Measurement"), "")
            dataset = _surface(file, links.get((links.get((measurement, "Surface"), ""), "Path")))
            settings = _settings(file, links.get((measurement, "Attributes")))
            scale_um, pitch_um = _height_scale_um(dataset.attrs), _pitch_um(dataset.attrs)
            no_data, stage_um = _first(dataset.attrs, "No Data", _NO_DATA), _stage_um(settings)
            simulated = _first(settings, _SETTING + "System Type") == SIMULATED_MARK
        heights = dataset.astype(np.float64)[()]
        refuse_zero_tail(heights)
        heights[(heights >= no_data) | np.isinf(heights)] = np.nan
        with np.errstate(over="raise"):
            heights *= scale_um
        return HeightMap(heights, pitch_um, bool(simulated), stage_um)


def write(path: Path, surface: HeightMap) -> None:
    """The parts of Mx's layout that `read` and other open readers use; Mx itself may want more."""
    converter = [("Category", h5py.string_dtype()), ("BaseUnit", h5py.string_dtype())]
    converter.append(("Parameters", h5py.vlen_dtype(np.float64)))
    links = [
        ("Root", "Measurement", "{1}"),
        ("{1}", "Attributes", "/Attributes/{2}"),
        ("{1}", "Surface", "{3}"),
        ("{3}", "Path", "/Data/Surface/{3}"),
    ]
    with h5py.File(path, "w") as file:
        columns = [(name, h5py.string_dtype()) for name in ("Source", "Link", "Destination")]
        file["MetaData"] = np.array(links, columns)
        nanometres = np.nan_to_num(surface.heights_um * np.float64(1e3), copy=False, nan=_NO_DATA)
        attributes = file.create_dataset("/Data/Surface/{3}", data=nanometres).attrs
        attributes["No Data"], attributes["Unit"] = [_NO_DATA], ["NanoMeters"]
        for axis, step_um in zip("YX", surface.pitch_um or (0, 0), strict=True):
            lateral = ("LateralCat", "Pixels", np.array([0, step_um / 1e6, 0, 0]))
            attributes[f"{axis} Converter"] = np.array([lateral], converter)
        settings = file.create_group("/Attributes/{2}").attrs
        settings[_SETTING + "System Type"] = [SIMULATED_MARK if surface.simulated else "surfgrade"]
        for axis, position_um in zip("YX", surface.stage_um or (), strict=False):
            settings[f"{_SETTING}Stage {axis}:Value"] = [position_um / 1e3]
            settings[f"{_SETTING}Stage {axis}:Unit"] = ["MilliMeters"]


def _surface(file: h5py.File, location: str | None) -> h5py.Dataset:
    if location is None:
        names = list(file.get("Data/Surface", ()))
        if len(names) != 1:
            raise InputError(f"is HDF5, but not a Zygo .datx with one surface: it has {len(names)}")
        location = f"Data/Surface/{names[0]}"
    dataset = file[location]
    check_shape(dataset.shape)
    if dataset.file != file or dataset.external or dataset.is_virtual:
        raise InputError("its heights are stored in another file")
    if dataset.dtype.kind not in "fi":
        raise InputError(f"its surface holds {dataset.dtype}, not heights")
    chunks = math.prod(
        -(-n // c) for n, c in zip(dataset.shape, dataset.chunks or (), strict=False)
    )
    if not dataset.id.get_storage_size() or (
        dataset.chunks and dataset.id.get_num_chunks() < chunks
    ):
        raise UnfinishedFile("unfinished: some of its heights were never written")
    return dataset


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
    if unit == "Fringes":
        names = ("Interferometric Scale Factor", "Wavelength", "Obliquity Factor")
        return fringe_um(*(float(_first(attributes, name, math.nan)) for name in names))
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
