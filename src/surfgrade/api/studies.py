"""Gauge studies, capability and control charts, from a table or from a station's samples.

Each function takes a table or a station.toml as its source, and `only` chooses among its samples.
`report` names an HTML file to write. `show` is called with the study in words.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING

from surfgrade.analysis import outputs
from surfgrade.analysis.errors import InputError, naming_file
from surfgrade.analysis.quality import summaries
from surfgrade.analysis.quality.agreement import Agreement, agreement_of
from surfgrade.analysis.quality.capability import Capability, Within, capability_of
from surfgrade.analysis.quality.control_charts import (
    ALL_RULES,
    ControlChart,
    ControlLimits,
    control_chart,
    stated_limits,
)
from surfgrade.analysis.quality.correlation import Correlation, correlation_of, summary_of
from surfgrade.analysis.quality.gauge import GaugeStudy, Reading, gauge_study
from surfgrade.analysis.quality.limits import Limit, load_spec
from surfgrade.analysis.quality.study_tables import StudyTable
from surfgrade.analysis.quality.type1 import Type1Study, type1_study
from surfgrade.api.study_sources import SampleSelection, open_study
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    from surfgrade.analysis.report import study_plots, study_report
    from surfgrade.api.files import Name
else:
    study_plots = lazy_module("surfgrade.analysis.report.study_plots")
    study_report = lazy_module("surfgrade.analysis.report.study_report")

Show = Callable[[summaries.Summary], None]

_ONE_OPERATOR = "none"


def gauge(
    source: "Name",
    *,
    value: str = "value",
    part: str | None = None,
    operator: str | None = None,
    tolerance: float | None = None,
    sigmas: float = 6,
    pool_above_p: float = 0.05,
    only: SampleSelection | None = None,
    report: "Name | None" = None,
    show: Show | None = None,
) -> GaugeStudy:
    """Find repeatability and reproducibility by ANOVA, from a row for each reading.

    By default, the columns are `part` and `operator`. With `operator="none"`, one operator made
    all the readings. For a station's samples, the defaults are `sample_id` and "none".
    """
    output = _Output(source, only, report, show)
    with naming_file(source):
        table = open_study(Path(source), only, [value], group=part or "part")
        part = part or ("sample_id" if table.is_export else "part")
        operator = operator or (_ONE_OPERATOR if table.is_export else "operator")
        if operator == _ONE_OPERATOR:
            operator = None
        elif operator == "operator" and not table.has(operator):
            raise InputError(
                "has no column operator: name the operators' column with --operator, "
                f"or give --operator {_ONE_OPERATOR} if one operator made all the readings"
            )
        table.check_distinct(part=part, operator=operator, value=value)
        values = table.values(value)
        table.check_comparable()
        operators = table.groups(operator) if operator else [""] * len(values)
        readings = list(map(Reading, table.groups(part), operators, values))
        study = gauge_study(readings, tolerance=tolerance, sigmas=sigmas, pool_above_p=pool_above_p)
    quantity = table.describe(value)
    summary = summaries.of_gauge(study)
    output.give(summary, table, quantity, lambda: study_plots.gauge(study, readings, quantity))
    return study


def type1(
    source: "Name",
    *,
    value: str = "value",
    reference: float | None = None,
    tolerance: float | None = None,
    tolerance_pct: float = 20,
    sigmas: float = 6,
    only: SampleSelection | None = None,
    report: "Name | None" = None,
    show: Show | None = None,
) -> Type1Study:
    """Find the scatter and the bias of repeated readings of one part, and Cg and Cgk."""
    output = _Output(source, only, report, show)
    with naming_file(source):
        table = open_study(Path(source), only, [value])
        study = type1_study(
            _one_series(table, value),
            reference=reference,
            tolerance=tolerance,
            tolerance_pct=tolerance_pct,
            sigmas=sigmas,
        )
    quantity = table.describe(value)
    summary = summaries.of_type1(study)
    output.give(summary, table, quantity, lambda: study_plots.type1(study, quantity))
    return study


def agreement(
    source: "Name",
    *,
    raters: Sequence[str] = (),
    part: str = "part",
    operator: str = "operator",
    rating: str = "rating",
    reference: str | None = None,
    only: SampleSelection | None = None,
    report: "Name | None" = None,
    show: Show | None = None,
) -> Agreement:
    """Find Cohen's and Fleiss's kappa. The other arguments name columns.

    With `raters`, the table has a row for each part and a column for each rater. Otherwise it has
    a row for each rating. Of a station's samples, the panel's grade is compared with the model's.
    """
    output = _Output(source, only, report, show)
    with naming_file(source):
        table = open_study(
            Path(source), only, raters or [rating], group=None if raters else part, are_grades=True
        )
        if table.is_export:
            raters = raters or ("panel_grade", "grade")
            table.notes.append("Samples that the model was trained on overestimate agreement.")
        elif not reference and table.has("reference") and "reference" not in raters:
            reference = "reference"
        if raters:
            ratings, references = table.ratings_in_columns(raters, reference)
        else:
            table.check_distinct(part=part, operator=operator, rating=rating, reference=reference)
            ratings, references = table.ratings_in_rows(part, operator, rating, reference)
        table.note_if_simulated()
        study = agreement_of(ratings, references)
    quantity = ", ".join(raters) or rating
    summary = summaries.of_agreement(study)
    output.give(summary, table, quantity, lambda: study_plots.agreement(study))
    return study


def capability(
    source: "Name",
    *,
    value: str = "value",
    lower: float | None = None,
    upper: float | None = None,
    spec: "Name | None" = None,
    subgroup: str | None = None,
    within: Within | None = None,
    only: SampleSelection | None = None,
    report: "Name | None" = None,
    show: Show | None = None,
) -> Capability:
    """Find Cp, Cpk, Pp and Ppk, against `lower` and `upper` or against the limit in a spec."""
    output = _Output(source, only, report, show)
    limit = _limit(value, lower, upper, spec)
    with naming_file(source):
        table = open_study(Path(source), only, [value], group=subgroup)
        table.check_distinct(subgroup=subgroup, value=value)
        values = _one_series(table, value)
        subgroups = table.groups(subgroup) if subgroup else None
        study = capability_of(values, limit, subgroups=subgroups, within=within)
    quantity = table.describe(value)
    summary = summaries.of_capability(study)
    output.give(summary, table, quantity, lambda: study_plots.capability(study, quantity))
    return study


def chart(
    source: "Name",
    *,
    value: str = "value",
    baseline: int | str | None = None,
    centre: float | None = None,
    sigma: float | None = None,
    rules: Collection[int] = ALL_RULES,
    only: SampleSelection | None = None,
    report: "Name | None" = None,
    show: Show | None = None,
) -> ControlChart:
    """Make an I-MR chart, and try Nelson's `rules` on every point.

    The limits come from all points, from `centre` and `sigma`, or from a `baseline`. That is a
    number of first points, or a column that marks its rows with 1.
    """
    output = _Output(source, only, report, show)
    stated = _stated_limits(centre, sigma, baseline)
    with naming_file(source):
        table = open_study(Path(source), only, [value])
        values = _one_series(table, value)
        study = control_chart(values, stated or _baseline(table, values, baseline), rules)
    quantity = table.describe(value)
    summary = summaries.of_chart(study, table.labels())
    output.give(summary, table, quantity, lambda: study_plots.control_chart(study, quantity))
    return study


def correlate(
    source: "Name",
    *,
    x: str,
    y: str,
    only: SampleSelection | None = None,
    report: "Name | None" = None,
    show: Show | None = None,
) -> Correlation:
    """Chart one column against another, such as a feature against `process.moisture`."""
    output = _Output(source, only, report, show)
    with naming_file(source):
        table = open_study(Path(source), only, [x, y])
        table.check_distinct(x=x, y=y)
        table.values(x)  # leaves out the rows without one
        y_values = _one_series(table, y)
        study = correlation_of(table.values(x), y_values)
    x_name = table.describe(x)
    y_name = table.describe(y)
    quantity = f"{y_name} against {x_name}"
    output.give(
        summary_of(study), table, quantity, lambda: study_plots.scatter(study, x_name, y_name)
    )
    return study


@dataclass(frozen=True, slots=True)
class _Output:
    """Where a study is shown. The report's name is checked before the work starts."""

    source: "Name"
    only: SampleSelection | None
    report: "Name | None"
    show: Show | None

    def __post_init__(self) -> None:
        outputs.REPORT.check(self.report)

    def give(
        self,
        summary: summaries.Summary,
        table: StudyTable,
        quantity: str,
        plot: Callable[[], str | None],
    ) -> None:
        summary = summary._replace(notes=summary.notes + table.notes)
        if self.report:
            facts = {"Source": str(self.source), "Studied": quantity}
            if self.only and self.only.describe():
                facts["Samples"] = self.only.describe()
            study_report.write_study_report(Path(self.report), summary, facts, plot())
        if self.show:
            self.show(summary._replace(title=f"{summary.title}: {quantity}"))


