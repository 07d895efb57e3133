"""The pits and bumps that were seen in training, and whether a sample has more or larger ones.

Defects are rare and local, so they say nothing about the grade of a texture. They are never
inputs of a classifier. They are compared with the training samples instead.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from surfgrade.analysis.measurement import Measurement

PREFIX = "defects."

# The largest of a few defects is often exceeded a little by the next one of the same kind.
_SIZE_MARGIN = 1.5
# A count of n scatters by the root of n from one sample to the next (Poisson).
_COUNT_MARGIN_SD = 2.0
# The deepest valley of a clean surface is now and then reported as a very shallow pit.
_LEAST_HEIGHT_UM = 0.1


class _Kind(NamedTuple):
    name: str
    number: str  # the names of its features
    height: str
    diameter: str
    height_word: str


_KINDS = (
    _Kind(
        name="pit",
        number="defects.pit_count",
        height="defects.pit_depth_max_um",
        diameter="defects.pit_diameter_max_um",
        height_word="deep",
    ),
    _Kind(
        name="bump",
        number="defects.bump_count",
        height="defects.bump_height_max_um",
        diameter="defects.bump_diameter_max_um",
        height_word="high",
    ),
)
FEATURES = [name for kind in _KINDS for name in (kind.number, kind.height, kind.diameter)]


class DefectsSeen(Struct, frozen=True):
    """The most defects in any training sample of one grade, or of one value of a quantity."""

    score: float | None  # of that grade, or the value; None if the grades have no order
    most: dict[str, float]  # by feature
    most_per_mm2: dict[str, float]  # of the counts; empty if the areas were not known


def has_defect_counts(sample: Measurement) -> bool:
    """Whether the sample was searched for defects, even if none was found."""
    return all(sample.features.get(kind.number) is not None for kind in _KINDS)


def record_defects(samples: Sequence[Measurement], score: float | None) -> DefectsSeen:
    """Record the most defects in these samples, which must all have defect counts."""
    most = {name: max(_value(sample, name) for sample in samples) for name in FEATURES}
    most_per_mm2: dict[str, float] = {}
    for sample in samples:
        area_mm2 = _area_mm2(sample)
        if area_mm2 is None:
            continue
        for kind in _KINDS:
            per_mm2 = _value(sample, kind.number) / area_mm2
            most_per_mm2[kind.number] = max(per_mm2, most_per_mm2.get(kind.number, 0.0))
    return DefectsSeen(score, most, most_per_mm2)


def describe_defects(sample: Measurement) -> str | None:
    """Say which defects a sample has, as "3 pits, up to ...". None if it has none."""
    found = [_describe(sample, kind) for kind in _KINDS if _value(sample, kind.number)]
    return "; and ".join(found) or None


def excess_defects(sample: Measurement, seen: Sequence[DefectsSeen], where: str) -> str | None:
    """Say how the sample's defects exceed those `seen`, or return None if they do not.

    `where` names the samples that were seen, such as "the training samples".
    """
    for kind in _KINDS:
        count = _value(sample, kind.number)
        if not count:
            continue
        found = f"the sample has {_describe(sample, kind)}"
        expected = _most_on_the_same_area(sample, seen, kind)
        if not expected:
            return f"{found}, and {where} had none"
        allowed = max(1, math.floor(expected + _COUNT_MARGIN_SD * math.sqrt(expected)))
        if count > allowed:
            return (
                f"{found}, and {where} had at most {expected:.3g} on the same area, "
                f"so {allowed} are allowed"
            )
        for feature, word in ((kind.height, kind.height_word), (kind.diameter, "wide")):
            largest_um = max(each.most[feature] for each in seen)
            if largest_um and _value(sample, feature) > _SIZE_MARGIN * largest_um:
                return (
                    f"{found}, and those of {where} were at most {largest_um:.4g} µm {word}, "
                    f"so {_SIZE_MARGIN * largest_um:.4g} µm is allowed"
                )
    return None


def _most_on_the_same_area(sample: Measurement, seen: Sequence[DefectsSeen], kind: _Kind) -> float:
    """A table may not state the areas. They are then taken to be equal."""
    area_mm2 = _area_mm2(sample)
    if area_mm2 and all(each.most_per_mm2 for each in seen):
        return area_mm2 * max(each.most_per_mm2[kind.number] for each in seen)
    return max(each.most[kind.number] for each in seen)


def _describe(sample: Measurement, kind: _Kind) -> str:
    count = _value(sample, kind.number)
    text = f"{count:g} {kind.name}" if count == 1 else f"{count:g} {kind.name}s"
    height_um = _value(sample, kind.height)
    diameter_um = _value(sample, kind.diameter)
    if height_um:
        text += f", up to {height_um:.3g} µm {kind.height_word} and {diameter_um:.4g} µm wide"
    return text


def _value(sample: Measurement, feature: str) -> float:
    """A feature of the defects. It is 0 if all of its kind are too low to tell from the texture."""
    kind = next(kind for kind in _KINDS if feature in (kind.number, kind.height, kind.diameter))
    height_um = sample.features.get(kind.height)
    least_um = max(_LEAST_HEIGHT_UM, sample.features.get("P.Sq") or 0.0)
    if height_um is not None and abs(height_um) < least_um:
        return 0.0
    return abs(sample.features.get(feature) or 0.0)


def _area_mm2(sample: Measurement) -> float | None:
    if not sample.side_mm or not sample.valid_fraction:
        return None
    return sample.side_mm**2 * sample.valid_fraction
