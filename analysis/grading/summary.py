"""What the terminal, the report and the dashboard all say about a model."""

from enum import StrEnum
from itertools import combinations
from typing import TYPE_CHECKING

from surfgrade.analysis.grading.versions import OLD_METHOD, uses_old_method
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    from surfgrade.analysis.grading import advice
    from surfgrade.analysis.grading.model import Model
else:
    advice = lazy_module("surfgrade.analysis.grading.advice")  # an idle dashboard loads no NumPy

Rows = list[list[str]]
Item = tuple[str, str]  # a title, and the text that follows it

_MOST_FEATURES_NAMED = 12


class Topic(StrEnum):
    """The titles of the items that callers pick from a summary."""

    WARNING = "warning:"
    ACCURACY = "accuracy"
    R2 = "R²"
    NOTE = "note:"
    PRODUCT = "product:"
    PASSES = "passes:"


def headline(model: "Model") -> list[Item]:
    """The few lines that matter most: is the model any good, and what would make it better?"""
    items = _warnings(model) + _validation(model)
    if model.grades:
        items.append(("most confused:", _most_confused(model)))
    if model.doubt:
        doubt = (
            f"{model.doubt.share_in_doubt:.0%} of the samples get more than one possible grade; "
            f"the true grade is among the possible ones for {model.doubt.coverage:.0%}"
        )
        items.append(("in doubt:", doubt))
    if model.validation.learning_curve:
        items.append(("more specimens:", advice.describe_advice(model)))
    return items


def remarks(model: "Model") -> list[Item]:
    """What the user must also know: notes, the limits, and what was left out or filled in."""
    items: list[Item] = [(Topic.NOTE, note) for note in _notes(model)]
    if model.product:
        items.append((Topic.PRODUCT, model.product))
    if model.has_limits:
        items.append((Topic.PASSES, describe_limits(model)))
    return items + _gaps(model)


def details(model: "Model") -> list[Item]:
    """The rest of what is known about the model."""
    items: list[Item] = []
    curve = model.validation.learning_curve
    if curve:
        points = [f"{point.accuracy:.0%} with {point.specimens}" for point in curve]
        items.append(("learning curve:", f"{', '.join(points)} specimens"))
    if model.grades:
        mean_sensitivity = sum(model.validation.sensitivity) / len(model.grades)
        items.append(("mean sensitivity", f"{mean_sensitivity:.1%}"))
    compared = model.validation.compared
    if len(compared) > 1:
        accuracies = [f"{method} {accuracy:.1%}" for method, accuracy in compared.items()]
        items.append(("each method alone:", ", ".join(accuracies)))
    if model.scale:
        steps = zip(model.grades, model.scale.thresholds, strict=False)
        lower_grades = "".join(f"{grade} |{threshold:g}| " for grade, threshold in steps)
        items.append(("grades |thresholds|:", lower_grades + model.grades[-1]))
    if model.rigs:
        finest_um, coarsest_um = model.rigs.resolution_um
        items.append(("resolution in training:", f"{finest_um:.0f} to {coarsest_um:.0f} µm"))
    if model.defects_seen:
        items.append(("most defects in a training sample:", _defects(model)))
    items.append(("columns taken:", _grouped(model.envelope.features)))
    return items


def summary(model: "Model") -> list[Item]:
    """All that is said about a model. Each item reads as one sentence."""
    return headline(model) + remarks(model) + details(model)


def describe_method(model: "Model") -> str:
    """The method and its features, which are only counted if they are many."""
    features = model.classifier.features
    if len(features) > _MOST_FEATURES_NAMED:
        return f"{model.method} on {len(features)} features"
    return f"{model.method} on {', '.join(features)}"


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
    return [
        (Topic.ACCURACY, f"{accuracy} {how}"),
        ("chance", f"{validation.chance:.1%}, by always giving the commonest grade"),
    ]


def _warnings(model: "Model") -> list[Item]:
    if model.validation.beats_guessing:
        return []
    text = "these data do not show that the model does better than guessing"
    if model.needs_acceptance:
        text += (
            ". A station will not use it. Train on more specimens, or accept it with "
            "`surfgrade adjust --accept-guessing`"
        )
    return [(Topic.WARNING, text)]


def _most_confused(model: "Model") -> str:
    confusion = model.validation.confusion
    mixed = {
        (first, second): confusion[first][second] + confusion[second][first]
        for first, second in combinations(range(len(confusion)), 2)
    }
    first, second = max(mixed, key=mixed.__getitem__)
    if not mixed[first, second]:
        return "none"
    sensitivity = model.validation.sensitivity
    weakest = sensitivity.index(min(sensitivity))
    return (
        f"{model.grades[first]} and {model.grades[second]}, in {mixed[first, second]} of their "
        f"{sum(confusion[first]) + sum(confusion[second])} samples; the grade found least often "
        f"is {model.grades[weakest]}, in {sensitivity[weakest]:.0%} of its samples"
    )


def _notes(model: "Model") -> list[str]:
    notes = [model.validation.caveat] if model.validation.caveat else []
    if uses_old_method(model):
        notes.append(OLD_METHOD)
    if model.order_contradicted and model.scale:
        notes.append("the measurements do not follow the order of the grades: check that order")
    elif model.order_contradicted:
        notes.append(
            "the measurements do not follow the order of the grades' names, so there is no "
            "score. If the grades do have an order, give it with --order"
        )
    elif model.grades and not model.scale:
        notes.append("the grades have no known order, so there is no score: see --order")
    if _might_gain_from_octaves(model):
        notes.append("narrower bands may tell these surfaces apart better: try --recipe octaves")
    return notes


def _might_gain_from_octaves(model: "Model") -> bool:
    """The recipe `coating` is made for steps of smoothness, and these grades are not such steps."""
    is_coating = model.recipe is not None and model.recipe.name == "coating"
    return is_coating and not model.scale and model.validation.accuracy not in (None, 1)


def _defects(model: "Model") -> str:
    pits = max(seen.most["defects.pit_count"] for seen in model.defects_seen)
    bumps = max(seen.most["defects.bump_count"] for seen in model.defects_seen)
    return f"pits {pits:g}, bumps {bumps:g}"


def _gaps(model: "Model") -> list[Item]:
    items = []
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
