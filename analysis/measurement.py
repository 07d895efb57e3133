"""A surface and a recipe in, features out."""

import math
import os
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from msgspec import Struct, structs

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.heap.amount import VOLUME, amount_of
from surfgrade.analysis.parameter_names import UNITS, Features
from surfgrade.analysis.photos.mat import MatScale
from surfgrade.analysis.recipes import Heap, Normals, Recipe, common_digest
from surfgrade.analysis.surfaces import HeightMap, Mesh, Surface
from surfgrade.analysis.surfaces.fields import Field, cut

if TYPE_CHECKING:
    from surfgrade.analysis.photos.reconstruction import Reconstruction
    from surfgrade.analysis.texture.bands import Bands

_RESOLVED_POINTS = 5
"""A reconstruction smooths over about so many points. Small photos so count as another sampling."""
_NO_SCALE = (
    "the mesh has no scale, so its normal metrics depend on its triangle size: "
    "give its unit with --unit (at a station: unit under [inbox])"
)


class Measurement(Struct, frozen=True, kw_only=True):
    file: str = ""
    recipe: str
    recipe_digest: str | None = None  # None for measurements made elsewhere
    features: Features
    valid_fraction: float = 1.0
    sampling_um: tuple[float, float] | None = None  # (dy, dx) at which the features were taken
    side_mm: float | None = None  # of a square with a height map's area
    field: Field | None = None  # if it is one field of a larger map
    simulated: bool = False
    reason: str | None = None  # why these features must not be graded
    dose_g: float | None = None  # the stated mass of a heap
    mat_scale: MatScale | None = None  # of a heap that was photographed on a mat
    nominal: Features = {}  # volume and density as release 0.2.0 gave them, only for its models

    def __post_init__(self) -> None:
        if self.recipe_digest:
            structs.force_setattr(self, "recipe_digest", common_digest(self.recipe_digest))


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def measure_surface(
    surface: Surface,
    recipe: Recipe,
    threads: int | None = None,
    *,
    dose_g: float | None = None,
    mat_scale: MatScale | None = None,
) -> Measurement:
    if isinstance(surface, HeightMap) and recipe.texture:
        from surfgrade.analysis.texture.bands import Bands

        return measure_bands(surface, Bands(surface, recipe.texture), recipe, threads)
    if recipe.normals is None:
        raise InputError(f"is a mesh, and recipe {recipe.name} is for height maps: use powder")
    if isinstance(surface, Mesh):
        measured = _measure_mesh(surface, recipe, recipe.normals, threads or cores())
    else:
        measured = _measure_heap_map(surface, recipe, recipe.normals, threads or cores())
    return _with_amount(measured, recipe, dose_g, mat_scale)


def _with_amount(
    measured: Measurement, recipe: Recipe, dose_g: float | None, mat_scale: MatScale | None
) -> Measurement:
    """Adds a heap's density, and takes its volume away if the mat's size is not known."""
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


def measure_bands(
    surface: HeightMap, bands: "Bands", recipe: Recipe, threads: int | None = None
) -> Measurement:
    """For a caller that has more use for the map's bands."""
    return Measurement(
        recipe=recipe.name,
        recipe_digest=recipe.digest,
        features=bands.features(threads or cores()),
        valid_fraction=surface.valid_fraction,
        sampling_um=surface.pitch_um,
        side_mm=math.sqrt(surface.heights_um.size * math.prod(surface.known_pitch_um())) / 1e3,
        simulated=surface.simulated,
    )


def measure_fields(
    surface: HeightMap, recipe: Recipe, side_mm: float, threads: int | None = None
) -> list[Measurement]:
    """A field that cannot be measured, such as a hole in a stitch, has a reason and no values."""
    if not (texture := recipe.texture):
        raise InputError(f"recipe {recipe.name} has no [texture] table to measure fields by")

    def measure(field: Field, part: HeightMap) -> Measurement:
        try:
            return structs.replace(measure_surface(part, recipe, 1), field=field)
        except InputError as error:
            return Measurement(
                recipe=recipe.name,
                recipe_digest=recipe.digest,
                features={f"{band}.{name}": None for band in texture.bands for name in UNITS},
                valid_fraction=part.valid_fraction,
                field=field,
                simulated=surface.simulated,
                reason=error.cause,
            )

    with ThreadPoolExecutor(threads or cores()) as pool:
        return list(pool.map(measure, *zip(*cut(surface, side_mm), strict=True)))


