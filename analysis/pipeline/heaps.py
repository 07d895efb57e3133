"""Measures a heap of powder from its mesh or its height map."""

from typing import TYPE_CHECKING

from msgspec import structs

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.measurement import Measurement
from surfgrade.analysis.recipes import Heap, Normals, Recipe
from surfgrade.analysis.surfaces import HeightMap, Mesh, Surface
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    from surfgrade.analysis.heap import features as heap_features
    from surfgrade.analysis.heap import normals as heap_normals
    from surfgrade.analysis.heap import sampling
else:
    heap_features = lazy_module("surfgrade.analysis.heap.features")
    heap_normals = lazy_module("surfgrade.analysis.heap.normals")
    sampling = lazy_module("surfgrade.analysis.heap.sampling")

# A reconstruction smooths over about this many points. So small photos, whose points lie far
# apart, count as another sampling than large ones.
_RESOLVED_POINTS = 5
_NO_SCALE = (
    "the mesh has no scale, so its normal metrics depend on its triangle size: "
    "give its unit with --unit, or at a station with the inbox's `unit` setting"
)


def measure_mesh(mesh: Mesh, recipe: Recipe, normals: Normals, threads: int) -> Measurement:
    """Measure a mesh at the recipe's edge length, or on its own triangles if there is none."""
    source_mm = None
    if mesh.unit_mm is not None:
        source_mm = sampling.typical_edge(mesh) * mesh.unit_mm
    if source_mm is not None and normals.edge_mm:
        return _measure_resampled(mesh, source_mm, recipe, normals, recipe.heap, threads)
    return Measurement(
        recipe=recipe.name,
        recipe_digest=recipe.digest,
        features=heap_normals.normal_metrics(mesh),
        sampling_um=_square_um(source_mm) if source_mm else None,
        simulated=mesh.simulated,
        reason=_NO_SCALE if source_mm is None else None,
    )


def measure_heap_map(
    surface: HeightMap, recipe: Recipe, normals: Normals, threads: int
) -> Measurement:
    """Measure the height map of a heap at the edge length that `normals` gives."""
    source_mm = max(surface.known_pitch_um()) / 1e3
    edge_mm = normals.edge_mm
    if not edge_mm:
        raise InputError(f"is a height map, for which recipe {recipe.name} needs normals.edge_mm")
    if recipe.heap is None:
        return _measure_resampled(surface, source_mm, recipe, normals, None, threads)
    pitch_mm = max(recipe.heap.pitch_mm, min(source_mm, edge_mm))
    heap = structs.replace(recipe.heap, pitch_mm=pitch_mm)
    measured = _measure_resampled(surface, source_mm, recipe, normals, heap, threads)
    resolved_mm = max(edge_mm, _RESOLVED_POINTS * source_mm)
    return structs.replace(measured, sampling_um=_square_um(resolved_mm))


def _measure_resampled(
    surface: Surface,
    source_mm: float,
    recipe: Recipe,
    normals: Normals,
    heap: Heap | None,
    threads: int,
) -> Measurement:
    """Measure at the recipe's edge length. `source_mm` is the spacing of the surface's points."""
    edge_mm = normals.edge_mm
    assert edge_mm
    if heap:
        features, valid_fraction = heap_features.heap_features(
            surface, source_mm, heap, edge_mm, normals.foot_mm, threads
        )
    else:
        features, valid_fraction = heap_features.normals_alone(surface, edge_mm, normals.foot_mm)
    reason = None
    if source_mm > 1.001 * edge_mm:
        reason = (
            f"its points lie {source_mm:.2g} mm apart, too coarse for the {edge_mm:g} mm edges "
            f"of recipe {recipe.name}"
        )
    return Measurement(
        recipe=recipe.name,
        recipe_digest=recipe.digest,
        features=features,
        valid_fraction=valid_fraction,
        sampling_um=_square_um(edge_mm),
        simulated=surface.simulated,
        reason=reason,
    )


def _square_um(spacing_mm: float) -> tuple[float, float]:
    return spacing_mm * 1e3, spacing_mm * 1e3
