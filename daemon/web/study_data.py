"""Chooses the samples, the quantity and the limits of a study."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal

from litestar.params import QueryParameter

from surfgrade.daemon.store import index_queries, panel, products, study_samples
from surfgrade.daemon.store.export_rows import Selection
from surfgrade.daemon.store.index_queries import SampleFilter, Series
from surfgrade.daemon.store.study_samples import StudySample
from surfgrade.daemon.web.dashboard import Dashboard
from surfgrade.daemon.web.parameters import RangeQuery, Text
from surfgrade.daemon.web.search import range_filter
from surfgrade.daemon.web.trends import default_quantity
from surfgrade.protocols.products import Limit

StudyKind = Literal["capability", "gauge", "repeatability", "agreement", "process"]
Number = Annotated[float | None, QueryParameter(ge=-1e100, le=1e100)]
_MOST_REFERENCES = 20
_MOST_EVER_GRADED = 5000


class StudyQuery(RangeQuery, frozen=True, kw_only=True):
    """Selects a study and its samples."""

    study: StudyKind = "capability"
    no_product: bool = False
    quantity: Text = None
    last: Annotated[int, QueryParameter(ge=1, le=1000)] = 100
    lower: Number = None
    upper: Number = None
    value: Text = None  # the name of a process value
    reference: Text = None
    operators_are_lots: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class StudyData:
    """The samples of a study, and what its form offers."""

    samples: list[StudySample]  # in the order of sampling
    quantity: str
    quantities: list[str]
    limit: Limit  # as it was typed, or else the product's
    value: str | None
    value_names: list[str]
    reference: str | None
    references: list[str]


def study_data(dashboard: Dashboard, series: Series, asked: StudyQuery) -> StudyData:
    """The last samples that the query selects."""
    references = []
    if asked.study == "repeatability":
        references = study_samples.reference_names(dashboard.data, series.line, _MOST_REFERENCES)
    reference = asked.reference or next(iter(references), None)
    samples = _samples(dashboard, series, asked, reference)
    newest = samples[-1:]
    quantities = [name for each in newest for name in each.event.features]
    if any(each.event.score is not None for each in samples):
        quantities.insert(0, "score")
    limits = _product_limits(dashboard, series, newest)
    limited = [name for name in limits if name in quantities]
    quantity = asked.quantity or next(iter(limited), default_quantity(quantities))
    stored = limits.get(quantity, Limit())
    value_names = sorted({name for each in samples for name in each.values})
    return StudyData(
        samples=samples,
        quantity=quantity,
        quantities=list(dict.fromkeys([*quantities, quantity])),
        limit=Limit(
            stored.min if asked.lower is None else asked.lower,
            stored.max if asked.upper is None else asked.upper,
        ),
        value=asked.value if asked.value in value_names else next(iter(value_names), None),
        value_names=value_names,
        reference=reference,
        references=references,
    )


def _samples(
    dashboard: Dashboard, series: Series, asked: StudyQuery, reference: str | None
) -> list[StudySample]:
    if asked.study == "repeatability":
        checks = study_samples.checks_of(dashboard.data, series.line, reference or "")
        of_days = SampleFilter(since=range_filter(asked).since, until=range_filter(asked).until)
        only = replace(of_days, acquisitions=checks)
        results = index_queries.newest_results(dashboard.index, only, asked.last) if checks else []
    else:
        only = replace(range_filter(asked), line=None, product=None)
        if asked.study == "agreement":
            graded = panel.last_graded(dashboard.data, series.line, _MOST_EVER_GRADED)
            only = replace(only, acquisitions=graded)
        measured = index_queries.last_measured(dashboard.index, only, series, asked.last)
        results = [each.result for each in measured]
    numbers = [result.acquisition for result in results]
    return study_samples.study_samples(dashboard.data, Selection(acquisitions=numbers))


def _product_limits(
    dashboard: Dashboard, series: Series, newest: list[StudySample]
) -> dict[str, Limit]:
    """Those in force now. For a product that is not stored, those of its model."""
    limits = {}
    for sample in newest:
        least, most = dashboard.models.model_limits(sample.event.model)
        if (least, most) != (None, None):
            limits["score"] = Limit(least, most)
    product = products.read_in_force(dashboard.data, series.line, series.product)
    if product:
        return limits | product.limits
    return limits | (newest[0].event.limits if newest else {})
