"""The reconstruction engine that runs RealityCapture."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from surfgrade.analysis.errors import (
    DiskFull,
    EngineFailed,
    InputError,
    MissingResource,
    NoLicence,
    ProgramMissing,
    library_errors,
    naming_file,
    scratch_folder,
)
from surfgrade.analysis.formats import read_surface
from surfgrade.analysis.photos.mat import Mat
from surfgrade.analysis.surfaces import Floats, Mesh
from surfgrade.daemon.config.station import Config, RealityCaptureConfig
from surfgrade.drivers.devices import DeviceError, Tick, keep_waiting
from surfgrade.drivers.realitycapture import RealityCapture, ReconstructionError
from surfgrade.drivers.realitycapture.command_line import ring_mm
from surfgrade.drivers.realitycapture.errors import (
    CacheFull,
    LicenceRefused,
    NotSetUp,
    UnknownCommand,
)
from surfgrade.lazy import lazy_module
from surfgrade.photo_files import jpeg_in

if TYPE_CHECKING:
    from surfgrade.analysis.photos.reconstruction import developing
else:
    developing = lazy_module("surfgrade.analysis.photos.reconstruction.developing")

_MOST_MARKER_HEIGHT_MM = 1.0
_MISSING_RESOURCES: dict[type[DeviceError], type[MissingResource]] = {
    CacheFull: DiskFull,
    LicenceRefused: NoLicence,
    NotSetUp: ProgramMissing,
    UnknownCommand: ProgramMissing,
}


@dataclass(frozen=True, slots=True)
class RealityCaptureEngine:
    """Runs RealityCapture on decoded copies of the photos, and checks the mesh that it makes."""

    config: RealityCaptureConfig
    tick: Tick = keep_waiting
    on_progress: Callable[[str], None] = lambda text: None

    surface_name = "mesh.ply"

    def reconstruct(self, photos: Iterable[Path], mat: Mat | None, threads: int) -> Mesh:
        """Without a mat, the mesh has no scale. The program chooses its own threads."""
        if mat:
            check_mat(mat)
        with scratch_folder() as scratch:
            copies = scratch / "photos"
            copies.mkdir()
            for number, photo in enumerate(photos):
                self.tick()
                with naming_file(photo), library_errors("photo"):
                    preview = jpeg_in(photo.read_bytes())
                developing.develop(photo, copies / f"{number:03d}.jpg", preview)
            try:
                return reconstruct_mesh(self.config, copies, mat, self.tick, self.on_progress)
            except DeviceError as error:
                raise _as_pipeline_error(error) from error


def _as_pipeline_error(error: DeviceError) -> InputError:
    """Keep the code and the detail, and say by the class whether the sample should wait."""
    resource = _MISSING_RESOURCES.get(type(error))
    translated = resource(str(error)) if resource else EngineFailed(str(error), error.code)
    translated.detail = error.detail
    return translated


def create(
    config: Config, tick: Tick, on_progress: Callable[[str], None]
) -> RealityCaptureEngine | None:
    """Return the engine, or None if the configuration has no [realitycapture] table."""
    if config.realitycapture is None:
        return None
    return RealityCaptureEngine(config.realitycapture, tick, on_progress)


def check_mat(mat: Mat) -> None:
    """Raise `InputError` if RealityCapture cannot detect this mat's markers."""
    if mat.dictionary.lower() != "dict_apriltag_36h11":
        raise InputError("RealityCapture needs the dictionary DICT_APRILTAG_36h11")


def program(
    config: RealityCaptureConfig,
    tick: Tick = keep_waiting,
    on_progress: Callable[[str], None] = lambda text: None,
) -> RealityCapture:
    """Return the driver for the program that the configuration names."""
    return RealityCapture(**msgspec.structs.asdict(config), tick=tick, on_progress=on_progress)


def reconstruct_mesh(
    config: RealityCaptureConfig,
    photos: Path,
    mat: Mat | None,
    tick: Tick = keep_waiting,
    on_progress: Callable[[str], None] = lambda text: None,
) -> Mesh:
    """Run the program and read its mesh. It writes into `photos` and beside it: pass a copy."""
    markers = mat.centres_mm if mat else {}
    made = program(config, tick, on_progress).reconstruct(photos, markers)
    try:
        mesh = read_surface(made)
    except InputError as error:
        raise ReconstructionError(f"the reconstructed mesh is unusable: {error.cause}") from error
    assert isinstance(mesh, Mesh)
    ring = ring_mm(markers)
    if ring:
        _check_fit(1e3 * mesh.vertices, *ring)
        _check_level(mesh, list(markers.values()))
    return replace(mesh, unit_mm=1e3 if mat else None)


def _check_fit(vertices_mm: Floats, x: float, y: float, radius: float) -> None:
    """Check that the mesh lies on the mat. The last export preset may have scaled or turned it."""
    reach = np.abs(vertices_mm - (x, y, radius / 2)).max(axis=0) / radius
    span = np.ptp(vertices_mm, axis=0)
    if (reach > (1.1, 1.1, 0.7)).any() or min(span[:2]) < radius / 2:
        raise ReconstructionError(
            f"the mesh spans {' × '.join(f'{mm:.4g}' for mm in span)} mm, and does not fit the "
            "mat: export one model by hand in RealityCapture with the default transformation"
        )


def _check_level(mesh: Mesh, markers_mm: list[tuple[float, float]]) -> None:
    """Check that the mesh passes through the markers, and so is in the frame of the cameras."""
    corners_mm = 1e3 * mesh.vertices[mesh.triangles]
    lowest = corners_mm[..., :2].min(axis=1)
    highest = corners_mm[..., :2].max(axis=1)
    heights_mm = []
    for place in markers_mm:
        is_near = ((lowest <= place) & (place <= highest)).all(axis=1)
        found = np.abs(_heights_at(place, corners_mm[is_near]))
        heights_mm.append(found.min(initial=np.inf))
    off_mm = np.median(heights_mm)
    if off_mm > _MOST_MARKER_HEIGHT_MM:
        how = f"is {off_mm:.1f} mm above or below" if np.isfinite(off_mm) else "does not reach"
        raise ReconstructionError(
            f"the mesh {how} most of the mat's markers, so it may be in another frame: check that "
            'the mat is flat and clean, and export one model by hand as "Same as XMP"'
        )


def _heights_at(place: tuple[float, float], corners: Floats) -> Floats:
    """Return the height at that x and y of each of the triangles that lie over or under it."""
    around = corners[..., :2] - place
    second = np.roll(around, -1, axis=1)
    third = np.roll(around, -2, axis=1)
    weights = second[..., 0] * third[..., 1] - second[..., 1] * third[..., 0]
    totals = weights.sum(axis=1)
    covers = (totals != 0) & (weights * totals[:, None] >= 0).all(axis=1)
    return np.asarray((weights * corners[..., 2]).sum(axis=1)[covers] / totals[covers])
