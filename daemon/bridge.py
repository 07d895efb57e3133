"""Reconstruction by the outside engine, RealityCapture."""

from dataclasses import replace
from pathlib import Path

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.formats import read_surface
from surfgrade.analysis.mat import Mat
from surfgrade.analysis.surfaces import Mesh
from surfgrade.daemon.config import RealityCaptureConfig
from surfgrade.drivers.devices import Tick, keep_waiting
from surfgrade.drivers.realitycapture import RealityCapture, ReconstructionError


def check_mat(mat: Mat) -> None:
    if mat.dictionary.lower() != "dict_apriltag_36h11":
        raise InputError("RealityCapture needs the dictionary DICT_APRILTAG_36h11")


def bridged(
    config: RealityCaptureConfig, photos: Path, mat: Mat | None, tick: Tick = keep_waiting
) -> Mesh:
    """`photos` must be a scratch copy. Without a mat, the mesh has no scale."""
    engine = RealityCapture(config.command, config.triangles, config.timeout_s, tick)
    made = engine.reconstruct(
        photos, {each.id: each.centre_mm for each in mat.markers} if mat else {}
    )
    try:
        mesh = read_surface(made)
    except InputError as error:
        raise ReconstructionError(f"the reconstructed mesh is unusable: {error.cause}") from error
    assert isinstance(mesh, Mesh)
    return replace(mesh, unit_mm=1e3 if mat else None)
