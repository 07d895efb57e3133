"""Measures a heap of powder from its mesh or its height map."""

from typing import TYPE_CHECKING

from msgspec import structs

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.heap.amount import VOLUME, amount_of
from surfgrade.analysis.measurement import Measurement
from surfgrade.analysis.photos.mat import MatScale
from surfgrade.analysis.recipes import Heap, Normals, Recipe
from surfgrade.analysis.surfaces import HeightMap, Mesh
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    from surfgrade.analysis.heap import features as heap_features
    from surfgrade.analysis.heap import levelling
    from surfgrade.analysis.heap import normals as heap_normals
    from surfgrade.analysis.surfaces import resampling
else:
    heap_features = lazy_module("surfgrade.analysis.heap.features")
    heap_normals = lazy_module("surfgrade.analysis.heap.normals")
    levelling = lazy_module("surfgrade.analysis.heap.levelling")
    resampling = lazy_module("surfgrade.analysis.surfaces.resampling")

# At version 1, a reconstruction smooths over about this many points. So small photos, whose points
# lie far apart, count as another sampling than large ones.
_RESOLVED_POINTS = 5
_NO_SCALE = (
    "the mesh has no scale, so its normal metrics depend on its triangle size: "
    "give its unit with --unit, or at a station with the inbox's `unit` setting"
)


def measure_mesh(mesh: Mesh, recipe: Recipe, normals: Normals, threads: int) -> Measurement:
    """Measure a mesh at the recipe's edge length, or on its own triangles if there is none."""
    source_mm = None
    if mesh.unit_mm is not None:
        source_mm = resampling.typical_edge(mesh) * mesh.unit_mm
    if source_mm is not None and normals.edge_mm:
        lengths = heap_features.Lengths(source_mm, normals.edge_mm, normals.foot_mm)
        placed = levelling.levelled(mesh, normals.edge_mm, normals.foot_mm)
        measured = _measure_placed(placed, lengths, recipe, recipe.heap, threads)
        return _at_resolution(measured, recipe, mesh.resolution_um)
    measured = Measurement(
        recipe=recipe.name,
        recipe_digest=recipe.base_digest,
        features=heap_normals.normal_metrics(mesh),
        sampling_um=_square_um(source_mm) if source_mm else None,
        simulated=mesh.simulated,
        reason=_NO_SCALE if source_mm is None else None,
    )
    return _at_resolution(measured, recipe, mesh.resolution_um)


def measure_heap_map(
    surface: HeightMap, recipe: Recipe, normals: Normals, threads: int, *, is_level: bool = False
) -> Measurement:
    """Measure the height map of a heap at the edge length that `normals` gives.

    Its base is searched for, unless `is_level` says that it lies in the frame of its mat.
    """
    source_mm = max(surface.known_pitch_um()) / 1e3
    edge_mm = normals.edge_mm
    if not edge_mm:
        raise InputError(f"is a height map, for which recipe {recipe.name} needs normals.edge_mm")
    lengths = heap_features.Lengths(source_mm, edge_mm, normals.foot_mm)
    if is_level:
        placed = levelling.as_it_lies(surface, edge_mm)
    else:
        placed = levelling.levelled(surface, edge_mm, normals.foot_mm)
    if recipe.heap is None:
        measured = _measure_placed(placed, lengths, recipe, None, threads)
        return _at_resolution(measured, recipe, surface.resolution_um)
    pitch_mm = max(recipe.heap.pitch_mm, min(source_mm, edge_mm))
    heap = structs.replace(recipe.heap, pitch_mm=pitch_mm)
    measured = _measure_placed(placed, lengths, recipe, heap, threads)
    if surface.resolution_um:
        return _at_resolution(measured, recipe, surface.resolution_um)
    resolved_mm = max(edge_mm, _RESOLVED_POINTS * source_mm)
    return structs.replace(measured, sampling_um=_square_um(resolved_mm))


def _at_resolution(
    measured: Measurement, recipe: Recipe, resolution_um: float | None
) -> Measurement:
    """A surface with a resolution was made at version 2, whichever version the recipe states.

    The bands that its photos did not hold are taken away.
    """
    if resolution_um is None:
        return measured
    bands = recipe.heap.bands if recipe.heap else {}
    too_fine = {name for name, band in bands.items() if band.shortest_um < resolution_um}
    features = {
        name: None if name.partition(".")[0] in too_fine else value
        for name, value in measured.features.items()
    }
    return structs.replace(
        measured,
        recipe_digest=recipe.at_version(2).digest,
        features=features,
        resolution_um=resolution_um,
    )


def with_amount(
    measured: Measurement, recipe: Recipe, *, dose_g: float | None, mat_scale: MatScale | None
) -> Measurement:
    """Add the density for a stated mass, and take the volume away on an unmeasured mat."""
    volume_ml = measured.features.get(VOLUME)
    if volume_ml is None:
        return structs.replace(measured, dose_g=dose_g, mat_scale=mat_scale)
    amount = amount_of(volume_ml, recipe, dose_g=dose_g, mat_scale=mat_scale)
    return structs.replace(
        measured,
        features=measured.features | amount.features,
        nominal=amount.nominal,
        dose_g=amount.dose_g,
        mat_scale=mat_scale,
    )


def _measure_placed(
    placed: "levelling.PlacedHeap",
    lengths: "heap_features.Lengths",
    recipe: Recipe,
    heap: Heap | None,
    threads: int,
) -> Measurement:
    """Measure at the recipe's edge length, whatever the spacing of the surface's own points."""
    if heap:
        found = heap_features.heap_features(placed, heap, lengths, threads)
    else:
        found = heap_features.normals_alone(placed, lengths)
    reason = found.reason
    if lengths.source_mm > 1.001 * lengths.edge_mm:
        reason = reason or (
            f"its points lie {lengths.source_mm:.2g} mm apart, too coarse for the "
            f"{lengths.edge_mm:g} mm edges of recipe {recipe.name}"
        )
    return Measurement(
        recipe=recipe.name,
        recipe_digest=recipe.base_digest,
        features=found.features,
        valid_fraction=found.valid_fraction,
        sampling_um=_square_um(lengths.edge_mm),
        simulated=placed.sampler.surface.simulated,
        reason=reason,
    )


def _square_um(spacing_mm: float) -> tuple[float, float]:
    return spacing_mm * 1e3, spacing_mm * 1e3
