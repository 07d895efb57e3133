"""Why a model gave a sample its grade: the rule that was met, and each feature among the grades."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta, Struct

from surfgrade.analysis.grading.summary import Topic, summary
from surfgrade.analysis.parameter_names import unit_of

if TYPE_CHECKING:
    from surfgrade.analysis.grading.model import Model

_TOPICS = (Topic.WARNING, Topic.ACCURACY, Topic.R2, Topic.NOTE, Topic.PRODUCT, Topic.PASSES)
_MOST_PLACINGS = 12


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
    placings: Annotated[list[Placing], Meta(description="Of the features that matter most")]


def explain(
    model: "Model",
    features: Mapping[str, float | None],
    grade: str | None,
    field: str | None,
    deciding: Sequence[str] = (),
) -> Explanation:
    """Explain the `grade` that the model gave to a sample, or to one `field` of a stitch."""
    rule_met, working, rule_grade = model.working(features) if grade else (None, None, None)
    shown = _shown_features(model, deciding)
    placings = [
        Placing(name, unit_of(name), features.get(name), _ranges(model, name)) for name in shown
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


def _shown_features(model: "Model", deciding: Sequence[str]) -> list[str]:
    """A blend uses all features, and lists the most relevant first."""
    used = model.classifier.features
    names = dict.fromkeys([*(name for name in deciding if name in used), *used])
    return list(names)[:_MOST_PLACINGS]


def _ranges(model: "Model", feature: str) -> list[GradeRange]:
    envelope = model.envelope
    column = envelope.features.index(feature)
    means = model.profiles.typical[:, model.classifier.features.index(feature)]
    ranges = []
    for label, mean in enumerate(means.tolist()):
        name = model.grades[label] if model.grades else f"group {label + 1}"
        low = envelope.low[label][column]
        high = envelope.high[label][column]
        ranges.append(GradeRange(name, low, mean, high))
    return ranges
