"""A trained model, as the JSON that users keep, and its verdict on a measurement."""

import math
from os import PathLike
from pathlib import Path
from typing import Literal

import numpy as np
from msgspec import Struct

from surfgrade.analysis.documents import digest, load_json, save_json
from surfgrade.analysis.errors import InputError, blaming
from surfgrade.analysis.fields import Field
from surfgrade.analysis.grading.classifiers import Classifier, DecisionTree, Leaf, Split
from surfgrade.analysis.grading.envelope import Envelope
from surfgrade.analysis.measurement import Measurement
from surfgrade.analysis.parameter_names import Features
from surfgrade.analysis.recipes import Recipe

FORMAT_VERSION = 1
SAMPLING_TOLERANCE = 0.02
_COVERAGE_MARGIN = 0.15
_SIZE_FACTOR = 1.25

Method = Literal["squid", "svm"]


class Validation(Struct, frozen=True):
    accuracy: float  # cross-validated, with selection and scaling inside each fold
    confusion: list[list[int]]  # [true grade][grade given]
    folds: int
    samples: int
    specimens: int
    caveat: str | None = None


class Verdict(Struct, frozen=True):
    file: str
    grade: str | None
    confidence: float | None
    reason: str | None
    features: Features
    simulated: bool
    field: Field | None

    @classmethod
    def on(
        cls,
        sample: Measurement,
        grade: str | None = None,
        confidence: float | None = None,
        reason: str | None = None,
    ) -> "Verdict":
        return cls(
            sample.file, grade, confidence, reason, sample.features, sample.simulated, sample.field
        )


class Model(Struct, frozen=True, kw_only=True):
    format_version: int = FORMAT_VERSION
    method: Method
    grades: list[str]
    recipe: Recipe | None  # None if trained on a table of measurements made elsewhere
    sampling_um: tuple[float, float] | None
    sides_mm: tuple[float, float] | None  # the smallest and largest height map in training
    least_valid_fraction: float
    simulated: bool
    training_digest: str
    validation: Validation
    classifier: Classifier
    envelope: Envelope

    @property
    def digest(self) -> str:
        return digest(self)

    def save(self, path: str | PathLike[str]) -> None:
        save_json(Path(path), self)

    def judge(self, measurement: Measurement) -> Verdict:
        if reason := measurement.reason or self._objection(measurement):
            return Verdict.on(measurement, reason=reason)
        values = [measurement.features[name] for name in self.classifier.features]
        label = int(self.classifier.predict(np.array([values], np.float64))[0])
        # How often this grade was right when given in validation, by Laplace's rule.
        given = [row[label] for row in self.validation.confusion]
        return Verdict.on(measurement, self.grades[label], (given[label] + 1) / (sum(given) + 2))

    def _objection(self, sample: Measurement) -> str | None:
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
        if undefined := [name for name in used if sample.features.get(name) is None]:
            return f"the model needs {', '.join(undefined)}, which this sample leaves undefined"
        unlike = self.envelope.objection(sample.features, used)
        return unlike and f"unlike the training set: {unlike}"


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
        if (version := load_json(path, _Stamp).format_version) != FORMAT_VERSION:
            raise InputError(f"is a model of format {version}, which needs a newer surfgrade")
        model = load_json(path, Model)
        try:
            _check_parts_fit(model)
        except (ValueError, LookupError) as error:
            raise InputError("damaged model: its parts do not fit together") from error
        return model


def _check_parts_fit(model: Model) -> None:
    classifier, envelope, count = model.classifier, model.envelope, len(model.grades)
    classifier.predict(np.zeros((1, len(classifier.features))))
    if isinstance(classifier, DecisionTree):
        labels = _leaves(classifier.root, classifier.features)
    else:
        labels = classifier.labels
    if (
        not set(labels) <= set(range(count))
        or not set(classifier.features) <= set(envelope.features)
        or np.shape([envelope.low, envelope.high]) != (2, count, len(envelope.features))
        or np.shape(model.validation.confusion) != (count, count)
    ):
        raise ValueError


def _leaves(node: Split | Leaf, features: list[str]) -> list[int]:
    if isinstance(node, Leaf):
        return [node.label]
    if node.feature not in features:
        raise ValueError
    return _leaves(node.at_most, features) + _leaves(node.above, features)
