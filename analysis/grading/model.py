"""A trained model, as the JSON that users keep, and its verdict on a measurement."""

import math
from os import PathLike
from pathlib import Path

import numpy as np
from msgspec import Struct

from surfgrade.analysis.documents import digest, load_json, save_json
from surfgrade.analysis.errors import InputError, blaming
from surfgrade.analysis.grading.classifiers import (
    Classifier,
    DecisionTree,
    Matrix,
    WeightedSum,
)
from surfgrade.analysis.grading.confidence import Calibration, leads_of
from surfgrade.analysis.grading.envelope import Envelope
from surfgrade.analysis.grading.findings import HeldOut, PaperResult, Separation, Validation
from surfgrade.analysis.grading.likeness import Likeness
from surfgrade.analysis.grading.rules import rules
from surfgrade.analysis.grading.scale import Scale
from surfgrade.analysis.measurement import Measurement
from surfgrade.analysis.parameter_names import Features
from surfgrade.analysis.recipes import Recipe
from surfgrade.analysis.surfaces.fields import Field

FORMAT_VERSION = 2
SAMPLING_TOLERANCE = 0.02
_COVERAGE_MARGIN = 0.15
_SIZE_FACTOR = 1.25


class Verdict(Struct, frozen=True):
    file: str
    grade: str | None
    confidence: float | None
    reason: str | None
    features: Features
    simulated: bool
    field: Field | None
    score: float | None = None  # between the grades, or the estimate of a quantity
    passed: bool | None = None  # if the model has limits

    @classmethod
    def on(
        cls,
        sample: Measurement,
        grade: str | None = None,
        confidence: float | None = None,
        reason: str | None = None,
        score: float | None = None,
        passed: bool | None = None,
    ) -> "Verdict":
        measured = sample.features, sample.simulated, sample.field
        return cls(sample.file, grade, confidence, reason, *measured, score, passed)


