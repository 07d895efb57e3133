"""A surface and a recipe in, features out."""

import math
import os
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from msgspec import Struct, structs

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.fields import Field, cut
from surfgrade.analysis.parameter_names import UNITS, Features
from surfgrade.analysis.recipes import Normals, Recipe
from surfgrade.analysis.surfaces import HeightMap, Surface

if TYPE_CHECKING:
    from surfgrade.analysis.reconstruction import Reconstruction

_RESOLVED_POINTS = 5
"""A reconstruction smooths over about so many points. Small photos so count as another sampling."""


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


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def measure_surface(surface: Surface, recipe: Recipe, threads: int | None = None) -> Measurement:
    if isinstance(surface, HeightMap) and recipe.texture:
        from surfgrade.analysis.texture.bands import Bands

        return Measurement(
            recipe=recipe.name,
            recipe_digest=recipe.digest,
            features=Bands(surface, recipe.texture).features(threads or cores()),
            valid_fraction=surface.valid_fraction,
            sampling_um=surface.pitch_um,
            side_mm=math.sqrt(surface.heights_um.size * math.prod(surface.known_pitch_um())) / 1e3,
            simulated=surface.simulated,
        )
    if recipe.normals is None:
        raise InputError(f"is a mesh, and recipe {recipe.name} is for height maps: use powder")
    return _measure_heap(surface, recipe, recipe.normals, threads or cores())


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
    made: "Reconstruction", recipe: Recipe, threads: int | None = None
) -> Measurement:
    """Its height map is measured as a heap, and the photos add what they alone can show."""
    if recipe.normals is None:
        raise InputError(f"holds photos, and recipe {recipe.name} is for height maps: use powder")
    own_edges = structs.replace(recipe.normals, edge_mm=made.surface.known_pitch_um()[0] / 1e3)
    normals = recipe.normals if recipe.normals.edge_mm else own_edges
    measured = _measure_heap(made.surface, recipe, normals, threads or cores())
    looks = made.appearance if recipe.heap else {}
    return structs.replace(measured, features=measured.features | looks)


def _measure_heap(surface: Surface, recipe: Recipe, normals: Normals, threads: int) -> Measurement:
    from surfgrade.analysis.heap.sampling import typical_edge
    from surfgrade.analysis.normals import normal_metrics

    reason, edge_mm, valid_fraction = None, normals.edge_mm, 1.0
    if isinstance(surface, HeightMap):
        source_mm = max(surface.known_pitch_um()) / 1e3
    elif surface.unit_mm is None:
        edge_mm, source_mm = None, 0.0
        reason = (
            "the mesh has no scale, so its normal metrics depend on its triangle size: "
            "give its unit with --unit (at a station: unit under [inbox])"
        )
    else:
        source_mm = typical_edge(surface) * surface.unit_mm
    sampling_mm = edge_mm or source_mm
    if edge_mm:
        from surfgrade.analysis.heap.features import heap_features, normals_alone

        if (heap := recipe.heap) and isinstance(surface, HeightMap):
            sampling_mm = max(edge_mm, _RESOLVED_POINTS * source_mm)
            heap = structs.replace(heap, pitch_mm=max(heap.pitch_mm, min(source_mm, edge_mm)))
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
    elif isinstance(surface, HeightMap):
        raise InputError(f"is a height map, for which recipe {recipe.name} needs normals.edge_mm")
    else:
        features = normal_metrics(surface)
    return Measurement(
        recipe=recipe.name,
        recipe_digest=recipe.digest,
        features=features,
        valid_fraction=valid_fraction,
        sampling_um=(sampling_mm * 1e3,) * 2 if sampling_mm else None,
        simulated=surface.simulated,
        reason=reason,
    )
