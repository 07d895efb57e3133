"""Each study as a conclusion, tables and notes. The terminal and the report both show these."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from surfgrade.analysis.quality.agreement import Agreement, Matches
from surfgrade.analysis.quality.capability import Capability
from surfgrade.analysis.quality.control_charts import RULES, ControlChart
from surfgrade.analysis.quality.gauge import GaugeStudy
from surfgrade.analysis.quality.proposal import Proposal
from surfgrade.analysis.quality.type1 import Type1Study
from surfgrade.analysis.quality.wording import describe_limit

_CAPABLE = 1.33  # the usual least Cg, Cgk and Ppk
_LEAST_CATEGORIES = 5
_USUAL_READINGS = 25
_MOST_POINTS_NAMED = 12
_MOST_PAIRS_CROSSED = 3
_SIGNIFICANT = 0.05
_WITHIN = {
    "range": "ranges of subgroups",
    "sd": "standard deviations of subgroups",
    "moving-range": "moving range",
}


class Grid(NamedTuple):
    """A table of texts. Its first row is its header."""

    caption: str
    rows: list[list[str]]


class Summary(NamedTuple):
    """What a person reads of a study."""

    title: str
    conclusion: str
    grids: list[Grid]
    notes: list[str]


def of_gauge(study: GaugeStudy) -> Summary:
    """The conclusion uses AIAG's bands: under 10% is acceptable, and over 30% is not."""
    gauge = study.components["gauge"]
    share = gauge.study_pct if gauge.tolerance_pct is None else gauge.tolerance_pct
    of_what = "the study's variation" if gauge.tolerance_pct is None else "the tolerance"
    judgement = "acceptable" if share < 10 else "marginal" if share <= 30 else "not acceptable"
    conclusion = (
        f"The gauge is {judgement}: it takes {share:.1f}% of {of_what}. "
        f"Number of distinct categories (ndc): {study.ndc}."
    )
    operators = f"{study.operators} operators" if study.operators > 1 else "one operator"
    notes = [
        f"{study.parts} parts, {operators} and {study.readings} readings. "
        "Under 10% is acceptable, and over 30% is not."
    ]
    if study.ndc is None:
        conclusion = "The gauge cannot be judged: it shows no scatter, and ndc is undefined."
    elif study.ndc < _LEAST_CATEGORIES:
        notes.append(f"To control a process, ndc should be at least {_LEAST_CATEGORIES}.")
    if not study.repeatability:
        notes.append("Repeated readings are all equal. Check that enough digits were recorded.")
    if study.operators == 1:
        notes.append("With one operator, reproducibility is not measured, and counts as zero.")
    elif study.interaction_pooled:
        notes.append("The interaction is not significant, so it is pooled with repeatability.")
    else:
        notes.append("Operators differ from part to part. This counts towards reproducibility.")

    components = [["source", "SD", "variance", "% contribution", "% study", "% tolerance"]]
    for name, each in study.components.items():
        shares = (each.contribution_pct, each.study_pct, each.tolerance_pct)
        components.append([name, _number(each.sd), _number(each.variance), *map(_fixed, shares)])
    if study.tolerance is None:
        components = [row[:-1] for row in components]
    anova = [["source", "DF", "sum of squares", "mean square", "F", "p"]]
    for name, row in study.anova.items():
        figures = map(_number, (row.sum_of_squares, row.mean_square, row.f))
        anova.append([name, str(row.degrees_of_freedom), *figures, _number(row.p, 3)])
    grids = [Grid("Components of variation", components), Grid("Analysis of variance", anova)]
    return Summary("Gauge R&R study", conclusion, grids, notes)


def of_type1(study: Type1Study) -> Summary:
    """The conclusion rests on Cgk or, without a reference value, on Cg."""
    low, high = study.sd_interval
    rows = [
        ["readings", str(len(study.values))],
        ["mean", _beside(study.mean, study.sd)],
        ["SD", f"{_number(study.sd)} (95%: {_number(low, 3)} to {_number(high, 3)})"],
    ]
    notes = []
    conclusion = f"Repeated readings scatter with a standard deviation of {_number(study.sd)}."
    if study.p_bias is None:
        notes.append("Give the part's true value with --reference to find the bias.")
    else:
        rows.append(["reference", _number(study.reference, 10)])
        test = f"t {_fixed(study.t_bias)}, p {_number(study.p_bias, 3)}"
        rows.append(["bias", f"{_number(study.bias)} ({test})"])
        notes.append(f"The bias is {'' if study.p_bias < _SIGNIFICANT else 'not '}significant.")
    if study.cg is None:
        notes.append("Give the product's tolerance with --tolerance to find Cg and Cgk.")
    else:
        rows.append(["tolerance", _number(study.tolerance, 10)])
        rows += [["Cg", _fixed(study.cg)], ["Cgk", _fixed(study.cgk)]]
        name, index = ("Cg", study.cg) if study.cgk is None else ("Cgk", study.cgk)
        conclusion = _capable("gauge", name, index)
        notes.append(
            f"Cg compares {study.tolerance_pct:g}% of the tolerance with {study.sigmas:g} SD."
        )
    notes += _few(len(study.values))
    return Summary("Type 1 gauge study", conclusion, [_figures(rows)], notes)


