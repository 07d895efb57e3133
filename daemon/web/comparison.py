"""Sets a sample that failed beside a typical one that passed."""

from dataclasses import dataclass
from statistics import median

from surfgrade.analysis.grading.versions import by_same_recipe
from surfgrade.analysis.parameter_names import unit_of
from surfgrade.analysis.report.picture import Picture
from surfgrade.daemon.store import index_queries
from surfgrade.daemon.store.index_queries import MeasuredSample, SampleFilter, Series
from surfgrade.daemon.store.records import SampleRecord
from surfgrade.daemon.web.dashboard import Dashboard
from surfgrade.daemon.web.detail import detail_of, record_of
from surfgrade.daemon.web.pictures import Pictures
from surfgrade.daemon.web.sample_pictures import files_to_draw, is_heap, pictures_of
from surfgrade.protocols.events import FailedEvent, GradeEvent, RegradeEvent
from surfgrade.protocols.products import Limit

Judged = GradeEvent | RegradeEvent
_MOST_CANDIDATES = 100
_MOST_TRIED_FOR_FILES = 10
_SPAN_IN_SQ = 5  # holds about 99% of normally distributed heights


@dataclass(frozen=True, slots=True, kw_only=True)
class Difference:
    """One quantity that decided the verdict, in both samples."""

    name: str
    unit: str
    value: float | None
    good_value: float | None
    limit: Limit | None
    is_violated: bool


def typical_good(dashboard: Dashboard, event: Judged) -> SampleRecord | None:
    """Of the product's latest passes, the one nearest to their median in what decided the fail.

    It was measured in the same way, and meets the same limits. One that can still be drawn is
    preferred.
    """
    series = Series(event.line, event.product, 0)
    only = SampleFilter(outcome="pass")
    passes = index_queries.last_measured(dashboard.index, only, series, _MOST_CANDIDATES)
    alike = [each for each in reversed(passes) if _is_measured_alike(each, event)]
    alike = [each for each in alike if _meets(each, event.limits)]
    distances = {each.result.acquisition: 0.0 for each in alike}
    for name in deciding_quantities(event):
        values = {each.result.acquisition: quantity_of(each, name) for each in alike}
        known = [value for value in values.values() if value is not None]
        if len(set(known)) > 1:
            middle = median(known)
            spread = max(known) - min(known)
            for acquisition, value in values.items():
                distances[acquisition] += 1 if value is None else abs(value - middle) / spread
    nearest = sorted(distances, key=distances.__getitem__)[:_MOST_TRIED_FOR_FILES]
    for acquisition in nearest:
        record = record_of(dashboard.data, acquisition)
        if "surface" in files_to_draw(record, detail_of(record)):
            return record
    return record_of(dashboard.data, nearest[0]) if nearest else None


def deciding_quantities(event: Judged) -> list[str]:
    """The limits that the sample misses, and then the features on which its grade rests."""
    names = [violation.feature for violation in event.violations]
    if not names and event.score is not None:
        names = ["score"]
    if "score" in names or not names:
        names += event.deciding_features
    return list(dict.fromkeys(names))


def quantity_of(sample: MeasuredSample, name: str) -> float | None:
    """The sample's score, or one of its features."""
    return sample.result.score if name == "score" else sample.feature(name)


def differences(event: Judged, good: SampleRecord | None) -> list[Difference]:
    """The deciding quantities of both samples."""
    violated = {violation.feature for violation in event.violations}
    good_values = _quantities(good)
    return [
        Difference(
            name=name,
            unit=unit_of(name),
            value=event.score if name == "score" else event.features.get(name),
            good_value=good_values.get(name),
            limit=event.limits.get(name),
            is_violated=name in violated,
        )
        for name in deciding_quantities(event)
    ]


def side_by_side(dashboard: Dashboard, records: list[SampleRecord]) -> list[Pictures] | None:
    """What shows the first sample's fail, for each sample. None while it is being drawn.

    Bands get the same colour scale, or a rough surface would look just like a smooth one.
    """
    event = records[0].current
    assert not isinstance(event, FailedEvent)
    spans_um = {} if is_heap(records[0]) else _common_spans(records)
    deciding = [name.split(".")[0] for name in deciding_quantities(event)]
    drawn = []
    for record in records:
        pictures = pictures_of(dashboard, record, "surface", tuple(spans_um.items()))
        if not pictures.is_ready:
            return None
        chosen = _telling(pictures.pictures, deciding)
        drawn.append(Pictures(is_ready=True, pictures=chosen, problems=pictures.problems))
    return drawn


def _is_measured_alike(sample: MeasuredSample, event: Judged) -> bool:
    return by_same_recipe(sample, event) and sample.result.simulated == event.simulated


def _meets(sample: MeasuredSample, limits: dict[str, Limit]) -> bool:
    """A sample may have passed under earlier, wider limits."""
    for name, limit in limits.items():
        value = quantity_of(sample, name)
        if value is None:
            return False
        if limit.min is not None and value < limit.min:
            return False
        if limit.max is not None and value > limit.max:
            return False
    return True


def _quantities(record: SampleRecord | None) -> dict[str, float | None]:
    if not record or isinstance(record.current, FailedEvent):
        return {}
    return record.current.features | {"score": record.current.score}


def _common_spans(records: list[SampleRecord]) -> dict[str, float]:
    spans_um: dict[str, float] = {}
    for record in records:
        for name, value in _quantities(record).items():
            if name.endswith(".Sq") and value:
                band = name.removesuffix(".Sq")
                spans_um[band] = max(spans_um.get(band, 0), _SPAN_IN_SQ * value)
    return spans_um


def _telling(pictures: list[Picture], deciding: list[str]) -> list[Picture]:
    """The first band that decided, or else the first of all; and then any defects."""
    defects = [each for each in pictures if each.name == "Defects"]
    others = [each for each in pictures if each.name != "Defects"]
    named = [each for band in deciding for each in others if each.name == band]
    return (named or others)[:1] + defects
