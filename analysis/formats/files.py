"""The steps of reading and writing that are the same for every format."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from surfgrade.analysis.documents import replacing
from surfgrade.analysis.errors import blaming
from surfgrade.analysis.formats.defaults import Defaults
from surfgrade.analysis.formats.registry import format_of, writer_for
from surfgrade.analysis.surfaces import HeightMap, Mesh, Surface
from surfgrade.analysis.units import micrometres_per
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    from surfgrade.analysis.surfaces import topology
else:
    topology = lazy_module("surfgrade.analysis.surfaces.topology")


def read_surface(path: Path, pitch_um: float | None = None, unit: str | None = None) -> Surface:
    """Read a height map or mesh. `pitch_um` and `unit` fill in what the file does not state."""
    defaults = Defaults(unit_um=micrometres_per(unit) if unit else None, pitch_um=pitch_um)
    # Files mark missing points with signalling NaNs and huge values, which NumPy would warn of.
    with blaming(path), np.errstate(all="ignore"):
        return completed(format_of(path).read(path, defaults), pitch_um, unit)


def write_surface(path: Path, surface: Surface) -> None:
    """Write a surface in the format that the ending names. The file appears whole or not at all."""
    file_format = writer_for(path, is_mesh=isinstance(surface, Mesh))
    with replacing(path) as draft:
        file_format.write(draft, surface)


def completed(surface: Surface, pitch_um: float | None, unit: str | None) -> Surface:
    """Give a surface the pitch or unit that it lacks, and weld it if it is a mesh."""
    unit_um = micrometres_per(unit) if unit else None
    if isinstance(surface, HeightMap):
        if surface.pitch_um is None and pitch_um is not None:
            return replace(surface, pitch_um=(pitch_um, pitch_um))
        return surface
    if surface.unit_mm is None and unit_um:
        surface = replace(surface, unit_mm=unit_um / 1e3)
    return topology.welded(surface)
