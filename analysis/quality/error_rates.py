"""How often limits on a model's score would pass a bad sample, or fail a good one."""

import numpy as np
from msgspec import Struct

from surfgrade.analysis.grading.classifiers import Labels
from surfgrade.analysis.grading.intervals import accuracy_interval
from surfgrade.analysis.grading.model import Model
from surfgrade.analysis.surfaces import Mask


class Rate(Struct, frozen=True):
    """The share of some validation samples that got the wrong verdict."""

    rate: float
    wrong: int
    samples: int
    interval: tuple[float, float]  # 95%; the fields of one specimen count as fewer samples


class ErrorRates(Struct, frozen=True):
    """A rate is None if the validation had no sample of that kind."""

    false_pass: Rate | None  # of the samples that should fail
    false_fail: Rate | None  # of the samples that should pass

    def describe(self) -> str:
        """Both rates, in a line each."""
        return (
            f"{_describe('False passes', self.false_pass, 'fail')}\n"
            f"{_describe('False fails', self.false_fail, 'pass')}"
        )


def error_rates(model: Model | None) -> ErrorRates | None:
    """The rates among held-out samples, or None if no limit is set on a score.

    A sample should pass if its true grade or value is within the limits. For a product's limits,
    give `Criteria.model`. Limits on features, and the model's other checks, are not counted.
    """
    if model is None or not model.has_limits or not model.held_out:
        return None
    truths = model.held_out.truths
    if model.scale:
        truths = [model.scale.numbers[int(place)] for place in truths]
    should_pass = np.array([model.passes(truth) for truth in truths], bool)
    passes = np.array([model.passes(score) for score in model.held_out.scores], bool)
    specimens = np.array(model.held_out.specimens)
    return ErrorRates(
        false_pass=_rate(passes[~should_pass], specimens[~should_pass]),
        false_fail=_rate(~passes[should_pass], specimens[should_pass]),
    )


def _rate(is_wrong: Mask, specimens: Labels) -> Rate | None:
    if not len(is_wrong):
        return None
    return Rate(
        rate=float(is_wrong.mean()),
        wrong=int(is_wrong.sum()),
        samples=len(is_wrong),
        interval=accuracy_interval(is_wrong, specimens),
    )


def _describe(title: str, rate: Rate | None, right_verdict: str) -> str:
    if rate is None:
        return f"{title}: unknown, since no training sample should {right_verdict}."
    low, high = rate.interval
    return (
        f"{title}: {rate.wrong} of {rate.samples} held-out samples that should {right_verdict} "
        f"({rate.rate:.0%}; 95% interval {low:.0%} to {high:.0%})."
    )