def of_capability(study: Capability) -> Summary:
    """The conclusion rests on Ppk, which is what the process really delivered."""
    low, high = study.ppk_interval
    rows = [
        ["values", str(len(study.values))],
        ["limits", describe_limit("", study.limit)],
        ["mean", _beside(study.mean, study.sd_overall)],
        ["SD within", f"{_number(study.sd_within)} (from the {_WITHIN[study.within]})"],
        ["SD overall", _number(study.sd_overall)],
        ["Cp", _fixed(study.cp)],
        ["Cpk", _fixed(study.cpk)],
        ["Pp", _fixed(study.pp)],
        ["Ppk", f"{study.ppk:.2f} (95%: {low:.2f} to {high:.2f})"],
        ["outside the limits", str(study.outside)],
        ["expected outside", f"{study.expected_outside_ppm:.0f} per million"],
    ]
    notes = _few(len(study.values))
    if study.normality_p < _SIGNIFICANT:
        notes.append(
            f"The values are not normally distributed (p {study.normality_p:.2g}), so the indices "
            "and the expected share outside may mislead."
        )
    if study.beyond_control:
        notes.append(
            f"Values beyond the control limits: {study.beyond_control}. If the process is not "
            "stable, these figures do not predict what it will do."
        )
    conclusion = _capable("process", "Ppk", study.ppk)
    return Summary("Process capability", conclusion, [_figures(rows)], notes)


def of_chart(chart: ControlChart, labels: Sequence[str]) -> Summary:
    """`labels` name the points."""
    limits = chart.limits
    origin = f"{chart.baseline_points} points" if chart.baseline_points else "the given values"
    rows = [
        ["centre", _beside(limits.centre, chart.sigma)],
        ["σ", f"{_number(chart.sigma)} (from {origin})"],
        ["lower control limit", _beside(limits.lower, chart.sigma)],
        ["upper control limit", _beside(limits.upper, chart.sigma)],
        ["limit of the moving range", _number(limits.upper_range)],
    ]
    signals = [["rule", "points"]]
    for rule in RULES.values():
        points = chart.rules.get(rule.number) if rule.number else chart.jumps
        if points is not None:
            named = [f"{point} ({labels[point - 1]})" for point in points[:_MOST_POINTS_NAMED]]
            if len(points) > len(named):
                named.append(f"and {len(points) - len(named)} more")
            title = f"{rule.number or 'MR'}: {rule.description}"
            signals.append([title, ", ".join(named) or "none"])
    marked = set(chart.jumps).union(*chart.rules.values())
    conclusion = f"The process is in control: none of its {len(chart.values)} points signals."
    notes = ["Control limits show what the process does. They are not the product's limits."]
    if marked:
        conclusion = f"There is a signal at {len(marked)} of {len(chart.values)} points."
        notes.append("With all the rules, a stable process also signals at about one point in 30.")
    return Summary("Control chart", conclusion, [_figures(rows), Grid("Signals", signals)], notes)


