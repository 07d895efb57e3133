"""What a `grade` or `regrade` event says about a sample's measurement and verdict."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from surfgrade.protocols.events import FieldGrade, MatScale

if TYPE_CHECKING:
    from surfgrade.analysis.grading.verdict import Verdict
    from surfgrade.analysis.measurement import Measurement


@dataclass(frozen=True, slots=True, kw_only=True)
class Grading:
    """A sample's measurement, and the verdict on it."""

    measurement: "Measurement"
    verdict: "Verdict"
    model: str | None = None  # its digest
    fields: list[FieldGrade] = field(default_factory=list)
    dropped_photos: dict[str, str] = field(default_factory=dict)

    def event_fields(self) -> dict[str, Any]:
        """The same, by the names of the event's fields."""
        measurement = self.measurement
        scale = measurement.mat_scale
        return {
            "grade": self.verdict.grade,
            "confidence": self.verdict.confidence,
            "score": self.verdict.score,
            "passed": self.verdict.passed,
            "reason": self.verdict.reason,
            "reason_code": self.verdict.reason_code,
            "possible_grades": self.verdict.possible_grades,
            "deciding_features": self.verdict.deciding_features,
            "explanation": self.verdict.explanation,
            "model": self.model,
            "features": measurement.features,
            "valid_fraction": measurement.valid_fraction,
            "recipe": measurement.recipe,
            "recipe_digest": measurement.recipe_digest,
            "simulated": measurement.simulated,
            "dose_g": measurement.dose_g,
            "mat_scale": MatScale(scale.source, scale.x, scale.y) if scale else None,
            "fields": self.fields,
            "dropped_photos": self.dropped_photos,
        }


def unmeasured_event_fields(reason: str, *, simulated: bool) -> dict[str, Any]:
    """The fields of a `regrade` event that could not measure. Its empty recipe marks it as such."""
    return {
        "grade": None,
        "confidence": None,
        "reason": f"could not be measured again: {reason}",
        "model": None,
        "features": {},
        "valid_fraction": 0.0,
        "recipe": "",
        "simulated": simulated,
    }
