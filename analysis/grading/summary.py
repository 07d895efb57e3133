"""What the terminal, the report and the dashboard all say about a model."""

from enum import StrEnum
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from surfgrade.analysis.grading.model import Model

Rows = list[list[str]]
Item = tuple[str, str]  # a title, and the text that follows it


class Topic(StrEnum):
    """The titles of the items that callers pick from a summary."""

    ACCURACY = "accuracy"
    R2 = "R²"
    NOTE = "note:"
    PRODUCT = "product:"
    PASSES = "passes:"


def summary(model: "Model") -> list[Item]:
    """The model's validation, settings and features. Each item reads as one sentence."""
    items = _validation(model)
    items += [(Topic.NOTE, note) for note in _notes(model)]
    compared = model.validation.compared
    if len(compared) > 1:
        accuracies = [f"{method} {accuracy:.1%}" for method, accuracy in compared.items()]
        items.append(("each method alone:", ", ".join(accuracies)))
    if model.product:
        items.append((Topic.PRODUCT, model.product))
    if model.scale:
        steps = zip(model.grades, model.scale.thresholds, strict=False)
        lower_grades = "".join(f"{grade} |{threshold:g}| " for grade, threshold in steps)
        items.append(("grades |thresholds|:", lower_grades + model.grades[-1]))
    if model.has_limits:
        items.append((Topic.PASSES, describe_limits(model)))
    if model.defects_seen:
        items.append(("most defects in a training sample:", _defects(model)))
    return items + _features(model)


def describe_limits(model: "Model") -> str:
    """The scores that pass, such as "a score of at least 6.5". The model must have limits."""
    least, most = model.limits
    ends = []
    if least is not None:
        ends.append(f"at least {least:g}")
    if most is not None:
        ends.append(f"at most {most:g}")
    return f"a score of {' and '.join(ends)}"


def confusion_rows(model: "Model") -> Rows:
    """The confusion chart, with each grade's sensitivity and specificity."""
    validation = model.validation
    rows = [["true \\ given", *model.grades, "sensitivity", "specificity"]]
    shares = zip(validation.sensitivity, validation.specificity, strict=True)
    for grade, counts, pair in zip(model.grades, validation.confusion, shares, strict=True):
        rows.append([grade, *map(str, counts), *(f"{share:.0%}" for share in pair)])
    return rows


def d_prime_rows(model: "Model") -> Rows:
    """A table of all pairs of grades: d′ above the diagonal, and its feature below."""
    cells = {}
    for separation in model.separations:
        first, second = separation.grades
        cells[first, second] = f"{separation.d_prime:.3g}"
        cells[second, first] = separation.feature
    rows = [["", *model.grades]]
    for grade in model.grades:
        rows.append([grade, *(cells.get((grade, other), "") for other in model.grades)])
    return rows


def paper_rows(model: "Model") -> Rows:
    """A table of the accuracies by the two papers' own validation."""
    shares = sorted({result.training_share for result in model.paper_results})
    cells: dict[str, dict[float, str]] = {}
    for result in model.paper_results:
        row = cells.setdefault(f"{result.method}, {result.features}", {})
        accuracy = result.accuracy
        row[result.training_share] = "too few" if accuracy is None else f"{accuracy:.2f}"
    rows = [["share for training", *(f"{share:.0%}" for share in shares)]]
    for title, row in cells.items():
        rows.append([title, *(row.get(share, "") for share in shares)])
    return rows


def _validation(model: "Model") -> list[Item]:
    validation = model.validation
    samples = "simulated samples" if model.simulated else "samples"
    how = (
        f"in {validation.folds}-fold cross-validation of {validation.samples} {samples} "
        f"from {validation.specimens} specimens"
    )
    if validation.accuracy is None:
        low, high = validation.interval or (0, 1)
        r2 = f"{validation.r2:.3f} (95% interval {low:.3f} to {high:.3f})"
        return [
            (Topic.R2, f"{r2} for {model.quantity} {how}"),
            ("RMS error", f"{validation.rmse:.3g}"),
        ]
    accuracy = f"{validation.accuracy:.1%}"
    if validation.interval:
        low, high = validation.interval
        accuracy += f" (95% interval {low:.0%} to {high:.0%})"
    mean_sensitivity = sum(validation.sensitivity) / len(model.grades)
    return [
        (Topic.ACCURACY, f"{accuracy} {how}"),
        ("chance", f"{validation.chance:.1%}, by always giving the commonest grade"),
        ("mean sensitivity", f"{mean_sensitivity:.1%}"),
    ]


def _notes(model: "Model") -> list[str]:
    validation = model.validation
    notes = [validation.caveat] if validation.caveat else []
    if validation.interval and validation.interval[0] <= (validation.chance or 0):
        notes.append("these data do not show that the model does better than guessing")
    if model.grades and not model.scale:
        notes.append("the grades have no known order, so there is no score: see --order")
    return notes


def _defects(model: "Model") -> str:
    pits = max(seen.most["defects.pit_count"] for seen in model.defects_seen)
    bumps = max(seen.most["defects.bump_count"] for seen in model.defects_seen)
    return f"pits {pits:g}, bumps {bumps:g}"


def _features(model: "Model") -> list[Item]:
    items = [("columns taken:", _grouped(model.envelope.features))]
    for reason in dict.fromkeys(model.left_out.values()):
        names = [name for name, why in model.left_out.items() if why == reason]
        items.append((f"left out, {reason}:", _grouped(names)))
    if model.stand_ins:
        items.append(("gaps filled by the median:", _grouped(list(model.stand_ins))))
    return items


def _grouped(names: list[str]) -> str:
    """Write WA.Sq, WA.Sal as WA.{Sq, Sal}."""
    by_prefix: dict[str, list[str]] = {}
    for name in names:
        band, dot, parameter = name.rpartition(".")
        by_prefix.setdefault(band + dot, []).append(parameter)
    groups = []
    for prefix, parameters in by_prefix.items():
        listed = ", ".join(parameters)
        needs_braces = prefix and len(parameters) > 1
        groups.append(f"{prefix}{{{listed}}}" if needs_braces else prefix + listed)
    return "; ".join(groups)
