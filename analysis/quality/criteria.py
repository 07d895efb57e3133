"""Whether a sample passes: by a product's limits, by its model, or by both.

1. An unsound measurement gets no verdict, whatever its values are.
2. A sample fails if it misses any limit. An undefined feature misses its limit.
3. Limits on the score are the model's own and the product's together. Where there are any, the
   model's other checks apply too, and a sample that the model cannot judge does not pass.
4. Limits on features apply to the whole map of a stitch, and not to each of its fields.
"""

import math
from collections.abc import Sequence
from typing import Any

from msgspec import structs

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.grading.adjusting import with_limits
from surfgrade.analysis.grading.model import Model
from surfgrade.analysis.grading.stitch import stitch_verdict, verdict_of_fields
from surfgrade.analysis.grading.verdict import Verdict
from surfgrade.analysis.measurement import Measurement
from surfgrade.analysis.quality.feature_names import features_of
from surfgrade.analysis.quality.limits import SCORE, Limit, Spec, Violation
from surfgrade.analysis.quality.near_limits import near_limits
from surfgrade.analysis.quality.wording import describe_violation
from surfgrade.analysis.recipes import Recipe

# A ring-shaped part may fill only a third of its map. With still less, the measurement has failed.
_LEAST_MEASURED = 0.25


class SpecVerdict(Verdict, frozen=True):
    """A verdict under a product's limits. `grade`, `score` and `reason` remain the model's.

    `why` says why the sample fails or has no verdict. It is None for a pass, and if there
    are no limits at all. `near_limits` names the limits that lie so near, for the measurement's
    uncertainty, that the pass or fail may be wrong. `caution` says the same to people.
    """

    violations: list[Violation] = []  # noqa: RUF012 (msgspec copies the default)
    why: str | None = None
    near_limits: list[str] = []  # noqa: RUF012
    caution: str | None = None


class Criteria:
    """A product's limits and model, checked against each other. Any thread may use it."""

    def __init__(self, spec: Spec | None = None, model: Model | None = None) -> None:
        self.spec = spec or Spec()
        self.model = _under_spec(model, self.spec)
        """The model with all limits on the score, so its digest may differ from the given one's."""

    @property
    def score_limit(self) -> Limit | None:
        """The scores that both the model and the product allow."""
        return Limit(*self.model.limits) if self.model and self.model.has_limits else None

    @property
    def limits(self) -> dict[str, Limit]:
        """All limits in force, by feature or `score`."""
        score_limit = self.score_limit
        return self.spec.limits | ({SCORE: score_limit} if score_limit else {})

    def check_recipe(self, recipe: Recipe) -> None:
        """Refuse a limit on a feature that this recipe does not give."""
        self.spec.check_features(features_of(recipe), f"recipe {recipe.name}")

    def judge(self, measurement: Measurement, product: str | None = None) -> SpecVerdict:
        """Give the verdict on one sample. `product` is the sample's product, if that is known."""
        return self._judged(measurement, self._by_model(measurement, product))

    def judge_stitch(
        self, whole: Measurement, fields: Sequence[Measurement], product: str | None = None
    ) -> tuple[SpecVerdict, list[Verdict]]:
        """Give the verdict on a stitch, and the model's verdict on each of its fields, if any."""
        of_fields = [self._by_model(field, product) for field in fields]
        verdict = self._by_model(whole, product)
        if self.model:
            verdict = stitch_verdict(verdict, of_fields)
        return self._judged(whole, verdict), of_fields

    def judge_fields(self, fields: Sequence[SpecVerdict]) -> SpecVerdict:
        """Judge a map that was only measured in fields, from what `judge` said of each.

        Every field must meet the limits on features. The model judges by its own rule for fields.
        """
        if self.model:
            verdict = verdict_of_fields([self._without_feature_limits(each) for each in fields])
        else:
            verdict = structs.replace(fields[0], features={}, field=None, reason=None)
        failing = [each for each in fields if _on_features(each.violations)]
        if failing:
            why = _in_fields(failing, fields)
            return _extended(verdict, False, _on_features(failing[0].violations), why)
        result = self._by_score(verdict)
        unsound = [each for each in fields if each.passed is None and each.why]
        if self.spec.features and unsound and result.passed is not False:
            return _extended(verdict, None, [], _in_fields(unsound, fields))
        return result

    def _by_model(self, measurement: Measurement, product: str | None) -> Verdict:
        if self.model:
            return self.model.judge(measurement, product)
        return Verdict.on(measurement, reason=why_unsound(measurement))

    def _judged(self, measurement: Measurement, by_model: Verdict) -> SpecVerdict:
        """Hold the sample against all limits, and say which of them its uncertainty reaches."""
        verdict = self._under_limits(measurement, by_model)
        if not measurement.uncertainty:
            return verdict
        missed = [each.feature for each in verdict.violations]
        if by_model.passed is False and SCORE not in missed:  # such as beyond the model's scale
            return verdict
        near = near_limits(verdict, self.limits, missed)
        return structs.replace(verdict, near_limits=near.names, caution=near.caution)

    def _under_limits(self, measurement: Measurement, verdict: Verdict) -> SpecVerdict:
        result = self._by_score(verdict)
        if not self.spec.features:
            return result
        unsound = why_unsound(measurement)
        if unsound:
            return result if result.passed is False else _extended(verdict, None, [], unsound)
        missed = [
            _violation(name, measurement.features.get(name), self.spec.limits[name])
            for name in self.spec.features
            if not self.spec.limits[name].allows(measurement.features.get(name))
        ]
        if not missed:
            return result
        causes = [describe_violation(each, self.spec.good) for each in missed]
        if result.passed is False and result.why:
            causes.append(result.why)
        return _extended(verdict, False, missed + result.violations, ". Also, ".join(causes))

    def _by_score(self, verdict: Verdict) -> SpecVerdict:
        """The verdict on a sample that meets all limits on features."""
        limit = self.score_limit
        if limit is None:
            return _extended(verdict, True if self.spec.limits else None, [], None)
        if verdict.passed:
            return _extended(verdict, True, [], None)
        if verdict.score is None or limit.allows(verdict.score):
            return _extended(verdict, verdict.passed, [], verdict.reason)
        missed = _violation(SCORE, verdict.score, limit)
        return _extended(verdict, False, [missed], describe_violation(missed, self.spec.good))

    def _without_feature_limits(self, field: SpecVerdict) -> Verdict:
        """A field as the model's rule needs it. The rule is not asked if a feature has failed."""
        return field if self.score_limit else structs.replace(field, passed=None)


