"""Measures a stitch as one sample: each of its fields, and the whole map."""

import math
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import structs

from surfgrade.analysis.errors import InputError, MissingField
from surfgrade.analysis.formats import read_surface
from surfgrade.analysis.measurement import MeasuredField, Measurement
from surfgrade.analysis.pipeline.options import Options, Recipes, Result
from surfgrade.analysis.pipeline.surface_files import measure_and_draw
from surfgrade.analysis.pipeline.surfaces import measure_surface
from surfgrade.analysis.recipes import Recipe
from surfgrade.analysis.sample_input import StitchFields
from surfgrade.analysis.surfaces import HeightMap
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    from surfgrade.analysis import stitching
    from surfgrade.analysis.stitching import tile
else:
    stitching = lazy_module("surfgrade.analysis.stitching")
    tile = lazy_module("surfgrade.analysis.stitching.tile")

_SAME_PLACE = 0.01  # two fields closer than this share of their side are the same field


def measure_stitch(
    sample: StitchFields, files: Sequence[Path], recipe: Recipe, options: Options
) -> Result:
    """Measure each field and the whole map.

    The whole map is the instrument's own stitched file if there is one. Otherwise the fields are
    stitched here.
    """
    maps = {file.name: _read_height_map(file, sample.pitch_um) for file in files}
    fields = _of_commonest_shape(maps)
    others = [height_map for name, height_map in maps.items() if name not in fields]
    positions = _stage_positions(fields)
    found = _count_distinct(list(positions.values()), next(iter(fields.values())))
    if found < sample.fields:
        raise MissingField(found, sample.fields)
    if len(fields) > sample.fields or len(others) > 1:
        raise InputError(
            f"has {len(fields)} fields and {len(others)} other maps, but a stitch has "
            f"{sample.fields} fields and at most one other map: check the line's `fields` setting, "
            "and save each stitch into a folder of its own"
        )
    measurements = _measure_each(fields, recipe, options.threads)
    stitch_fields = [MeasuredField(positions[each.file], each) for each in measurements]
    whole = others[0] if others else _stitch(fields)
    whole = replace(whole, simulated=any(each.simulated for each in maps.values()))
    result = measure_and_draw(whole, Recipes.only(recipe), options)
    return replace(result, stitch_fields=stitch_fields)


def _read_height_map(file: Path, pitch_um: float | None) -> HeightMap:
    try:
        surface = read_surface(file, pitch_um)
    except InputError as error:
        error.cause = f"{file.name}: {error.cause}"
        raise
    if not isinstance(surface, HeightMap):
        raise InputError(f"{file.name}: is a mesh or a profile, not a field")
    return surface


def _of_commonest_shape(maps: dict[str, HeightMap]) -> dict[str, HeightMap]:
    """The fields are the maps of the commonest shape. In a tie, they are the smaller maps."""
    counts = Counter(each.heights_um.shape for each in maps.values())
    shape = min(counts, key=lambda shape: (-counts[shape], shape))
    return {name: each for name, each in maps.items() if each.heights_um.shape == shape}


def _stage_positions(fields: dict[str, HeightMap]) -> dict[str, tuple[float, float]]:
    positions = {name: each.stage_um for name, each in fields.items() if each.stage_um}
    without_position = fields.keys() - positions.keys()
    if without_position:
        raise InputError(
            f"{min(without_position)}: stores no stage position, so it cannot be a field of a "
            "stitch: to grade such files one by one, set the line's `fields` to 1"
        )
    return positions


def _count_distinct(positions: list[tuple[float, float]], field: HeightMap) -> int:
    """Count the fields, so that one that was saved twice does not stand in for a missing one."""
    near_um = _SAME_PLACE * len(field.heights_um) * field.known_pitch_um()[0]
    count = 0
    for number, position in enumerate(positions):
        if all(math.dist(position, earlier) > near_um for earlier in positions[:number]):
            count += 1
    return count


def _measure_each(fields: dict[str, HeightMap], recipe: Recipe, threads: int) -> list[Measurement]:
    side_by_side = min(threads, len(fields))

    def measure(name: str) -> Measurement:
        try:
            measurement = measure_surface(fields[name], recipe, threads // side_by_side)
        except InputError as error:  # such as a field in which no point was measured
            measurement = Measurement(recipe=recipe.name, features={}, reason=error.cause)
        return structs.replace(measurement, file=name)

    with ThreadPoolExecutor(side_by_side) as pool:
        return list(pool.map(measure, fields))


def _stitch(fields: dict[str, HeightMap]) -> HeightMap:
    tiles = [tile.Tile.of(name, field) for name, field in fields.items()]
    return stitching.stitch_tiles(tiles).surface