class Model(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Format 1 lacks the fields with defaults. Its digest, which events cite, must not change."""

    format_version: int
    method: str
    grades: list[str]  # none, if it estimates a quantity
    recipe: Recipe | None  # None if trained on a table of measurements made elsewhere
    sampling_um: tuple[float, float] | None
    sides_mm: tuple[float, float] | None  # the smallest and largest height map in training
    least_valid_fraction: float
    simulated: bool
    training_digest: str
    validation: Validation
    classifier: Classifier | WeightedSum
    envelope: Envelope
    product: str | None = None
    quantity: str | None = None
    stand_ins: dict[str, float] = {}  # for features that were now and then undefined in training
    left_out: dict[str, str] = {}  # features, and why
    likeness: Likeness | None = None
    calibration: Calibration | None = None
    scale: Scale | None = None  # None if the grades have no order
    limits: tuple[float | None, float | None] = (None, None)  # the scores that pass
    held_out: HeldOut | None = None
    separations: list[Separation] = []
    paper_results: list[PaperResult] = []

    @property
    def digest(self) -> str:
        return digest(self)

    def save(self, path: str | PathLike[str]) -> None:
        save_json(Path(path), self)

    def rules(self) -> list[str]:
        """How it decides, in lines for people."""
        return rules(self.classifier, self.grades, self.quantity)

    def judge(self, measurement: Measurement, product: str | None = None) -> Verdict:
        """`product` is the sample's, if that is known."""
        if reason := measurement.reason or self._objection(measurement, product):
            return Verdict.on(measurement, reason=reason)
        known = self.stand_ins | {n: v for n, v in measurement.features.items() if v is not None}
        values = np.array([[known[name] for name in self.classifier.features]], np.float64)
        if not isinstance(self.classifier, Classifier):
            estimate = float(self.classifier.total(values)[0])
            reason = f"the model estimates {self.quantity}, which is its score, and has no grades"
            return Verdict.on(measurement, None, None, reason, estimate, self.passes(estimate))
        label, confidence, score = self._decide(self.classifier, values)
        grade = self.grades[label]
        return Verdict.on(measurement, grade, confidence, None, score, self.passes(score))

    def passes(self, score: float | None) -> bool | None:
        least, most = self.limits
        if score is None or self.limits == (None, None):
            return None
        return (least is None or score >= least) and (most is None or score <= most)

    def _decide(self, classifier: Classifier, values: Matrix) -> tuple[int, float, float | None]:
        labels = classifier.predict(values)
        label = int(labels[0])
        if not self.calibration:  # how often this grade was right in validation, by Laplace's rule
            given = [row[label] for row in self.validation.confusion]
            return label, (given[label] + 1) / (sum(given) + 2), None
        evidence = evidence_for(classifier, values, len(self.grades))
        confidence = float(self.calibration(leads_of(evidence, labels))[0])
        if not self.scale:
            return label, confidence, None
        scores = self.scale.scores(evidence, labels)
        moved = int(self.scale.labels(scores)[0])
        # Past a threshold that the user moved, the training grades speak against the one given.
        return (
            moved,
            confidence if moved == label else min(confidence, 1 - confidence),
            scores.item(),
        )

    def _objection(self, sample: Measurement, product: str | None) -> str | None:
        if self.product and product and self.product.casefold() != product.casefold():
            return f"the model is for product {self.product}, and this sample is {product}"
        if self.simulated and not sample.simulated:
            return "the model was trained on simulated data, and this sample is not simulated"
        if sample.recipe_digest != (self.recipe.digest if self.recipe else None):
            ours = f"recipe {self.recipe.name}" if self.recipe else "a table"
            theirs = f"recipe {sample.recipe}" if sample.recipe_digest else "a table"
            return (
                f"the model's features came from {ours}, and this sample's from another: {theirs}"
            )
        if not same_sampling(sample.sampling_um, self.sampling_um):
            return (
                f"the model was trained at {describe_sampling(self.sampling_um)}, "
                f"and this sample has {describe_sampling(sample.sampling_um)}"
            )
        if self.sides_mm and sample.side_mm:
            least, most = self.sides_mm
            if not least / _SIZE_FACTOR <= sample.side_mm <= most * _SIZE_FACTOR:
                return (
                    f"the model was trained on fields of {most:.3g} mm, and this map spans "
                    f"{sample.side_mm:.3g} mm"
                    + ": cut it with --field-mm"
                    * (sample.side_mm > most)
                )
        if sample.valid_fraction < self.least_valid_fraction - _COVERAGE_MARGIN:
            return (
                f"only {sample.valid_fraction:.0%} of the sample was measured, against at least "
                f"{self.least_valid_fraction:.0%} in training"
            )
        used = self.classifier.features
        undefined = [name for name in used if sample.features.get(name) is None]
        if 2 * len(undefined) >= max(len(used), 1) or set(undefined) - set(self.stand_ins):
            return f"the model needs {', '.join(undefined)}, which this sample leaves undefined"
        unlike = self.envelope.objection(sample.features, used)
        if self.likeness and not unlike:
            unlike = self.likeness.objection(sample.features)
        return unlike and f"unlike the training set: {unlike}"


def evidence_for(classifier: Classifier, values: Matrix, grades: int) -> Matrix:
    """With a column for every grade, also for one that the classifier never gives."""
    evidence = np.full((len(values), grades), -1e6)
    evidence[:, classifier.labels] = classifier.evidence(values)
    return evidence


def same_sampling(a: tuple[float, float] | None, b: tuple[float, float] | None) -> bool:
    if a is None or b is None:
        return a is b
    return all(math.isclose(p, q, rel_tol=SAMPLING_TOLERANCE) for p, q in zip(a, b, strict=True))


def describe_sampling(sampling_um: tuple[float, float] | None) -> str:
    return "a sampling of {:.4g} × {:.4g} µm".format(*sampling_um) if sampling_um else "no sampling"


class _Stamp(Struct):
    format_version: int


def load_model(path: Path) -> Model:
    with blaming(path):
        if (version := load_json(path, _Stamp).format_version) > FORMAT_VERSION:
            raise InputError(f"is a model of format {version}, which needs a newer surfgrade")
        model = load_json(path, Model)
        try:
            _check_parts_fit(model)
        except (ValueError, LookupError, ArithmeticError) as error:
            raise InputError("damaged model: its parts do not fit together") from error
        return model


def _check_parts_fit(model: Model) -> None:
    classifier, envelope, count = model.classifier, model.envelope, len(model.grades)
    ones = np.ones((1, len(classifier.features)))
    if isinstance(classifier, Classifier):
        splits = classifier.leaves() if isinstance(classifier, DecisionTree) else ()
        if (
            not set(classifier.labels) <= set(range(count))
            or any(s.feature not in classifier.features for _, steps in splits for s, _ in steps)
            or np.shape(model.validation.confusion) != (count, count)
            or (model.scale and len(model.scale.numbers) != count)
            or (model.scale and len(model.scale.thresholds) != count - 1)
        ):
            raise ValueError
        model._decide(classifier, ones)
    else:
        classifier.total(ones)
    if model.likeness:
        model.likeness.objection({})
    ranges = 2, count or len(envelope.low), len(envelope.features)
    if set(classifier.features) - set(envelope.features) or (
        np.shape([envelope.low, envelope.high]) != ranges
    ):
        raise ValueError
