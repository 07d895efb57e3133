"""The summary of a report: the chosen features with their units and limits, and the verdict."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean

from surfgrade.analysis.grading.verdict import Verdict
from surfgrade.analysis.measurement import Measurement
from surfgrade.analysis.parameter_names import Features, is_direction, plus_or_minus, unit_of
from surfgrade.analysis.quality.criteria import SpecVerdict
from surfgrade.analysis.quality.limits import SCORE, Limit
from surfgrade.analysis.quality.wording import describe_limit
from surfgrade.analysis.report.blocks import Table, Text
from surfgrade.analysis.report.picture import number

Result = Measurement | Verdict

_FEW_FEATURES = 12
_USUAL = {
    *("Sa", "Pa", "Ra", "Rz", "Wa", "angle_p75"),
    *("pit_count", "bump_count", "lump_count", "repose_deg"),
}
_VERDICTS = {True: Text("PASS", "good"), False: Text("FAIL", "bad"), None: Text("none", "quiet")}


def usual_features(defined: Sequence[str]) -> list[str]:
    """The features for a summary that nobody chose: all of a few, or else the best known."""
    if len(defined) <= _FEW_FEATURES:
        return list(defined)
    usual = [name for name in defined if name.rpartition(".")[2] in _USUAL]
    return (usual or list(defined))[:_FEW_FEATURES]


def sample_table(result: Result, names: Sequence[str], limits: Mapping[str, Limit]) -> Table:
    """A row for each feature of one sample, with its limit and whether that is met."""
    rows = []
    for name in names:
        limit = limits.get(name)
        row = [Text(name), _value(result, name, limit), Text(unit_of(name), "quiet")]
        if limit:
            row += [Text(describe_limit(name, limit)), _outcome(result, name, limit)]
        elif limits:
            row += [Text(""), Text("")]
        rows.append(row)
    header = ["Parameter", "Value", "Unit"]
    return Table([*header, "Limit", "Result"] if limits else header, rows)


def batch_table(
    results: Sequence[Result], names: Sequence[str], limits: Mapping[str, Limit]
) -> Table:
    """A row for each sample, under rows with the units and the limits."""
    verdicts = [result for result in results if isinstance(result, Verdict)]
    judgements = []
    if limits or any(verdict.passed is not None for verdict in verdicts):
        judgements.append("Verdict")
    if any(verdict.grade for verdict in verdicts):
        judgements.append("Grade")

    def note(label: str, words: Sequence[str]) -> list[Text]:
        return [Text(each, "quiet") for each in (label, *[""] * len(judgements), *words)]

    rows = [note("Unit", [unit_of(name) for name in names])]
    if limits:
        allowed = [describe_limit(name, limits[name]) if name in limits else "" for name in names]
        rows.append(note("Limit", allowed))
    for result in results:
        row = [Text(f"{result.file} (simulated)" if result.simulated else result.file)]
        if "Verdict" in judgements:
            row.append(_VERDICTS[result.passed if isinstance(result, Verdict) else None])
        if "Grade" in judgements:
            row.append(Text(result.grade if isinstance(result, Verdict) and result.grade else "–"))
        rows.append(row + [_value(result, name, limits.get(name)) for name in names])
    return Table(["Sample", *judgements, *names], rows)


def _value_of(result: Result, name: str) -> float | None:
    if name == SCORE and isinstance(result, Verdict):
        return result.score
    return result.features.get(name)


def _value(result: Result, name: str, limit: Limit | None) -> Text:
    """A value is never rounded to the other side of its limit."""
    value = _value_of(result, name)
    words = number(value)
    if limit and value is not None and limit.allows(float(words)) != limit.allows(value):
        words = repr(value)
    if value is not None:
        words += plus_or_minus(result.uncertainty.get(name))
    if limit is None:
        return Text(words)
    return Text(words, "bad" if _outcome(result, name, limit).tone == "bad" else "")


def _outcome(result: Result, name: str, limit: Limit) -> Text:
    """Values of a sample that could not be judged are not held against their limits."""
    is_near = isinstance(result, SpecVerdict) and name in result.near_limits
    remark = ", not certain" if is_near else ""
    if isinstance(result, SpecVerdict) and any(each.feature == name for each in result.violations):
        return Text(f"FAIL{remark}", "bad")
    value = _value_of(result, name)
    if not isinstance(result, Verdict) or result.passed is None or value is None:
        return Text("not judged", "quiet")
    return Text(f"pass{remark}", "good") if limit.allows(value) else Text("FAIL", "bad")


def features_of_fields(fields: Sequence[Result], limits: Mapping[str, Limit]) -> Features:
    """For each feature, the worst of the fields by its limit, or else their mean."""
    features: Features = {}
    for name in fields[0].features:
        values = [each.features.get(name) for each in fields]
        known = [value for value in values if value is not None]
        if not known or is_direction(name):
            features[name] = None
        elif name in limits:
            features[name] = _worst(known, limits[name])
        else:
            features[name] = fmean(known)
    return features


def _worst(values: Sequence[float], limit: Limit) -> float:
    least = -math.inf if limit.min is None else limit.min
    most = math.inf if limit.max is None else limit.max
    return min(values, key=lambda value: min(value - least, most - value))
