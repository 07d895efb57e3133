"""A trained model, as the JSON file that users keep."""

import math
from collections.abc import Mapping
from functools import cached_property
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from surfgrade.analysis import outputs
from surfgrade.analysis.documents import digest, load_json, save_json
from surfgrade.analysis.errors import InputError, naming_file
from surfgrade.analysis.grading import defects, judging
from surfgrade.analysis.grading.classifiers import Matrix, OrderedIndex, WeightedSum, Working
from surfgrade.analysis.grading.confidence import Calibration
from surfgrade.analysis.grading.defects import DefectsSeen
from surfgrade.analysis.grading.doubt import Doubt
from surfgrade.analysis.grading.envelope import Envelope
from surfgrade.analysis.grading.findings import HeldOut, PaperResult, Separation, Validation
from surfgrade.analysis.grading.likeness import Likeness
from surfgrade.analysis.grading.methods import Classifier
from surfgrade.analysis.grading.rigs import Rigs
from surfgrade.analysis.grading.scale import Scale
from surfgrade.analysis.grading.verdict import Verdict
from surfgrade.analysis.grading.wording import describe_range
from surfgrade.analysis.measurement import Measurement
from surfgrade.analysis.recipes import Recipe

__all__ = ["FORMAT_VERSION", "Model", "Verdict", "load_model"]

FORMAT_VERSION = 3
_FIRST_FORMAT_CHECKED_FOR_GUESSING = 3


class Profiles(NamedTuple):
    """What the grades look like in the classifier's features."""

    typical: Matrix  # [grade, feature]: the mean, which is geometric for a positive feature
    widths: Matrix  # of the range of a grade


class Model(Struct, frozen=True, kw_only=True, omit_defaults=True, dict=True):
    """Gives a measured sample a grade or an estimate of a quantity, and says whether it passes.

    Format 1 lacks the fields that have defaults, and format 2 those from `defects_seen` on.
    Events cite a model's digest, so a new field must have a default, which leaves older digests
    unchanged.
    """

    format_version: int
    method: str
    grades: list[str]  # empty if the model estimates a quantity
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
    stand_ins: dict[str, float] = {}  # medians of features that had a few gaps in training
    left_out: dict[str, str] = {}  # features that the model does not use, and why
    likeness: Likeness | None = None
    calibration: Calibration | None = None
    scale: Scale | None = None  # None if the grades have no order
    limits: tuple[float | None, float | None] = (None, None)  # the scores that pass
    held_out: HeldOut | None = None
    separations: list[Separation] = []
    paper_results: list[PaperResult] = []
    defects_seen: list[DefectsSeen] = []  # empty if training did not count defects
    doubt: Doubt | None = None
    order_contradicted: bool = False  # by the measurements; only a given order is then kept
    guessing_accepted: bool = False  # the user wants it used even if it does not beat guessing
    rigs: Rigs | None = None  # if it was trained on photos, by recipe version 2

    @property
    def digest(self) -> str:
        """The SHA-256 of the model's content, by which events name it."""
        return digest(self)

    @property
    def has_limits(self) -> bool:
        """Whether the user has said which scores pass."""
        return self.limits != (None, None)

    @property
    def features_read(self) -> list[str]:
        """All features that can bear on a verdict."""
        return [*self.envelope.features, *defects.FEATURES]

    @property
    def needs_acceptance(self) -> bool:
        """Whether a station refuses it for guessing. Earlier formats may be in service already."""
        is_checked = self.format_version >= _FIRST_FORMAT_CHECKED_FOR_GUESSING
        return is_checked and not self.validation.beats_guessing and not self.guessing_accepted

    @cached_property
    def profiles(self) -> Profiles:
        """For explanations. Without a record of the means, the middle of each range is used."""
        low, high = self.envelope.ranges
        typical = (low + high) / 2
        if self.likeness:
            typical = self.likeness.scaling.undo(np.array(self.likeness.centres))
        places = {name: place for place, name in enumerate(self.envelope.features)}
        columns = [places[name] for name in self.classifier.features]
        widths = np.maximum((high - low).mean(axis=0), 1e-300)
        return Profiles(typical[:, columns], widths[columns])

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model as JSON. A file that is already there is replaced."""
        outputs.MODEL.check(path)
        save_json(Path(path), self)

    def rules(self) -> list[str]:
        """How the model decides, in lines for people."""
        classifier = self.classifier
        if not isinstance(classifier, Classifier):
            return classifier.formula(self.quantity or "")
        lines = classifier.rules(self.grades)
        if not isinstance(classifier, OrderedIndex) or not self.scale:
            return lines
        lines += classifier.effects(self.scale.score_per_unit(classifier.cuts))
        bounds = pairwise([None, *self.scale.thresholds, None])
        for grade, (above, at_most) in zip(self.grades, bounds, strict=True):
            lines.append(f"grade {grade} if {describe_range('score', above, at_most)}")
        return lines

    def working(self, features: Mapping[str, float | None]) -> Working:
        """How the rules apply to a sample that has a grade."""
        if not isinstance(self.classifier, Classifier):
            return Working()
        defined = {name: value for name, value in features.items() if value is not None}
        known = self.stand_ins | defined
        row = [known.get(name, math.nan) for name in self.classifier.features]
        values = np.array([row])
        if not isinstance(self.classifier, OrderedIndex) or not self.scale:
            return self.classifier.working(values, self.grades)
        found = judging.classify(self, self.classifier, values)
        place = len(self.rules()) - len(self.grades) + found.label
        return Working(place, f"score = {found.score:.4g}", self.grades[found.label])

    def judge(self, measurement: Measurement, product: str | None = None) -> Verdict:
        """Give the verdict on a sample. `product` is the sample's product, if that is known."""
        return judging.judge(self, measurement, product)

    def passes(self, score: float | None) -> bool | None:
        """Whether a score is within the limits. None if there is no score or no limit."""
        if score is None or not self.has_limits:
            return None
        least, most = self.limits
        return (least is None or score >= least) and (most is None or score <= most)


