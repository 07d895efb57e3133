"""A stitch as one sample: a worker measures each field and the whole, the station grades them."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec
from msgspec import Struct

from surfgrade.analysis.batch import for_each
from surfgrade.analysis.errors import InputError
from surfgrade.analysis.formats import read_surface
from surfgrade.analysis.grading.model import Verdict
from surfgrade.analysis.measurement import Measurement, measure_surface
from surfgrade.analysis.recipes import Recipe
from surfgrade.analysis.surfaces import HeightMap
from surfgrade.protocols.events import FieldGrade

_SAME_PLACE = 0.01  # of a field's side


class MissingField(InputError):
    code = "missing_field"

    def __init__(self, found: int, expected: int) -> None:
        super().__init__(
            f"the stitch has {found} of its {expected} fields: check that Mx saves every field, "
            "and coating.fields"
        )


class MeasuredField(Struct, frozen=True):
    stage_um: tuple[float, float]  # (y, x)
    measurement: Measurement


def measure_stitch(
    paths: Sequence[Path], expected: int, recipe: Recipe, pitch_um: float | None
) -> tuple[Measurement, list[MeasuredField]]:
    """The whole is the instrument's stitched file, or else the fields stitched by us."""
    maps = {path.name: _height_map(path, pitch_um) for path in paths}
    shapes = Counter(each.heights_um.shape for each in maps.values())
    shape = min(shapes, key=lambda shape: (-shapes[shape], shape))
    fields = {name: each for name, each in maps.items() if each.heights_um.shape == shape}
    others = [each for name, each in maps.items() if name not in fields]
    places = _places(fields)
    if (distinct := _count_distinct(list(places.values()), next(iter(fields.values())))) < expected:
        raise MissingField(distinct, expected)
    if len(fields) > expected or len(others) > 1:
        raise InputError(
            f"has {len(fields)} fields and {len(others)} other maps, where a stitch has {expected} "
            "and at most one: check coating.fields, and save each stitch into a folder of its own"
        )

    def measure(path: Path, threads: int) -> Measurement:
        return measure_surface(fields[path.name], recipe, threads)

    measured = []
    for name, result in zip(fields, for_each(measure, [*map(Path, fields)]), strict=True):
        if isinstance(result, InputError):  # such as a field that is all dropouts
            result = Measurement(recipe=recipe.name, features={}, reason=result.cause)
        measured.append(MeasuredField(places[name], msgspec.structs.replace(result, file=name)))
    whole = others[0] if others else _stitched(fields)
    simulated = any(each.simulated for each in maps.values())
    return measure_surface(replace(whole, simulated=simulated), recipe), measured


def judge_stitch(
    whole: Verdict, fields: Sequence[MeasuredField], judge: Callable[[Measurement], Verdict]
) -> tuple[Verdict, list[FieldGrade]]:
    """A model of whole stitches grades the whole. Otherwise over half the fields must agree."""
    grades, verdicts = [], []
    for field in fields:
        (y_um, x_um), its = field.stage_um, judge(field.measurement)
        verdicts.append(its)
        grades.append(
            FieldGrade(
                its.file,
                x_um / 1e3,
                y_um / 1e3,
                its.grade,
                its.confidence,
                its.reason,
                its.features,
            )
        )
    if whole.grade is not None or not grades:
        return whole, grades
    votes = Counter(each.grade for each in grades).most_common()
    commonest = next(each for each in grades if each.grade == votes[0][0])
    if commonest.grade is None:
        reason = f"{votes[0][1]} of {len(grades)} fields have no grade: {commonest.reason}"
    elif 2 * votes[0][1] <= len(grades):
        tally = ", ".join(f"{count} of {grade or 'no grade'}" for grade, count in votes)
        reason = f"no grade has more than half of the fields: {tally}"
    else:
        agreeing = [each for each in verdicts if each.grade == commonest.grade]
        middle = sorted(agreeing, key=lambda each: each.score or 0)[len(agreeing) // 2]
        outcome = {
            n: getattr(middle, n) for n in ("grade", "confidence", "reason", "score", "passed")
        }
        return msgspec.structs.replace(whole, **outcome), grades
    return msgspec.structs.replace(whole, reason=reason), grades


def _height_map(path: Path, pitch_um: float | None) -> HeightMap:
    try:
        surface = read_surface(path, pitch_um)
    except InputError as error:
        error.cause = f"{path.name}: {error.cause}"
        raise
    if not isinstance(surface, HeightMap):
        raise InputError(f"{path.name}: is a mesh, not a field")
    return surface


def _places(fields: dict[str, HeightMap]) -> dict[str, tuple[float, float]]:
    places = {name: each.stage_um for name, each in fields.items() if each.stage_um}
    if unplaced := fields.keys() - places.keys():
        raise InputError(
            f"{min(unplaced)}: stores no stage position, so it is no field of a stitch: "
            "to grade such files one by one, set coating.fields = 1"
        )
    return places


def _count_distinct(places: list[tuple[float, float]], field: HeightMap) -> int:
    near_um = _SAME_PLACE * len(field.heights_um) * field.known_pitch_um()[0]
    return sum(
        all(math.dist(place, earlier) > near_um for earlier in places[:number])
        for number, place in enumerate(places)
    )


def _stitched(fields: dict[str, HeightMap]) -> HeightMap:
    from surfgrade.analysis.stitching import stitch_tiles
    from surfgrade.analysis.stitching.tile import Tile

    return stitch_tiles([Tile.of(name, field) for name, field in fields.items()]).surface
