"""Compiles the numerical code ahead of its first use, by measuring tiny simulated samples."""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from msgspec import structs

from surfgrade import api
from surfgrade.analysis.errors import InputError
from surfgrade.analysis.parameter_names import FEATURE_PARAMETER_UNITS
from surfgrade.analysis.recipes import load_recipe
from surfgrade.analysis.surfaces import HeightMap
from surfgrade.processes import Child, ChildOptions, python_module
from surfgrade.progress import tracked
from surfgrade.simulators.conditions import Conditions
from surfgrade.simulators.heaps import Heap
from surfgrade.simulators.optics import Optics
from surfgrade.simulators.photos import Studio
from surfgrade.simulators.tiles import tile_field

_HEAP_DEADLINE_S = 1800


def precompile() -> None:
    """Fill the cache of compiled code. A second process does the part for heaps meanwhile."""
    command = python_module("surfgrade.analysis.heap.warm_up")
    with Child(command, ChildOptions(stderr=None)) as heaps:

        def wait_for_heaps() -> None:
            if heaps.wait(_HEAP_DEADLINE_S):
                raise InputError("the code for heaps could not be compiled: see the error above")

        steps: list[Callable[[], None]] = [
            _height_maps,
            _other_filters_and_parameters,
            _profiles,
            _meshes_and_simulated_photos,
            wait_for_heaps,
        ]
        for step in tracked(steps, len(steps), "Compiling"):
            step()


def _field(dtype: type[np.floating] = np.float64) -> HeightMap:
    """A field with a gap. The code is compiled apart for each precision that files have."""
    field = tile_field(1, 0, 256)
    heights_um = field.heights_um.astype(dtype)
    heights_um[9, 9] = np.nan
    return replace(field, heights_um=heights_um)


def _height_maps() -> None:
    for dtype in (np.float64, np.float32):
        api.measure(_field(dtype), "coating")
    api.measure(_field(), "raw")
    api.psd(_field())


def _other_filters_and_parameters() -> None:
    coating = load_recipe("coating")
    assert coating.texture
    for texture in (
        structs.replace(coating.texture, filter="spline"),
        structs.replace(coating.texture, filter="robust_gaussian"),
        structs.replace(coating.texture, parameters=tuple(FEATURE_PARAMETER_UNITS)),
    ):
        api.measure(_field(), structs.replace(coating, texture=texture))


def _profiles() -> None:
    api.measure(_field().profiles(count=1))


def _meshes_and_simulated_photos() -> None:
    heap = Heap(0, 0, volume_ml=20)
    with tempfile.TemporaryDirectory() as folder:
        mesh = Path(folder, "heap.ply")
        api.write(mesh, heap.scanned(1.0))
        api.read(mesh)
    Studio(heap, Optics(200)).photo(0.0)
    Studio(heap, Optics(200), conditions=Conditions(spread_mm=0.3)).raw(0.0)
