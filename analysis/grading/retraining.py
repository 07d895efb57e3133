"""When a new model replaces an earlier one, the user's limits and thresholds are kept.

If they would mean something else in the new model, the earlier model is not replaced.
"""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from statistics import median

from surfgrade.analysis.errors import InputError, naming_file
from surfgrade.analysis.grading.adjusting import with_limits, with_thresholds
from surfgrade.analysis.grading.examples import Example
from surfgrade.analysis.grading.model import Model, load_model
from surfgrade.analysis.grading.scale import numbers_in_names
from surfgrade.analysis.grading.summary import describe_limits

# A model is retrained because it is a little wrong. Being wrong by more steps is another scale.
_MOST_STEPS_MOVED = 1.5


class ModelNotReplaced(InputError):
    """Writing a model to this file would lose something that the file holds."""

    code = "model_not_replaced"


class _ScaleChanged(Exception):
    """Says why a score of the earlier model means something else in the new one."""


def model_to_replace(path: Path) -> Model | None:
    """Read the model that writing to `path` would replace. None if there is nothing to lose."""
    with naming_file(path):
        if not path.exists() or path.stat().st_size == 0:
            return None
        try:
            return load_model(path)
        except InputError as error:
            raise ModelNotReplaced(
                f"was not replaced, because it cannot be read as a model ({error.cause}), and may "
                "hold limits or other data. Move or delete it, or choose another file with --out"
            ) from error


def order_to_keep(earlier: Model | None, examples: Sequence[Example]) -> list[str]:
    """The earlier model's order of the grades, if the examples have just the same grades."""
    if not earlier or not earlier.scale:
        return []
    names = {str(example.grade).casefold() for example in examples}
    if names != {grade.casefold() for grade in earlier.grades}:
        return []
    return earlier.grades


def with_settings_of(earlier: Model, model: Model, examples: Sequence[Example]) -> Model:
    """Copy the limits and moved thresholds of `earlier` to `model`, trained on `examples`."""
    moved = _moved_thresholds(earlier)
    if not earlier.has_limits and not moved:
        return model
    try:
        _check_same_subject(earlier, model)
        if model.grades:
            _check_same_scale(earlier, model)
            _check_same_meaning(earlier, model, examples)
        if moved:
            model = _with_moved_thresholds(model, moved)
    except _ScaleChanged as change:
        settings = "thresholds that were moved"
        if earlier.has_limits:
            settings = f"limits (it passes {describe_limits(earlier)})"
        raise ModelNotReplaced(
            f"was not replaced. It has {settings}, and its settings would not mean the same in "
            f"the new model: {change}. Train to another file with --out, set the limits and "
            "thresholds of that model with `surfgrade adjust`, and then use it in place of this one"
        ) from None
    return with_limits(model, *earlier.limits)


def keeps_scale(earlier: Model, model: Model, examples: Sequence[Example]) -> bool:
    """Whether a score means the same in `model`, which has grades, as it does in `earlier`."""
    try:
        _check_same_subject(earlier, model)
        _check_same_scale(earlier, model)
        _check_same_meaning(earlier, model, examples)
    except _ScaleChanged:
        return False
    return True


def _moved_thresholds(model: Model) -> dict[tuple[float, float], float]:
    """Those that are not halfway, by the scores of the two grades that they divide."""
    if not model.scale:
        return {}
    pairs = zip(pairwise(model.scale.numbers), model.scale.thresholds, strict=True)
    return {(low, high): each for (low, high), each in pairs if each != (low + high) / 2}


def _with_moved_thresholds(model: Model, moved: dict[tuple[float, float], float]) -> Model:
    assert model.scale
    thresholds = dict(zip(pairwise(model.scale.numbers), model.scale.thresholds, strict=True))
    for (low, high), threshold in moved.items():
        if (low, high) not in thresholds:
            raise _ScaleChanged(
                f"the threshold {threshold:g} divides the grades with scores {low:g} and {high:g}, "
                "which are no longer neighbours"
            )
        thresholds[low, high] = threshold
    try:
        return with_thresholds(model, list(thresholds.values()))
    except InputError:
        raise _ScaleChanged("the thresholds would not rise from grade to grade") from None


def _check_same_subject(earlier: Model, model: Model) -> None:
    def result_of(each: Model) -> str:
        return f"estimates {each.quantity}" if each.quantity else "gives grades"

    if result_of(earlier).casefold() != result_of(model).casefold():
        raise _ScaleChanged(f"it {result_of(earlier)}, and the new model {result_of(model)}")
    if earlier.product and model.product and earlier.product.casefold() != model.product.casefold():
        raise _ScaleChanged(f"it is for product {earlier.product}, not for {model.product}")


def _check_same_scale(earlier: Model, model: Model) -> None:
    grades = (
        f"its grades are {', '.join(earlier.grades)}; the new ones are {', '.join(model.grades)}"
    )
    if not model.scale or not earlier.scale:
        raise _ScaleChanged(f"{grades}, which have no order unless you give one with --order")

    before = _scores_by_grade(earlier)
    after = _scores_by_grade(model)
    shared = [grade for grade in before if grade in after]
    both_numbered = numbers_in_names(earlier.grades) and numbers_in_names(model.grades)
    if not shared and not both_numbered:
        raise _ScaleChanged(grades)
    for grade in shared:
        if before[grade] != after[grade]:
            raise _ScaleChanged(
                f"{grades}, so grade {grade} would score {after[grade]:g} and not {before[grade]:g}"
            )

    old_lowest, old_highest = earlier.scale.reach
    new_lowest, new_highest = model.scale.reach
    for limit in earlier.limits:
        if limit is None or not old_lowest < limit < old_highest:
            continue
        if not new_lowest < limit < new_highest:
            raise _ScaleChanged(f"{grades}, so all scores would lie on one side of {limit:g}")


def _check_same_meaning(earlier: Model, model: Model, examples: Sequence[Example]) -> None:
    """Grades can keep their names and change their meaning, as when 1 to 4 becomes 1 to 10.

    The earlier model shows this by the scores that it gives to the new training samples.
    """
    assert earlier.scale
    scores_by_grade: dict[str, list[float]] = {}
    for example in examples:
        score = earlier.judge(example.measurement).score
        if score is not None:
            scores_by_grade.setdefault(str(example.grade).casefold(), []).append(score)

    numbers = earlier.scale.numbers
    step = max(high - low for low, high in pairwise(numbers))
    typical_scores = []
    for grade, new_score in _scores_by_grade(model).items():
        if grade not in scores_by_grade:
            continue
        old_score = median(scores_by_grade[grade])
        typical_scores.append(old_score)
        within_old_scale = min(max(new_score, numbers[0]), numbers[-1])
        if abs(old_score - within_old_scale) > _MOST_STEPS_MOVED * step:
            raise _ScaleChanged(
                f"it gives the new samples of grade {grade} a score of about {old_score:.1f}, "
                f"and the new model would give them {new_score:g}"
            )
    if typical_scores and typical_scores[0] - typical_scores[-1] > step / 2:
        raise _ScaleChanged("the new grades run in the opposite direction")


def _scores_by_grade(model: Model) -> dict[str, float]:
    assert model.scale
    names = [grade.casefold() for grade in model.grades]
    return dict(zip(names, model.scale.numbers, strict=True))
