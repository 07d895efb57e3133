"""Reconstruction by the outside engine, RealityCapture."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.formats import read_surface
from surfgrade.analysis.photos.mat import Mat
from surfgrade.analysis.surfaces import Floats, Mesh
from surfgrade.daemon.config.station import RealityCaptureConfig
from surfgrade.drivers.devices import Tick, keep_waiting
from surfgrade.drivers.realitycapture import RealityCapture, ReconstructionError
from surfgrade.drivers.realitycapture.command_line import ring_mm


def check_mat(mat: Mat) -> None:
    if mat.dictionary.lower() != "dict_apriltag_36h11":
        raise InputError("RealityCapture needs the dictionary DICT_APRILTAG_36h11")


def program(
    config: RealityCaptureConfig,
    tick: Tick = keep_waiting,
    on_progress: Callable[[str], None] = lambda text: None,
) -> RealityCapture:
    return RealityCapture(**msgspec.structs.asdict(config), tick=tick, on_progress=on_progress)


def bridged(
    config: RealityCaptureConfig,
    photos: Path,
    mat: Mat | None,
    tick: Tick = keep_waiting,
    on_progress: Callable[[str], None] = lambda text: None,
) -> Mesh:
    """`photos` must be a scratch copy. Without a mat, the mesh has no scale."""
    markers = mat.centres_mm if mat else {}
    made = program(config, tick, on_progress).reconstruct(photos, markers)
    try:
        mesh = read_surface(made)
    except InputError as error:
        raise ReconstructionError(f"the reconstructed mesh is unusable: {error.cause}") from error
    assert isinstance(mesh, Mesh)
    if ring := ring_mm(markers):
        _check_fit(1e3 * mesh.vertices, *ring)
    return replace(mesh, unit_mm=1e3 if mat else None)


def _check_fit(vertices_mm: Floats, x: float, y: float, radius: float) -> None:
    """The program's last-used export preset can still scale or turn a mesh that was solved well."""
    reach = np.abs(vertices_mm - (x, y, radius / 2)).max(axis=0) / radius
    span = np.ptp(vertices_mm, axis=0)
    if (reach > (1.1, 1.1, 0.7)).any() or min(span[:2]) < radius / 2:
        raise ReconstructionError(
            f"the mesh spans {' × '.join(f'{mm:.4g}' for mm in span)} mm, and does not fit the "
            "mat: export one model by hand in RealityCapture with the default transformation"
        )