def of_agreement(study: Agreement) -> Summary:
    """The conclusion uses AIAG's bands: a kappa over 0.75 is good, and under 0.4 is poor."""
    raters = [["rater", "trials", "kappa with self", "parts all alike"]]
    raters[0] += ["kappa with reference", "parts all right"]
    for name, each in study.raters.items():
        with_self = [_fixed(each.fleiss_within), _matches(each.matches_self)]
        with_reference = [_fixed(each.cohen_vs_reference), _matches(each.matches_reference)]
        raters.append([name, str(each.trials), *with_self, *with_reference])
    rows = [
        ["parts", str(study.parts)],
        ["Fleiss's kappa", _fixed(study.fleiss)],
        ["parts on which all agree", _matches(study.all_agree)],
    ]
    if study.all_match_reference:
        rows.append(["parts on which all are right", _matches(study.all_match_reference)])
    else:
        raters = [row[:-2] for row in raters]
    grids = [_figures(rows)]
    if study.all_match_reference or any(each.trials > 1 for each in study.raters.values()):
        grids.append(Grid("Each rater", raters))
    if study.pairs:
        pairs = [[" and ".join(pair.raters), _fixed(pair.cohen)] for pair in study.pairs]
        grids.append(Grid("Pairs of raters", [["raters", "Cohen's kappa"], *pairs]))
    if len(study.pairs) <= _MOST_PAIRS_CROSSED:
        for pair in study.pairs:
            counts = zip(study.categories, pair.counts, strict=True)
            crossed = [["", *study.categories], *([name, *map(str, row)] for name, row in counts)]
            grids.append(Grid(f"{pair.raters[0]} (rows) against {pair.raters[1]}", crossed))
    notes = ["Over 0.75 is good, and under 0.4 is poor. Ranges in brackets are 95% intervals."]
    return Summary("Agreement of grades", _agreement_conclusion(study), grids, notes)


def of_proposal(proposal: Proposal) -> Summary:
    """The limits, beside what the good samples had."""
    good = proposal.spec.good
    assert good
    rows = [["feature", "limit", "least seen", "most seen"]]
    for name, limit in proposal.spec.limits.items():
        rows.append([name, describe_limit(name, limit), *map(_number, good.ranges[name])])
    conclusion = (
        f"From {good.count} good samples, these limits should reject about "
        f"{100 * proposal.false_reject_rate:.3g}% of further good samples."
    )
    notes = [
        "That is an average. One set of good samples in 20 gives limits that reject more than "
        f"{100 * proposal.unlucky_rate:.2g}%. More samples give closer and surer limits.",
        "The limits allow for the outliers of real surfaces, so the rate is lower for features "
        "that have none. It is higher if the samples do not cover the changes from lot to lot.",
        "Good samples cannot show how many bad ones would pass: try the limits on bad samples.",
        *proposal.notes,
    ]
    return Summary("Proposed limits", conclusion, [Grid("Limits", rows)], notes)


def _agreement_conclusion(study: Agreement) -> str:
    """Raters who agree with each other may all be wrong, so the reference counts too."""
    between = study.fleiss
    name = "Fleiss's"
    if len(study.raters) == 2 and all(each.trials == 1 for each in study.raters.values()):
        between = study.pairs[0].cohen
        name = "Cohen's"
    sentences = []
    if between is not None:
        sentences.append(f"Agreement is {_band(between)}: {name} kappa is {between:.2f}.")
    kappas = [each.cohen_vs_reference for each in study.raters.values()]
    least = min((kappa for kappa in kappas if kappa is not None), default=None)
    if least is not None:
        sentences.append(
            f"With the reference, it is {_band(least)} for the weakest rater: {least:.2f}."
        )
    return " ".join(sentences) or "Kappa is undefined, because every rating is the same."


def _band(kappa: float) -> str:
    return "good" if kappa > 0.75 else "fair" if kappa >= 0.4 else "poor"


def _capable(subject: str, name: str, index: float) -> str:
    judgement = "capable" if round(index, 2) >= _CAPABLE else "not capable"
    return f"The {subject} is {judgement}: {name} is {index:.2f}, and {_CAPABLE} is usually needed."


def _few(count: int) -> list[str]:
    if count >= _USUAL_READINGS:
        return []
    return [f"With {count} values, the figures are rough. At least {_USUAL_READINGS} are usual."]


def _figures(rows: list[list[str]]) -> Grid:
    return Grid("Results", [["figure", "value"], *rows])


def _matches(matches: Matches | None) -> str:
    if matches is None:
        return "–"
    low, high = matches.interval
    return f"{matches.parts}, or {matches.share:.0%} ({low:.0%} to {high:.0%})"


def _number(value: float | None, digits: int = 5) -> str:
    return "–" if value is None else f"{value:.{digits}g}"


def _fixed(value: float | None) -> str:
    return "–" if value is None else f"{value:.2f}"


def _beside(value: float, sd: float) -> str:
    """With enough digits to show a hundredth of the scatter."""
    if not sd or abs(value) <= sd:
        return _number(value)
    return _number(value, min(max(5, math.ceil(math.log10(abs(value) / sd)) + 3), 15))
