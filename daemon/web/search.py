"""Searching for samples and lots, one page at a time."""

from dataclasses import replace
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from surfgrade.daemon.store import index_queries, records
from surfgrade.daemon.store.export_rows import time_range
from surfgrade.daemon.store.index import SampleIndex
from surfgrade.daemon.store.index_queries import Lot, SampleFilter
from surfgrade.daemon.store.results import Result
from surfgrade.daemon.web.parameters import LotPageQuery, RangeQuery, SamplePageQuery, SampleQuery

Indexed = Annotated[float, Meta(description="Below 1 while older samples are still being indexed")]


class Found(Struct, frozen=True):
    """One page of samples."""

    samples: Annotated[list[Result], Meta(description="The one that was taken last comes first")]
    total: int
    next: Annotated[int | None, Meta(description="Give it as `before` to get the next page")]
    indexed: Indexed


class Lots(Struct, frozen=True):
    """One page of lots."""

    lots: Annotated[list[Lot], Meta(description="The one that was sampled last comes first")]
    next: Annotated[int | None, Meta(description="Give it as `before` to get the next page")]
    indexed: Indexed


def range_filter(asked: RangeQuery) -> SampleFilter:
    """The filter for a line, lot, product and range of days. Both named days are included."""
    since, until = time_range(asked.since, asked.until)
    return SampleFilter(
        line=asked.line,
        lot=asked.lot,
        product=asked.product,
        since=since,
        until=until,
    )


def sample_filter(index: SampleIndex, asked: SampleQuery) -> SampleFilter:
    """The filter for a search. A page and its CSV file use the same one."""
    only = replace(
        range_filter(asked),
        text=asked.q,
        sample_id=asked.sample_id,
        grade=asked.grade,
        outcome=asked.outcome,
    )
    if asked.panel_grade:
        return replace(only, acquisitions=records.with_panel_grade(index.data, asked.panel_grade))
    return only


def find_samples(index: SampleIndex, asked: SamplePageQuery) -> Found:
    """One page of the samples that a search selects."""
    share = index.share
    only = sample_filter(index, asked)
    total = index_queries.count_samples(index, only)
    # One more than a page shows whether another page follows.
    wanted = min(asked.limit + 1, total)
    found = index_queries.newest_results(index, replace(only, before=asked.before), wanted)
    page = found[: asked.limit]
    next_page = page[-1].sampling_order if len(found) > len(page) else None
    grades = records.panel_grades(index.data, [result.acquisition for result in page])
    samples = [
        msgspec.structs.replace(result, panel_grade=grades.get(result.acquisition))
        for result in page
    ]
    return Found(samples=samples, total=total, next=next_page, indexed=share)


def find_lots(index: SampleIndex, asked: LotPageQuery) -> Lots:
    """One page of the lots whose name contains the text that is asked for."""
    share = index.share
    part = (asked.q or "").strip().casefold()
    last_orders = index_queries.last_order_of_lots(index)
    names = [name for name in last_orders if part in name.casefold()]
    if asked.before is not None:
        names = [name for name in names if last_orders[name] < asked.before]
    page = sorted(names, key=last_orders.__getitem__, reverse=True)[: asked.limit]
    next_page = last_orders[page[-1]] if len(names) > len(page) else None
    summaries = [index_queries.lot_summary(index, name) for name in page]
    return Lots(lots=[lot for lot in summaries if lot], next=next_page, indexed=share)
