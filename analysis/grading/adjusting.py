"""What a user may change in a trained model: thresholds between grades, and limits for passing."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from msgspec import structs

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.grading.findings import confusion_of
from surfgrade.analysis.grading.intervals import accuracy_interval
from surfgrade.analysis.grading.model import Model


def with_thresholds(model: Model, thresholds: Sequence[float]) -> Model:
    """A copy with other thresholds. Its validation is counted again from the held-out scores."""
    if not model.scale or not model.held_out:
        raise _no_score(model)
    rising = all(low < high for low, high in pairwise([-math.inf, *thresholds, math.inf]))
    if not rising or len(thresholds) != len(model.scale.thresholds):
        now = ",".join(f"{threshold:g}" for threshold in model.scale.thresholds)
        raise InputError(f"needs a rising threshold between each two grades; they are now {now}")
    scale = structs.replace(model.scale, thresholds=[float(each) for each in thresholds])
    truths = np.array(model.held_out.truths, np.intp)
    given = scale.labels(np.array(model.held_out.scores))
    interval = None
    if model.validation.interval:
        interval = accuracy_interval(given == truths, np.array(model.held_out.specimens))
    validation = structs.replace(
        model.validation,
        accuracy=float(np.mean(given == truths)),
        confusion=confusion_of(truths, given, len(model.grades)),
        interval=interval,
    )
    return structs.replace(model, scale=scale, validation=validation)


def with_limits(model: Model, least: float | None, most: float | None) -> Model:
    """A copy that passes the scores from `least` to `most`. None or infinity is no limit."""
    if not model.held_out:
        raise _no_score(model)
    lower = -math.inf if least is None else least
    upper = math.inf if most is None else most
    if not lower < upper:
        raise InputError(f"no score could pass between {lower:g} and {upper:g}")
    return structs.replace(model, limits=(_finite_or_none(lower), _finite_or_none(upper)))


def _finite_or_none(limit: float) -> float | None:
    return float(limit) if math.isfinite(limit) else None


def _no_score(model: Model) -> InputError:
    if model.quantity:
        return InputError(f"estimates {model.quantity}, and has no grades to divide")
    return InputError("gives no score: train it again, with --order if its grades are not numbered")