class _Version(Struct):
    format_version: int


def load_model(path: Path) -> Model:
    """Read a model of any released format, and check that it can be used."""
    with naming_file(path):
        version = load_json(path, _Version).format_version
        if version > FORMAT_VERSION:
            raise InputError(f"is a model of format {version}, which needs a newer surfgrade")
        model = load_json(path, Model)
        try:
            _check_parts_fit(model)
        except (ValueError, LookupError, ArithmeticError) as error:
            raise InputError("damaged model: its parts do not fit together") from error
        return model


def _check_parts_fit(model: Model) -> None:
    """Compare the sizes of the parts, and try each part once on made-up values."""
    classifier = model.classifier
    envelope = model.envelope
    values = np.ones((1, len(classifier.features)))
    if isinstance(classifier, Classifier):
        _check_grades_fit(model, classifier)
        judging.classify(model, classifier, values)
    else:
        classifier.total(values)
    if model.likeness:
        model.likeness.why_unlike({})
    if not set(classifier.features) <= set(envelope.features):
        raise ValueError("the classifier uses a feature that has no range")
    groups = len(model.grades) or len(envelope.low)
    if np.shape([envelope.low, envelope.high]) != (2, groups, len(envelope.features)):
        raise ValueError("the ranges do not match the grades and the features")
    if {len(envelope.least), len(envelope.most)} not in ({0}, {len(envelope.features)}):
        raise ValueError("the bounds do not match the features")
    if model.profiles.typical.shape != (groups, len(classifier.features)):
        raise ValueError("the means do not match the grades")
    for seen in model.defects_seen:
        if set(seen.most) != set(defects.FEATURES):
            raise ValueError("the record of defects is incomplete")


def _check_grades_fit(model: Model, classifier: Classifier) -> None:
    count = len(model.grades)
    classifier.check()
    if not set(classifier.labels) <= set(range(count)):
        raise ValueError("the classifier gives an unknown grade")
    if np.shape(model.validation.confusion) != (count, count):
        raise ValueError("the confusion chart does not match the grades")
    scale = model.scale
    if scale and (len(scale.numbers) != count or len(scale.thresholds) != count - 1):
        raise ValueError("the scale does not match the grades")
