"""Which samples a panellist is offered, those that would teach a model most coming first."""

import math
from dataclasses import dataclass
from statistics import fmean, pstdev

from surfgrade.daemon.store import index_queries, panel, records
from surfgrade.daemon.store.index import SampleIndex
from surfgrade.daemon.store.index_queries import MeasuredSample, SampleFilter, Series
from surfgrade.daemon.store.queries import folded
from surfgrade.daemon.store.results import Result

MOST_OFFERED = 200  # of a product's latest samples
_MOST_FEATURES = 24


@dataclass(frozen=True, slots=True)
class Queue:
    """What is left for one panellist, and that person's last entry."""

    waiting: list[Result]
    done: int
    last: tuple[Result, str] | None
    model: str | None  # the digest of the one that judged the latest sample


def queue_for(index: SampleIndex, series: Series, lot: str | None, panellist: str) -> Queue:
    """The order does not depend on who asks, so a panel's members grade the same samples."""
    latest = index_queries.last_measured(index, SampleFilter(lot=lot), series, MOST_OFFERED)
    numbers = [sample.result.acquisition for sample in latest]
    entries = panel.entries_by_sample(index.data, numbers)
    grades = records.panel_grades(index.data, numbers)
    usable = panel.able_to_train(index.data, numbers)
    divided = []
    others = []
    own: list[tuple[str, Result, str]] = []
    for result in _most_instructive_first(latest[::-1]):
        of_sample = entries.get(result.acquisition, [])
        votes = panel.votes_of(of_sample)
        grade = grades.get(result.acquisition)
        is_settled = grade not in (None, panel.grade_of(of_sample))  # on the sample's own page
        if own_grade := votes.get(str(folded(panellist))):
            times = [
                each.entered for each in of_sample if folded(each.panellist) == folded(panellist)
            ]
            own.append((times[-1], result, own_grade))
        elif is_settled or result.acquisition not in usable:
            continue
        elif votes and not grade:
            divided.append(result)
        else:
            others.append(result)
    last = max(own, key=lambda each: each[0])[1:] if own else None
    model = latest[-1].result.model if latest else None
    return Queue(divided + others, done=len(own), last=last, model=model)


def _most_instructive_first(samples: list[MeasuredSample]) -> list[Result]:
    """A model's doubt comes first. Without one, the samples should cover the whole range."""
    results = [sample.result for sample in samples]
    if any(result.confidence is not None for result in results):
        return sorted(results, key=lambda result: result.confidence or 0)
    places = _standardised(samples)
    # To begin with, each sample's distance from the average one.
    gaps = {number: math.hypot(*place) for number, place in enumerate(places)}
    ordered = []
    while gaps:
        chosen = max(gaps, key=gaps.__getitem__)
        ordered.append(results[chosen])
        del gaps[chosen]
        for number, gap in gaps.items():
            gaps[number] = min(gap, math.dist(places[number], places[chosen]))
    return ordered


def _standardised(samples: list[MeasuredSample]) -> list[list[float]]:
    """Some of each sample's features, in standard deviations from their means."""
    names = list(samples[0].offsets) if samples else []
    places: list[list[float]] = [[] for _ in samples]
    for name in names[:: math.ceil(len(names) / _MOST_FEATURES) or 1]:
        values = [sample.feature(name) for sample in samples]
        known = [value for value in values if value is not None]
        if len(set(known)) > 1:
            mean = fmean(known)
            deviation = pstdev(known)
            for place, value in zip(places, values, strict=True):
                place.append(0 if value is None else (value - mean) / deviation)
    return places