def measure_reconstruction(
    made: "Reconstruction",
    recipe: Recipe,
    threads: int | None = None,
    *,
    dose_g: float | None = None,
) -> Measurement:
    """Its height map is measured as a heap, and the photos add what they alone can show."""
    if recipe.normals is None:
        raise InputError(f"holds photos, and recipe {recipe.name} is for height maps: use powder")
    own_edges = structs.replace(recipe.normals, edge_mm=made.surface.known_pitch_um()[0] / 1e3)
    normals = recipe.normals if recipe.normals.edge_mm else own_edges
    measured = _measure_heap_map(made.surface, recipe, normals, threads or cores())
    looks = made.appearance if recipe.heap else {}
    measured = structs.replace(measured, features=measured.features | looks)
    return _with_amount(measured, recipe, dose_g, made.mat_scale)


def _measure_mesh(mesh: Mesh, recipe: Recipe, normals: Normals, threads: int) -> Measurement:
    from surfgrade.analysis.heap.normals import normal_metrics
    from surfgrade.analysis.heap.sampling import typical_edge

    if mesh.unit_mm is None:
        return _measurement(mesh, recipe, normal_metrics(mesh), reason=_NO_SCALE)
    source_mm = typical_edge(mesh) * mesh.unit_mm
    if not normals.edge_mm:
        return _measurement(mesh, recipe, normal_metrics(mesh), source_mm)
    return _resampled(mesh, source_mm, recipe, normals, recipe.heap, threads)


def _measure_heap_map(
    surface: HeightMap, recipe: Recipe, normals: Normals, threads: int
) -> Measurement:
    source_mm = max(surface.known_pitch_um()) / 1e3
    if not (edge_mm := normals.edge_mm):
        raise InputError(f"is a height map, for which recipe {recipe.name} needs normals.edge_mm")
    if not (heap := recipe.heap):
        return _resampled(surface, source_mm, recipe, normals, None, threads)
    heap = structs.replace(heap, pitch_mm=max(heap.pitch_mm, min(source_mm, edge_mm)))
    measured = _resampled(surface, source_mm, recipe, normals, heap, threads)
    resolved_mm = max(edge_mm, _RESOLVED_POINTS * source_mm)
    return structs.replace(measured, sampling_um=(resolved_mm * 1e3,) * 2)


def _resampled(
    surface: Surface,
    source_mm: float,
    recipe: Recipe,
    normals: Normals,
    heap: Heap | None,
    threads: int,
) -> Measurement:
    """At the recipe's edge length, whatever the distance `source_mm` between its own points."""
    from surfgrade.analysis.heap.features import heap_features, normals_alone

    edge_mm, reason = normals.edge_mm, None
    assert edge_mm
    features, valid_fraction = (
        heap_features(surface, source_mm, heap, edge_mm, normals.foot_mm, threads)
        if heap
        else normals_alone(surface, edge_mm, normals.foot_mm)
    )
    if source_mm > 1.001 * edge_mm:
        reason = (
            f"its points lie {source_mm:.2g} mm apart, too coarse for the {edge_mm:g} mm edges "
            f"of recipe {recipe.name}"
        )
    return _measurement(surface, recipe, features, edge_mm, valid_fraction, reason)


def _measurement(
    surface: Surface,
    recipe: Recipe,
    features: Features,
    sampling_mm: float | None = None,
    valid_fraction: float = 1.0,
    reason: str | None = None,
) -> Measurement:
    return Measurement(
        recipe=recipe.name,
        recipe_digest=recipe.digest,
        features=features,
        valid_fraction=valid_fraction,
        sampling_um=(sampling_mm * 1e3,) * 2 if sampling_mm else None,
        simulated=surface.simulated,
        reason=reason,
    )
