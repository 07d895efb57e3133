"""What the terminal and the report both say about a model."""

from surfgrade.analysis.grading.model import Model

Rows = list[list[str]]


def summary(model: Model) -> list[tuple[str, str]]:
    """Each item reads as a sentence that starts with its title."""
    checked, (least, most) = model.validation, model.limits
    how = (
        f"in {checked.folds}-fold cross-validation of {checked.samples} "
        f"{'simulated ' * model.simulated}samples from {checked.specimens} specimens"
    )
    if checked.accuracy is None:
        interval = "{:.3f} to {:.3f}".format(*checked.interval or (0, 1))
        result = f"{checked.r2:.3f} (95% interval {interval}) for {model.quantity} {how}"
        items = [("R²", result), ("RMS error", f"{checked.rmse:.3g}")]
    else:
        interval = " (95% interval {:.0%} to {:.0%})" if checked.interval else ""
        balanced = sum(checked.sensitivity) / len(model.grades)
        items = [
            ("accuracy", f"{checked.accuracy:.1%}{interval.format(*checked.interval or ())} {how}"),
            ("chance", f"{checked.chance:.1%}, by always giving the commonest grade"),
            ("mean sensitivity", f"{balanced:.1%}"),
        ]
    items += [("note:", note) for note in _notes(model)]
    if len(checked.compared) > 1:
        each = (f"{name} {share:.1%}" for name, share in checked.compared.items())
        items.append(("each method alone:", ", ".join(each)))
    if model.product:
        items.append(("product:", model.product))
    if model.scale:
        steps = zip(model.grades, model.scale.thresholds, strict=False)
        ladder = "".join(f"{grade} |{threshold:g}| " for grade, threshold in steps)
        items.append(("grades |thresholds|:", ladder + model.grades[-1]))
    if ends := [f"{w} {n:g}" for w, n in (("at least", least), ("at most", most)) if n is not None]:
        items.append(("passes:", f"a score of {' and '.join(ends)}"))
    items.append(("columns taken:", _grouped(model.envelope.features)))
    for why in dict.fromkeys(model.left_out.values()):
        names = [name for name, its in model.left_out.items() if its == why]
        items.append((f"left out, {why}:", _grouped(names)))
    if model.stand_ins:
        items.append(("gaps filled by the median:", _grouped(list(model.stand_ins))))
    return items


def d_prime_rows(model: Model) -> Rows:
    """d′ above the diagonal, and its feature below."""
    cells = {each.grades: f"{each.d_prime:.3g}" for each in model.separations}
    cells |= {(each.grades[1], each.grades[0]): each.feature for each in model.separations}
    grades = model.grades
    return [["", *grades], *([a, *(cells.get((a, b), "") for b in grades)] for a in grades)]


def paper_rows(model: Model) -> Rows:
    shares = sorted({each.training_share for each in model.paper_results})
    rows: dict[str, dict[float, str]] = {}
    for each in model.paper_results:
        cell = "too few" if each.accuracy is None else f"{each.accuracy:.2f}"
        rows.setdefault(f"{each.method}, {each.features}", {})[each.training_share] = cell
    body = [[title, *(row.get(share, "") for share in shares)] for title, row in rows.items()]
    return [["share for training", *(f"{share:.0%}" for share in shares)], *body]


def _notes(model: Model) -> list[str]:
    checked = model.validation
    notes = [checked.caveat] if checked.caveat else []
    if checked.interval and checked.interval[0] <= (checked.chance or 0):
        notes.append("these data do not show that the model does better than guessing")
    if model.grades and not model.scale:
        notes.append("the grades have no known order, so there is no score: see --order")
    return notes


def _grouped(names: list[str]) -> str:
    """WA.Sq, WA.Sal as WA.{Sq, Sal}."""
    bands: dict[str, list[str]] = {}
    for name in names:
        band, dot, rest = name.rpartition(".")
        bands.setdefault(band + dot, []).append(rest)
    return "; ".join(
        f"{band}{{{', '.join(rest)}}}" if band and rest[1:] else band + ", ".join(rest)
        for band, rest in bands.items()
    )
