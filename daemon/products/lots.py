"""A lot's verdict, with the limits that gave it and all that was changed afterwards."""

import sqlite3
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta, Struct

from surfgrade.analysis.quality import limits, wording
from surfgrade.daemon.store.brief_events import brief_decoder
from surfgrade.daemon.store.database import reading
from surfgrade.daemon.store.export_rows import (
    Selection,
    count_unfinished,
    latest_events,
    refuse_too_many,
)
from surfgrade.daemon.store.queries import folded
from surfgrade.daemon.store.records import all_events
from surfgrade.daemon.store.results import Outcome, line_of, outcome_of
from surfgrade.lazy import lazy_module
from surfgrade.protocols.events import Event, FailedEvent, GradeEvent, RegradeEvent
from surfgrade.protocols.products import Limit

if TYPE_CHECKING:
    from surfgrade.analysis.quality import lots as statistics
else:
    statistics = lazy_module("surfgrade.analysis.quality.lots")

MOST_IN_LOT = 200_000  # samples
_MOST_COMPARED = 1000  # of the product's latest samples, among which good lots are looked for
Judged = GradeEvent | RegradeEvent
_Values = dict[str, float | None]  # of the features that have limits, and the score


class LimitsUsed(Struct, frozen=True, kw_only=True):
    """One set of limits, and how many of the lot's present verdicts rest on it."""

    product_version: int | None
    limits: dict[str, Limit]
    samples: int

    def describe(self) -> str:
        """Such as "WB.Sq at most 0.1 µm (version 2, for 8 samples)"."""
        ends = "; ".join(f"{name} {describe_limit(name, end)}" for name, end in self.limits.items())
        source = f"version {self.product_version}" if self.product_version else "the model's"
        return f"{ends} ({source}, for {self.samples} of the samples)"


class LotPart(Struct, frozen=True, kw_only=True):
    """A lot's measured samples of one line and product."""

    line: str
    product: str | None
    limits_used: list[LimitsUsed]
    comparisons: Annotated[list[str], Meta(description="With good lots, for each limited feature")]
    unusual: Annotated[list[str], Meta(description="The features in which it differs from them")]


class Amendment(Struct, frozen=True, kw_only=True):
    """A regrade that changed a sample's outcome, or a correction of its names."""

    acquisition: int
    sample_id: str
    time: str
    by: str | None
    reason: str | None
    original: Annotated[Outcome, Meta(description="The sample's first outcome")]
    outcome: Annotated[Outcome, Meta(description="Its outcome after this change")]
    correction: Annotated[str | None, Meta(description="What was corrected, in words")]


class LotReport(Struct, frozen=True, kw_only=True):
    """A lot passes only if every one of its samples does."""

    lot: str
    passed: Annotated[bool | None, Meta(description="null while a sample has no verdict")]
    why: str
    passing: int
    failing: int
    unjudged: int
    fails: Annotated[list[str], Meta(description="Each sample that fails, and why")]
    cautions: Annotated[list[str], Meta(description="Each verdict that is not certain, and why")]
    parts: list[LotPart]
    amendments: Annotated[list[Amendment], Meta(description="Also of samples that left the lot")]


class _Group:
    """What a report needs of a lot's samples of one line and product. They are added newest first.

    A lot can have very many samples, so no event is kept but the last.
    """

    def __init__(self, last: Judged) -> None:
        self.last = last
        self.fails: list[str] = []
        self.cautions: list[str] = []
        self.values: list[_Values] = []  # of the samples that were measured as the last was
        self._uses: Counter[tuple[int | None, tuple[tuple[str, Limit], ...]]] = Counter()

    def add(self, event: Judged) -> None:
        if event.passed is False:
            self.fails.append(_why_fails(event))
        if event.caution:
            self.cautions.append(f"{event.sample_id}: {event.caution}")
        if event.limits:
            key = (event.product_version, tuple(event.limits.items()))
            self._uses[key] = self._uses.pop(key, 0) + 1  # which moves the key to the end
        if self.last.limits and _are_alike(event, self.last):
            self.values.append(_values(event))

    def limits_used(self) -> list[LimitsUsed]:
        """In the order of their first use."""
        return [
            LimitsUsed(product_version=version, limits=dict(ends), samples=count)
            for (version, ends), count in reversed(self._uses.items())
        ]