def _one_series(table: StudyTable, value: str) -> list[float]:
    values = table.values(value)
    table.check_comparable("line", "product")
    return values


def _limit(value: str, lower: float | None, upper: float | None, spec: "Name | None") -> Limit:
    is_typed = (lower, upper) != (None, None)
    if is_typed == (spec is not None):
        raise InputError("give the limits either with --min and --max, or with --spec")
    if spec is None:
        return Limit(lower, upper)
    limits = load_spec(Path(spec)).limits
    if value not in limits:
        raise InputError(f"{spec}: has no limit on {value}, only on {', '.join(limits)}")
    return limits[value]


def _stated_limits(
    centre: float | None, sigma: float | None, baseline: int | str | None
) -> ControlLimits | None:
    if centre is None and sigma is None:
        return None
    if centre is None or sigma is None or baseline is not None:
        raise InputError("give --centre and --sigma together, and without --baseline")
    return stated_limits(centre, sigma)


def _baseline(table: StudyTable, values: list[float], baseline: int | str | None) -> list[float]:
    if baseline is None:
        return values
    if isinstance(baseline, str):
        return list(compress(values, table.marks(baseline)))
    if not 0 < baseline <= len(values):
        raise InputError(f"has {len(values)} values, so the baseline cannot have {baseline}")
    return values[:baseline]