def why_unsound(measurement: Measurement) -> str | None:
    """Why a measurement's features must not be held against limits, or None if they may be."""
    return measurement.reason or why_too_sparse(measurement.valid_fraction)


def why_too_sparse(valid_fraction: float) -> str | None:
    """Why so small a measured share is not enough for limits, or None if it is enough."""
    if valid_fraction >= _LEAST_MEASURED:
        return None
    return (
        f"only {valid_fraction:.1%} of the sample was measured, and limits need at least a quarter"
    )


def _under_spec(model: Model | None, spec: Spec) -> Model | None:
    limit = spec.limits.get(SCORE)
    if limit is None:
        return model
    if model is None:
        raise InputError("there is a limit on the score, and only a model gives one: add a model")
    own_min, own_max = model.limits
    least = max((end for end in (own_min, limit.min) if end is not None), default=None)
    most = min((end for end in (own_max, limit.max) if end is not None), default=None)
    try:
        return with_limits(model, least, most)
    except InputError as error:
        raise InputError(f"the limit on the score does not suit the model: {error}") from error


def _violation(feature: str, value: float | None, limit: Limit) -> Violation:
    is_defined = value is not None and math.isfinite(value)
    return Violation(feature, value if is_defined else None, limit.min, limit.max)


def _on_features(violations: Sequence[Violation]) -> list[Violation]:
    return [each for each in violations if each.feature != SCORE]


def _in_fields(some: Sequence[SpecVerdict], fields: Sequence[SpecVerdict]) -> str:
    first = some[0]
    place = f"row {first.field.row}, column {first.field.column}" if first.field else first.file
    return f"in {len(some)} of {len(fields)} fields, such as {place}: {first.why}"


def _extended(
    verdict: Verdict, passed: bool | None, violations: list[Violation], why: str | None
) -> SpecVerdict:
    changes: dict[str, Any] = {"passed": passed, "violations": violations, "why": why}
    return SpecVerdict(**(structs.asdict(verdict) | changes))
