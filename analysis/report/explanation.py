"""Why a model gave a sample its grade: the rule that was met, and each feature among the grades."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta, Struct

from surfgrade.analysis.grading.summary import Topic, summary
from surfgrade.analysis.grading.wording import unit_of

if TYPE_CHECKING:
    from surfgrade.analysis.grading.model import Model

_TOPICS = (Topic.ACCURACY, Topic.R2, Topic.NOTE, Topic.PRODUCT, Topic.PASSES)


class GradeRange(Struct, frozen=True):
    """The values that one feature has in one grade."""

    grade: str
    low: Annotated[float, Meta(description="Of the training samples, with the model's margin")]
    typical: float
    high: float


class Placing(Struct, frozen=True):
    """A sample's value of one feature, beside the range of each grade."""

    feature: str
    unit: str
    value: float | None
    grades: list[GradeRange]


class Explanation(Struct, frozen=True):
    """What the dashboard shows to explain a grade."""

    method: str
    grades: list[str]
    score_bounds: Annotated[list[float], Meta(description="Around each grade, if they are ordered")]
    facts: Annotated[dict[str, str], Meta(description="Its validation and its limits")]
    rules: list[str]
    rule_met: Annotated[int | None, Meta(description="A place in `rules`, if one alone decided")]
    rule_grade: Annotated[str | None, Meta(description="Of that rule, before a threshold moved")]
    working: Annotated[str | None, Meta(description="The rule's figures for this sample")]
    field: Annotated[str | None, Meta(description="Of a stitch: the one that stands for it")]
    placings: Annotated[list[Placing], Meta(description="Of the features that the model uses")]


def explain(
    model: "Model", features: Mapping[str, float | None], grade: str | None, field: str | None
) -> Explanation:
    """Explain the `grade` that the model gave to a sample, or to one `field` of a stitch."""
    rule_met, working, rule_grade = model.working(features) if grade else (None, None, None)
    placings = [
        Placing(name, unit_of(name), features.get(name), _ranges(model, name))
        for name in model.classifier.features
    ]
    return Explanation(
        method=model.method,
        grades=model.grades,
        score_bounds=_score_bounds(model),
        facts={topic.rstrip(":"): text for topic, text in summary(model) if topic in _TOPICS},
        rules=model.rules(),
        rule_met=rule_met,
        rule_grade=rule_grade,
        working=working,
        field=field,
        placings=placings,
    )


def _score_bounds(model: "Model") -> list[float]:
    if not model.scale:
        return []
    thresholds = model.scale.thresholds
    lowest, highest = model.scale.reach
    return [min(lowest, *thresholds), *thresholds, max(highest, *thresholds)]


def _ranges(model: "Model", feature: str) -> list[GradeRange]:
    envelope = model.envelope
    column = envelope.features.index(feature)
    ranges = []
    for label in range(len(envelope.low)):
        low = envelope.low[label][column]
        high = envelope.high[label][column]
        name = model.grades[label] if model.grades else f"group {label + 1}"
        mean = _mean_in_training(model, feature, label)
        typical = (low + high) / 2 if mean is None else mean
        ranges.append(GradeRange(name, low, typical, high))
    return ranges


def _mean_in_training(model: "Model", feature: str, label: int) -> float | None:
    """The mean of a grade's training samples. It is geometric where the model takes logarithms."""
    likeness = model.likeness
    if not likeness or feature not in likeness.features or label >= len(likeness.centres):
        return None
    column = likeness.features.index(feature)
    scaling = likeness.scaling
    mean = likeness.centres[label][column] * scaling.scale[column] + scaling.mean[column]
    return mean if scaling.floors[column] is None else math.exp(mean)
