"""How a model arrives at its verdict on a sample.

1. A sample that was badly measured, or not as the training samples were, is not judged.
2. A sample whose texture is like the training set gets a grade and a score.
3. A sample beyond the failing end of the scale fails, without a grade.
4. A sample from photos gets no grade if its uncertainty would matter for that grade.
5. A sample with more or larger defects than in training does not pass, whatever its texture.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from msgspec import structs

from surfgrade.analysis.grading import defects
from surfgrade.analysis.grading.classifiers import Matrix
from surfgrade.analysis.grading.comparability import why_not_comparable
from surfgrade.analysis.grading.confidence import leads_of
from surfgrade.analysis.grading.deciding import Answer, reasons_for_estimate, reasons_for_grade
from surfgrade.analysis.grading.extrapolation import score_beyond_ends
from surfgrade.analysis.grading.methods import Classifier, for_all_grades
from surfgrade.analysis.grading.propagation import with_uncertainty
from surfgrade.analysis.grading.rigs import allowing_for_rig
from surfgrade.analysis.grading.verdict import ReasonCode, Verdict
from surfgrade.analysis.heap.amount import VOLUME, amount_of
from surfgrade.analysis.measurement import Measurement
from surfgrade.analysis.parameter_names import Features
from surfgrade.analysis.surfaces import Mask

if TYPE_CHECKING:
    from surfgrade.analysis.grading.model import Model

# These models learnt a heap's volume and density from a mat's nominal size and an assumed mass.
_LAST_FORMAT_WITH_NOMINAL_AMOUNTS = 2


class Classification(NamedTuple):
    """A classifier's answer for one sample."""

    label: int  # a place in the model's list of grades
    confidence: float
    score: float | None
    evidence: Matrix | None = None  # for each grade; format 1 has none
    label_before_moving: int | None = None  # if a moved threshold has changed the grade


def judge(model: "Model", sample: Measurement, product: str | None) -> Verdict:
    """Give the model's verdict on a sample of this product."""
    reason = sample.reason or why_not_comparable(model, sample, product)
    if reason:
        return Verdict.on(sample, reason=reason)
    features = sample.features
    if model.format_version <= _LAST_FORMAT_WITH_NOMINAL_AMOUNTS:
        features = features | _nominal_amounts(model, sample)
    verdict = _judge_texture(model, sample, features)
    if verdict.reason_code != ReasonCode.TOO_UNCERTAIN:
        verdict = _check_failing_ends(model, sample, features, verdict)
    return _check_defects(model, sample, verdict)


def _nominal_amounts(model: "Model", sample: Measurement) -> Features:
    """A row of a table has no nominal values, but its volume gives the density that 0.2.0 gave."""
    volume_ml = sample.features.get(VOLUME)
    if sample.nominal or not volume_ml or not model.recipe:
        return sample.nominal
    return amount_of(volume_ml, model.recipe, dose_g=None, mat_scale=None).nominal


def classify(model: "Model", classifier: Classifier, values: Matrix) -> Classification:
    """Classify one row of values, without asking whether it is like the training set."""
    if not model.calibration:
        # Format 1: how often this grade was right in validation, by Laplace's rule.
        label = int(classifier.predict(values)[0])
        given = [row[label] for row in model.validation.confusion]
        return Classification(label, (given[label] + 1) / (sum(given) + 2), score=None)
    labels, own_evidence = classifier.labels_and_evidence(values)
    label = int(labels[0])
    evidence = for_all_grades(own_evidence, classifier, len(model.grades))
    confidence = float(model.calibration(leads_of(evidence, labels))[0])
    if not model.scale:
        return Classification(label, confidence, score=None, evidence=evidence[0])
    scores = model.scale.scores(evidence, labels)
    label_by_score = int(model.scale.labels(scores)[0])
    if label_by_score == label:
        return Classification(label, confidence, scores.item(), evidence[0])
    # The user has moved a threshold, and the training grades speak against the grade given.
    confidence = min(confidence, 1 - confidence)
    return Classification(label_by_score, confidence, scores.item(), evidence[0], label)


def _judge_texture(model: "Model", sample: Measurement, features: Features) -> Verdict:
    used = model.classifier.features
    undefined = [name for name in used if features.get(name) is None]
    if not _can_do_without(model, undefined, features):
        reason = f"the model needs {', '.join(undefined)}, which this sample leaves undefined"
        return Verdict.on(sample, reason=reason)

    unlike = _why_unlike(model, features)
    if unlike and not _why_unlike(model, allowing_for_rig(model, sample, features)):
        unlike = None
    if unlike:
        reason = f"unlike the training set: {unlike}"
        return Verdict.on(sample, reason=reason, reason_code=ReasonCode.UNLIKE_TRAINING)

    filled = features | {name: model.stand_ins.get(name) for name in undefined}
    values = np.array([[filled[name] for name in used]], np.float64)
    measured = np.array([features.get(name) for name in used], np.float64)
    if isinstance(model.classifier, Classifier):
        verdict = _graded(model, model.classifier, sample, values, is_measured=~np.isnan(measured))
        return with_uncertainty(model, sample, values, verdict)
    estimate = float(model.classifier.total(values)[0])
    verdict = Verdict.on(
        sample,
        reason=f"the model estimates {model.quantity}, which is its score, and has no grades",
        reason_code=ReasonCode.QUANTITY,
        score=estimate,
        passed=model.passes(estimate),
    )
    reasons = reasons_for_estimate(model.classifier, measured)
    verdict = structs.replace(
        verdict, deciding_features=reasons.features, explanation=reasons.sentence
    )
    return with_uncertainty(model, sample, values, verdict)