def lot_report(data: Path, lot: str) -> LotReport | None:
    """None if no sample has ever belonged to the lot. The station may be running or not."""
    lot = lot.strip()
    with reading(data) as database:
        advice = "judge it from the table that `surfgrade export --lot` writes"
        only = Selection(lot=lot)
        refuse_too_many(database, only, most=MOST_IN_LOT, what=f"lot {lot}", advice=advice)
        new_count, regrading = count_unfinished(database, lot)
        passes, groups = _read_lot(database, lot, regrading)
        amendments = [
            each for history in all_events(database, lot) for each in _amendments(history)
        ]
        if not passes and not new_count and not amendments:
            return None
        parts = [_part(database, lot, group) for group in groups]
    verdict = statistics.lot_verdict(passes + [None] * new_count)
    return LotReport(
        lot=lot,
        passed=verdict.passed,
        why=verdict.why,
        passing=verdict.passing,
        failing=verdict.failing,
        unjudged=verdict.unjudged,
        fails=[why for group in groups for why in reversed(group.fails)],
        cautions=[each for group in groups for each in reversed(group.cautions)],
        parts=parts,
        amendments=sorted(amendments, key=lambda each: each.time),
    )


def describe_limit(feature: str, limit: Limit) -> str:
    """The values that pass, such as "at most 0.1 µm"."""
    return wording.describe_limit(feature, limits.Limit(limit.min, limit.max))


def _passed(event: Event) -> bool | None:
    return None if isinstance(event, FailedEvent) else event.passed


def _why_fails(event: Judged) -> str:
    return f"{event.sample_id}: {event.why or event.reason or 'its score is beyond the limits'}"


def _read_lot(
    database: sqlite3.Connection, lot: str, regrading: set[int]
) -> tuple[list[bool | None], list[_Group]]:
    """Whether each sample passes, and the groups in the order of their first samples."""
    passes = []
    groups: dict[tuple[str, str | None], _Group] = {}
    limited: set[str] = set()
    decoder = brief_decoder()
    for body in latest_events(database, Selection(lot=lot), newest_first=True):
        event = decoder.decode(body)
        passed = _passed(event)
        # A pass is in doubt while its sample is graded again, perhaps as another product.
        passes.append(None if passed and event.acquisition in regrading else passed)
        if isinstance(event, FailedEvent):
            continue
        key = (line_of(event), folded(event.product))
        group = groups.pop(key, None) or _Group(event)
        groups[key] = group
        if not limited >= group.last.limits.keys():
            limited.update(group.last.limits)
            decoder = brief_decoder(limited)
            event = decoder.decode(body)
            assert not isinstance(event, FailedEvent)
        group.add(event)
    return passes, list(reversed(groups.values()))


def _part(database: sqlite3.Connection, lot: str, group: _Group) -> LotPart:
    last = group.last
    good_lots = _good_lots(database, lot, last) if last.limits else []
    compared = statistics.compare_with_good_lots(group.values, good_lots, list(last.limits))
    return LotPart(
        line=last.line,
        product=last.product,
        limits_used=group.limits_used(),
        comparisons=[each.sentence for each in compared],
        unusual=[each.feature for each in compared if each.unusual],
    )


def _good_lots(database: sqlite3.Connection, lot: str, like: Judged) -> list[list[_Values]]:
    """Other lots of the product in which every sample passed, and was measured in the same way."""
    only = Selection(line=like.line, product=like.product)
    bodies = list(islice(latest_events(database, only, newest_first=True), _MOST_COMPARED))
    by_lot: dict[str, list[Event]] = {}
    for event in map(brief_decoder(like.limits).decode, bodies):
        name = (event.lot or "").strip()
        if name not in ("", lot) and not event.reference:
            by_lot.setdefault(name, []).append(event)
    others = list(by_lot.values())
    if len(bodies) == _MOST_COMPARED:
        others = others[:-1]  # the oldest may have been cut short
    good = [
        [each for each in events if not isinstance(each, FailedEvent) and _are_alike(each, like)]
        for events in others
        if all(map(_passed, events))
    ]
    return [list(map(_values, events)) for events in good if events]


def _are_alike(event: Judged, other: Judged) -> bool:
    return (
        not event.unsound
        and event.recipe_digest == other.recipe_digest
        and event.simulated == other.simulated
        and folded(event.product) == folded(other.product)
        and (event.model == other.model or "score" not in other.limits)
    )


def _values(event: Judged) -> _Values:
    return event.features | {"score": event.score}


def _amendments(history: list[Event]) -> list[Amendment]:
    original = outcome_of(history[0])
    outcome = original
    amendments = []
    for event in history:
        if not isinstance(event, RegradeEvent):
            continue
        before = outcome
        if event.recipe:  # or else the earlier result stands
            outcome = outcome_of(event)
        if event.correction or (outcome != before and before in ("pass", "fail")):
            amendment = Amendment(
                acquisition=event.acquisition,
                sample_id=event.sample_id,
                time=event.time,
                by=event.by,
                reason=event.change_reason,
                original=original,
                outcome=outcome,
                correction=event.correction.describe() if event.correction else None,
            )
            amendments.append(amendment)
    return amendments
