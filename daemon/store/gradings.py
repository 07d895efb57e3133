"""What a `grade` or `regrade` event says about a sample's measurement and verdict."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import msgspec

from surfgrade.protocols.events import FieldGrade, MatScale
from surfgrade.protocols.products import Limit, Violation

if TYPE_CHECKING:
    from surfgrade.analysis.measurement import Measurement
    from surfgrade.analysis.quality.criteria import SpecVerdict


@dataclass(frozen=True, slots=True, kw_only=True)
class Grading:
    """A sample's measurement, and the verdict on it."""

    measurement: "Measurement"
    verdict: "SpecVerdict"
    model: str | None = None  # its digest
    product_version: int | None = None
    limits: dict[str, Limit] = field(default_factory=dict)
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
            "why": self.verdict.why,
            "violations": msgspec.convert(
                self.verdict.violations, list[Violation], from_attributes=True
            ),
            "score_range": self.verdict.score_range,
            "near_limits": self.verdict.near_limits,
            "caution": self.verdict.caution,
            "limits": self.limits,
            "product_version": self.product_version,
            "model": self.model,
            "features": measurement.features,
            "valid_fraction": measurement.valid_fraction,
            "recipe": measurement.recipe,
            "recipe_digest": measurement.recipe_digest,
            "simulated": measurement.simulated,
            "sampling_um": measurement.sampling_um,
            "resolution_um": measurement.resolution_um,
            "uncertainty": measurement.uncertainty,
            "side_mm": measurement.side_mm,
            "unsound": measurement.reason,
            "dose_g": measurement.dose_g,
            "mat_scale": MatScale(scale.source, scale.x, scale.y) if scale else None,
            "fields": self.fields,
            "dropped_photos": self.dropped_photos,
        }


def unmeasured_event_fields(reason: str, *, simulated: bool) -> dict[str, Any]:
    """The fields of a `regrade` event that has no result. Its empty recipe marks it as such."""
    return {
        "grade": None,
        "confidence": None,
        "reason": reason,
        "model": None,
        "features": {},
        "valid_fraction": 0.0,
        "recipe": "",
        "simulated": simulated,
    }