def _why_unlike(model: "Model", features: Features) -> str | None:
    unlike = model.envelope.why_unlike(features, model.classifier.features)
    if model.likeness and not unlike:
        return model.likeness.why_unlike(features)
    return unlike


def _can_do_without(model: "Model", undefined: list[str], features: Features) -> bool:
    """A feature that had gaps in training may have one. A blend can spare a few others."""
    classifier = model.classifier
    if 2 * len(undefined) >= max(len(classifier.features), 1):
        return False
    unforeseen = [name for name in undefined if name not in model.stand_ins]
    if not unforeseen:
        return True
    were_measured = all(name in features for name in unforeseen)
    if not were_measured or not isinstance(classifier, Classifier):
        return False
    return classifier.can_do_without(unforeseen)


def _graded(
    model: "Model", classifier: Classifier, sample: Measurement, values: Matrix, is_measured: Mask
) -> Verdict:
    found = classify(model, classifier, values)
    grade = model.grades[found.label]
    verdict = Verdict.on(
        sample, grade, found.confidence, score=found.score, passed=model.passes(found.score)
    )
    if found.evidence is None:
        return verdict

    was_moved = found.label_before_moving is not None
    label = found.label if found.label_before_moving is None else found.label_before_moving
    answer = Answer(values[0], is_measured, found.evidence, label)
    reasons = reasons_for_grade(model, classifier, answer)
    sentence = reasons.sentence
    if was_moved:
        sentence = f"A moved threshold gives grade {grade}. Without it: {sentence}"
    possible = set()
    if model.doubt:
        possible = {found.label, label, *model.doubt.possible(found.evidence)}
    return structs.replace(
        verdict,
        possible_grades=[model.grades[each] for each in sorted(possible)],
        deciding_features=reasons.features,
        explanation=sentence,
    )


def _check_failing_ends(
    model: "Model", sample: Measurement, features: Features, verdict: Verdict
) -> Verdict:
    if not model.has_limits or verdict.passed is False:
        return verdict
    scores = _scores_of_groups(model)
    if len(scores) < 2:
        return verdict
    score = score_beyond_ends(model.envelope, scores, features)
    if score is None:
        return verdict

    # A classifier that passes the sample is overruled only if the sample is clearly beyond.
    steps = (scores[1] - scores[0], scores[-1] - scores[-2]) if verdict.passed else (0.0, 0.0)
    least, most = model.limits
    if least is not None and score < min(least, scores[0] - steps[0] / 2):
        end = f"grade {model.grades[0]}" if model.grades else f"the lowest {model.quantity}"
    elif most is not None and score > max(most, scores[-1] + steps[1] / 2):
        end = f"grade {model.grades[-1]}" if model.grades else f"the highest {model.quantity}"
    else:
        return verdict
    reason = f"the sample lies beyond {end}, at the failing end of the model's scale"
    if verdict.passed is None:
        reason += f" ({verdict.reason})"
    return Verdict.on(sample, reason=reason, reason_code=ReasonCode.BEYOND_SCALE, passed=False)


def _scores_of_groups(model: "Model") -> list[float]:
    """The typical score of each grade. For a quantity, the middle of each third of its values."""
    if model.scale:
        return model.scale.numbers
    if not model.quantity or not model.held_out:
        return []
    values = np.sort(model.held_out.truths)
    thirds = np.arange(len(values)) * 3 // len(values)
    groups = [values[thirds == third] for third in range(3)]
    return [float(group[0] + group[-1]) / 2 for group in groups]


def _check_defects(model: "Model", sample: Measurement, verdict: Verdict) -> Verdict:
    if not model.defects_seen or not defects.has_defect_counts(sample):
        return _without_comparing_defects(model, sample, verdict)
    reason = defects.excess_defects(sample, model.defects_seen, "the training samples")
    if not reason and verdict.passed:
        seen = _defects_of_passing_samples(model)
        reason = defects.excess_defects(sample, seen, "the training samples that pass")
    if not reason:
        return verdict
    return Verdict.on(
        sample,
        reason=f"defects: {reason}",
        reason_code=ReasonCode.DEFECTS,
        passed=False if model.has_limits else None,
    )


def _defects_of_passing_samples(model: "Model") -> list[defects.DefectsSeen]:
    """If the limits lie between two grades, the grade that is nearest to them is used."""
    passing = [seen for seen in model.defects_seen if model.passes(seen.score)]
    if passing:
        return passing
    limit = next(limit for limit in model.limits if limit is not None)
    return [min(model.defects_seen, key=lambda seen: abs((seen.score or 0) - limit))]


def _without_comparing_defects(model: "Model", sample: Measurement, verdict: Verdict) -> Verdict:
    """The model or the sample lacks defect counts. The grade is kept, but a pass may not be."""
    if not verdict.passed:
        return verdict
    found = defects.describe_defects(sample)
    if model.defects_seen:
        reason = "the sample has no defect counts, so it cannot pass: measure it again"
    elif found:
        reason = (
            f"the sample has {found}. The model has no record of the defects in its training "
            "samples, so it cannot say whether this passes: train the model again"
        )
    else:
        return verdict
    return structs.replace(
        verdict, passed=None, reason=reason, reason_code=ReasonCode.DEFECTS_NOT_JUDGED
    )
