"""Carries the uncertainty of a sample's features through a model, to its score and its grade.

How the errors of the features go together is not known. So the model is asked about both extremes:
errors that are independent, combined in the way that moves the answer most, and errors that all
have the same sign, as when a rig reads everything too high.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from msgspec import structs

from surfgrade.analysis.grading.classifiers import Matrix, WeightedSum
from surfgrade.analysis.grading.methods import Classifier, evidence_for
from surfgrade.analysis.grading.verdict import ReasonCode, Verdict
from surfgrade.analysis.grading.wording import listed
from surfgrade.analysis.measurement import Measurement

if TYPE_CHECKING:
    from surfgrade.analysis.grading.model import Model

_TOLERABLE_STEPS = 1 / 3  # of the way from one grade to another
_TOLERABLE_ERRORS = 2.0  # times the RMS error that a model of a quantity had in validation
_MOST_OVER_TRAINING = 1.5  # Validation has already seen the uncertainty of the training samples.


class _Effect(NamedTuple):
    """What a model answers for all values within their uncertainty."""

    score_range: tuple[float, float] | None
    labels: set[int]
    size: float  # 1 is the most that is tolerable; 0 if the grade cannot change
    shares: Matrix  # how much each feature adds to it


def with_uncertainty(
    model: "Model", sample: Measurement, values: Matrix, verdict: Verdict
) -> Verdict:
    """Add the range of the score, or take the grade away if the sample is too uncertain for it.

    `values` is the one row of features on which the verdict was given.
    """
    names = model.classifier.features
    widths = np.array([sample.uncertainty.get(name, 0.0) for name in names])
    if not widths.any():
        return verdict
    effect = _effect(model, values, widths)
    if effect.size > 1 and effect.size > _MOST_OVER_TRAINING * _size_in_training(model, values):
        reason = _why_too_uncertain(model, sample, effect)
        return Verdict.on(sample, reason=reason, reason_code=ReasonCode.TOO_UNCERTAIN)
    possible = {*verdict.possible_grades, *(model.grades[label] for label in effect.labels)}
    return structs.replace(
        verdict,
        score_range=effect.score_range,
        possible_grades=[grade for grade in model.grades if grade in possible],
    )


def _size_in_training(model: "Model", values: Matrix) -> float:
    if not model.rigs:
        return 0.0
    widths = [model.rigs.largest_uncertainty(name) for name in model.classifier.features]
    return _effect(model, values, np.array(widths), must_change=False).size


def _effect(model: "Model", values: Matrix, widths: Matrix, *, must_change: bool = True) -> _Effect:
    """With `must_change`, only the grades that the sample could really get count for the size."""
    classifier = model.classifier
    if not isinstance(classifier, Classifier):
        return _effect_on_estimate(model, classifier, values, widths)
    label = int(classifier.predict(values)[0])
    rivals = [each for each in classifier.labels if each != label]

    def leads(rows: Matrix) -> Matrix:
        evidence = evidence_for(classifier, rows, len(model.grades))
        return np.asarray(evidence[:, [label]] - evidence[:, rivals])

    slopes = _halved_differences(leads(_each_moved(values, widths)))
    rows = _extremes(values, widths, slopes)
    evidence = evidence_for(classifier, rows, len(model.grades))
    labels = classifier.predict(rows)
    score_range = None
    reached = set(labels.tolist())
    if model.scale:
        scores = model.scale.scores(evidence, labels)
        score_range = (float(scores.min()), float(scores.max()))
        lowest, highest = model.scale.labels(np.array(score_range)).tolist()
        reached = set(range(lowest, highest + 1))

    # A step is the change of the lead between typical samples of the two grades.
    typical_leads = leads(model.profiles.typical)
    steps = np.abs(typical_leads[label] - typical_leads[rivals, np.arange(len(rivals))])
    of_rows = evidence[:, [label]] - evidence[:, rivals]
    sizes = np.ptp(of_rows, axis=0) / 2 / np.maximum(steps, 1e-300) / _TOLERABLE_STEPS
    if must_change:
        sizes[~np.isin(rivals, list(reached))] = 0
    if not rivals or (must_change and len(reached) == 1):
        return _Effect(score_range, reached, 0.0, widths)
    return _Effect(score_range, reached, float(sizes.max()), np.abs(slopes[:, sizes.argmax()]))


def _effect_on_estimate(
    model: "Model", classifier: WeightedSum, values: Matrix, widths: Matrix
) -> _Effect:
    slopes = _halved_differences(classifier.total(_each_moved(values, widths))[:, None])
    estimates = classifier.total(_extremes(values, widths, slopes))
    tolerable = _TOLERABLE_ERRORS * (model.validation.rmse or 1e-300)
    return _Effect(
        score_range=(float(estimates.min()), float(estimates.max())),
        labels=set(),
        size=float(np.ptp(estimates)) / 2 / tolerable,
        shares=np.abs(slopes[:, 0]),
    )


def _each_moved(values: Matrix, widths: Matrix) -> Matrix:
    """A row for each feature at the top of its range, and then one for each at the bottom."""
    return np.vstack([values + np.diag(widths), values - np.diag(widths)])


def _halved_differences(answers: Matrix) -> Matrix:
    """[feature, answer]: how far each answer moves for one uncertainty, from `_each_moved`."""
    at_top, at_bottom = np.split(answers, 2)
    return np.asarray((at_top - at_bottom) / 2)


def _extremes(values: Matrix, widths: Matrix, slopes: Matrix) -> Matrix:
    """The sample itself, and the rows within its uncertainty that move each answer most."""
    independent = slopes / np.maximum(np.linalg.norm(slopes, axis=0), 1e-300)
    moves = np.vstack([independent.T * widths, widths])
    return np.vstack([values, values + moves, values - moves])


def _why_too_uncertain(model: "Model", sample: Measurement, effect: _Effect) -> str:
    if model.grades:
        grades = [model.grades[label] for label in sorted(effect.labels)]
        doubt = f"the grade could be {listed(grades, 'or')}"
    else:
        assert effect.score_range
        low, high = effect.score_range
        doubt = f"{model.quantity} could be anything from {low:.3g} to {high:.3g}"
    name = model.classifier.features[int(effect.shares.argmax())]
    cause = f"{name} is uncertain by ±{sample.uncertainty.get(name, 0.0):.2g}"
    if model.rigs:
        cause += f", against at most ±{model.rigs.largest_uncertainty(name):.2g} in training"
    return (
        f"the measurement is too uncertain, so {doubt}. {cause}: "
        "check the focus, the lens and the lamps, and photograph the sample again"
    )
