"""The steps of reading and writing that are the same for every format."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from surfgrade.analysis.documents import replacing
from surfgrade.analysis.errors import InputError, naming_file
from surfgrade.analysis.formats.defaults import Defaults
from surfgrade.analysis.formats.registry import PROFILE_WRITER, format_of, writer_for
from surfgrade.analysis.surfaces import Mesh, Profile, SurfaceOrProfile
from surfgrade.analysis.units import micrometres_per
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    from surfgrade.analysis.surfaces import topology
else:
    topology = lazy_module("surfgrade.analysis.surfaces.topology")


def read_surface(
    path: Path, pitch_um: float | None = None, unit: str | None = None
) -> SurfaceOrProfile:
    """Read a height map, mesh or profile. `pitch_um` and `unit` fill in what it does not state."""
    defaults = Defaults(unit_um=micrometres_per(unit) if unit else None, pitch_um=pitch_um)
    # Files mark missing points with signalling NaNs and huge values, which NumPy would warn of.
    with naming_file(path), np.errstate(all="ignore"):
        return completed(format_of(path).read(path, defaults), pitch_um, unit)


def write_surface(path: Path, surface: SurfaceOrProfile) -> None:
    """Write a surface in the format that the ending names. The file appears whole or not at all."""
    if not isinstance(surface, Profile):
        file_format = writer_for(path, is_mesh=isinstance(surface, Mesh))
    elif path.suffix.lower() == ".csv":
        file_format = PROFILE_WRITER
    else:
        raise InputError(f"{path}: a profile can be written as .csv")
    with replacing(path) as draft:
        file_format.write(draft, surface)


def completed(
    surface: SurfaceOrProfile, pitch_um: float | None, unit: str | None
) -> SurfaceOrProfile:
    """Give a surface the pitch or unit that it lacks, and weld it if it is a mesh."""
    unit_um = micrometres_per(unit) if unit else None
    if not isinstance(surface, Mesh):
        if surface.pitch_um is not None or pitch_um is None:
            return surface
        if isinstance(surface, Profile):
            return replace(surface, pitch_um=pitch_um)
        return replace(surface, pitch_um=(pitch_um, pitch_um))
    if surface.unit_mm is None and unit_um:
        surface = replace(surface, unit_mm=unit_um / 1e3)
    return topology.welded(surface)
