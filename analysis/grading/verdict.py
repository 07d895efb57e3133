"""What a model says about one sample."""

from enum import StrEnum

from msgspec import Struct

from surfgrade.analysis.measurement import Measurement
from surfgrade.analysis.parameter_names import Features
from surfgrade.analysis.surfaces.fields import Field


class ReasonCode(StrEnum):
    """The kind of a verdict's `reason`, for programs. The reason itself is for people."""

    NOT_JUDGED = "not_judged"  # badly measured, or not measured as the training samples were
    UNLIKE_TRAINING = "unlike_training"
    BEYOND_SCALE = "beyond_scale"  # beyond the end of the scale that fails
    DEFECTS = "defects"  # more or larger ones than in training
    DEFECTS_NOT_JUDGED = "defects_not_judged"
    FIELDS_DISAGREE = "fields_disagree"
    TOO_UNCERTAIN = "too_uncertain"  # so that the grade could be another
    QUANTITY = "quantity"  # the model gives a score and has no grades


class Verdict(Struct, frozen=True):
    """The grade, score and pass or fail of one sample, with the features that they rest on.

    Only `passed is True` is a pass. `passed` is False for a sample that fails, whether or not it
    has a grade. It is None if the model has no limits, or if the sample could not be judged.
    """

    file: str
    grade: str | None
    confidence: float | None
    reason: str | None
    features: Features
    simulated: bool
    field: Field | None
    score: float | None = None  # between the grades, or the estimate of a quantity
    passed: bool | None = None
    reason_code: ReasonCode | None = None
    possible_grades: list[str] = []  # with `grade`; 19 times in 20, the true one is among them
    deciding_features: list[str] = []  # the strongest first; their values are in `features`
    explanation: str | None = None  # a sentence with those values
    resolution_um: float | None = None  # these two are the measurement's
    uncertainty: dict[str, float] = {}
    score_range: tuple[float, float] | None = None  # the scores that this uncertainty allows

    @classmethod
    def on(
        cls,
        sample: Measurement,
        grade: str | None = None,
        confidence: float | None = None,
        reason: str | None = None,
        *,
        score: float | None = None,
        passed: bool | None = None,
        reason_code: ReasonCode | None = None,
    ) -> "Verdict":
        """Make a verdict on a measured sample. A reason without any result is `NOT_JUDGED`."""
        if reason and not reason_code and (grade, score, passed) == (None, None, None):
            reason_code = ReasonCode.NOT_JUDGED
        return cls(
            file=sample.file,
            grade=grade,
            confidence=confidence,
            reason=reason,
            features=sample.features,
            simulated=sample.simulated,
            field=sample.field,
            score=score,
            passed=passed,
            reason_code=reason_code,
            resolution_um=sample.resolution_um,
            uncertainty=sample.uncertainty,
        )
