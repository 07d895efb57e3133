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
    """The validation is counted again, from the scores that the held-out samples had."""
    if not (model.scale and model.held_out):
        raise _no_score(model)
    if len(thresholds) != len(model.scale.thresholds) or not all(
        low < high for low, high in pairwise([-math.inf, *thresholds, math.inf])
    ):
        now = ",".join(f"{each:g}" for each in model.scale.thresholds)
        raise InputError(f"needs a rising threshold between each two grades; they are now {now}")
    scale = structs.replace(model.scale, thresholds=list(map(float, thresholds)))
    truths = np.array(model.held_out.truths, np.intp)
    given = scale.labels(np.array(model.held_out.scores))
    specimens = np.array(model.held_out.specimens)
    validation = structs.replace(
        model.validation,
        accuracy=float(np.mean(given == truths)),
        confusion=confusion_of(truths, given, len(model.grades)),
        interval=model.validation.interval and accuracy_interval(given == truths, specimens),
    )
    return structs.replace(model, scale=scale, validation=validation)


def with_limits(model: Model, least: float | None, most: float | None) -> Model:
    """An infinite limit is none."""
    if not model.held_out:
        raise _no_score(model)
    if not (-math.inf if least is None else least) < (math.inf if most is None else most):
        raise InputError(f"no score could pass between {least} and {most}")
    least, most = (None if end is None or math.isinf(end) else float(end) for end in (least, most))
    return structs.replace(model, limits=(least, most))


def _no_score(model: Model) -> InputError:
    if model.quantity:
        return InputError(f"estimates {model.quantity}, and has no grades to divide")
    return InputError("gives no score: train it again, with --order if its grades are not numbered")
