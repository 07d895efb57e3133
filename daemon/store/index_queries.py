"""Finding samples, lots and trend values in the index. All lists follow the order of sampling."""

import math
import struct
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from surfgrade.daemon.store.index import RESULT_COLUMNS, SampleIndex
from surfgrade.daemon.store.queries import folded, where
from surfgrade.daemon.store.results import Outcome, Result
from surfgrade.protocols.events import Line

_IS_PRODUCT = "outcome != 'reference'"
_IS_MEASURED = "outcome NOT IN ('reference', 'unmeasured')"
_NEWEST_FIRST = "ORDER BY sampling_order DESC"
_FLOAT = struct.Struct("f")


@dataclass(frozen=True, slots=True, kw_only=True)
class SampleFilter:
    """Which samples are wanted. A field that is None does not narrow the choice.

    A check of a reference artefact belongs to no lot and to no product, whatever its trigger said.
    """

    line: Line | None = None
    lot: str | None = None
    product: str | None = None
    sample_id: str | None = None
    text: str | None = None  # a part of the id, lot, product or file name
    grade: str | None = None
    outcome: Outcome | None = None
    since: str | None = None  # the first time of sampling: RFC 3339, UTC
    until: str | None = None  # the first time that is no longer included
    before: int | None = None  # a sampling order
    acquisitions: Sequence[int] | None = None
    without_references: bool = False


class Lot(Struct, frozen=True):
    """A lot, with the number of its samples that had each outcome."""

    lot: str
    first: Annotated[str, Meta(description="When its first sample was taken")]
    last: str
    samples: int
    outcomes: dict[Outcome, int]
    products: list[str]
    simulated: Annotated[bool, Meta(description="Whether any of its samples is simulated")]


class Series(Struct, frozen=True):
    """The measured samples of one line and product."""

    line: Line
    product: str | None
    samples: int


@dataclass(frozen=True, slots=True)
class MeasuredSample:
    """A sample's result, with its features and what produced them."""

    result: Result
    recipe: str
    recipe_digest: str | None
    resolution_um: float | None
    layout: int  # samples with the same layout have the same names of features
    offsets: Mapping[str, int]  # of each feature in `packed`
    packed: bytes

    def feature(self, name: str) -> float | None:
        """A feature's value to 7 digits. None if the sample does not have it."""
        if name not in self.offsets:
            return None
        (value,) = _FLOAT.unpack_from(self.packed, self.offsets[name])
        return float(f"{value:.7g}") if math.isfinite(value) else None


def newest_results(index: SampleIndex, only: SampleFilter, limit: int) -> list[Result]:
    """The samples that were taken last, newest first."""
    sql, values = _where(only)
    sql = f"SELECT {RESULT_COLUMNS} FROM {_table(only)} WHERE {sql} {_NEWEST_FIRST} LIMIT ?"
    return [_result(row) for row in index.select(sql, *values, limit)]


def newest_fails(index: SampleIndex, line: Line, limit: int) -> list[Result]:
    """A line's last samples that did not pass, newest first."""
    sql = (
        f"SELECT {RESULT_COLUMNS} FROM results INDEXED BY fails "
        f"WHERE line = ? AND outcome = 'fail' {_NEWEST_FIRST} LIMIT ?"
    )
    return [_result(row) for row in index.select(sql, line, limit)]


def count_samples(index: SampleIndex, only: SampleFilter) -> int:
    """How many samples the filter selects."""
    sql, values = _where(only)
    return int(index.select(f"SELECT count(*) FROM results WHERE {sql}", *values)[0][0])


def acquisitions(index: SampleIndex, only: SampleFilter) -> list[int]:
    """The numbers of all samples that the filter selects."""
    sql, values = _where(only)
    sql = f"SELECT json_group_array(acquisition) FROM results WHERE {sql}"
    return msgspec.json.decode(index.select(sql, *values)[0][0], type=list[int])


def first_outcome_counts(index: SampleIndex) -> dict[tuple[Line, Outcome], int]:
    """How many samples of each line had each outcome, before any regrade."""
    sql = "SELECT line, first_outcome, count(*) FROM results GROUP BY line, first_outcome"
    return {(line, outcome): count for line, outcome, count in index.select(sql)}


def last_order_of_lots(index: SampleIndex) -> dict[str, int]:
    """The sampling order of each lot's last sample."""
    sql = f"SELECT lot, max(sampling_order) FROM results WHERE lot IS NOT NULL AND {_IS_PRODUCT}"
    return dict(index.select(f"{sql} GROUP BY lot"))


def lot_summary(index: SampleIndex, name: str) -> Lot | None:
    """A lot's tally. None if no sample belongs to it."""
    name = name.strip()
    groups = index.select(
        "SELECT outcome, product, count(*), min(sampled), max(sampled), max(simulated) "
        f"FROM results WHERE lot = ? AND {_IS_PRODUCT} GROUP BY line, product_key, outcome",
        name,
    )
    if not groups:
        return None
    outcomes, products, counts, firsts, lasts, simulated = zip(*groups, strict=True)
    tally: Counter[Outcome] = Counter()
    for outcome, count in zip(outcomes, counts, strict=True):
        tally[outcome] += count
    spellings = {folded(product): product for product in products if product}
    return Lot(
        lot=name,
        first=min(firsts),
        last=max(lasts),
        samples=tally.total(),
        outcomes=dict(tally),
        products=sorted(spellings.values()),
        simulated=any(simulated),
    )


def all_series(index: SampleIndex, lot: str | None) -> list[Series]:
    """Each line and product that has measured samples. The one sampled last comes first."""
    sql, values = where({"lot = ?": lot and lot.strip()}, _IS_MEASURED)
    rows = index.select(
        f"SELECT line, product, count(*), max(sampling_order) AS last FROM results WHERE {sql} "
        "GROUP BY line, product_key ORDER BY last DESC",
        *values,
    )
    return [Series(line, product, count) for line, product, count, _ in rows]


def grade_counts(index: SampleIndex, lot: str, series: Series) -> dict[str, int]:
    """How many of a lot's samples have each grade, in the order of their scores."""
    sql = (
        "SELECT grade, count(*) FROM results WHERE lot = ? AND line = ? AND product_key IS ? "
        f"AND grade IS NOT NULL AND {_IS_PRODUCT} GROUP BY grade ORDER BY avg(score), grade"
    )
    return dict(index.select(sql, lot.strip(), series.line, folded(series.product)))


def last_measured(
    index: SampleIndex, only: SampleFilter, series: Series, limit: int
) -> list[MeasuredSample]:
    """The last measured samples of a series, oldest first."""
    sql, values = _where(only)
    rows = index.select(
        f"SELECT recipe, recipe_digest, resolution_um, layout, features, {RESULT_COLUMNS} "
        f"FROM {_table(only)} CROSS JOIN measured USING (sampling_order) "
        f"WHERE {sql} AND line = ? AND product_key IS ? AND {_IS_MEASURED} {_NEWEST_FIRST} LIMIT ?",
        *values,
        series.line,
        folded(series.product),
        limit,
    )
    offsets = {}
    for layout, names in index.select("SELECT layout, names FROM layouts"):
        numbered = enumerate(msgspec.json.decode(names, type=list[str]))
        offsets[layout] = {name: number * _FLOAT.size for number, name in numbered}
    return [
        MeasuredSample(
            _result(result), recipe, digest, resolution_um, layout, offsets[layout], packed
        )
        for recipe, digest, resolution_um, layout, packed, *result in reversed(rows)
    ]


def last_unmeasured(
    index: SampleIndex, only: SampleFilter, series: Series, after: int, limit: int
) -> list[int]:
    """The sampling orders of a series' samples that could not be measured, newest first.

    A failed sample that names no product may be of any product, so it is included.
    """
    sql, values = _where(only)
    rows = index.select(
        f"SELECT sampling_order FROM {_table(only)} WHERE {sql} AND line = ? "
        "AND coalesce(product_key = ?, product_key IS NULL) AND outcome = 'unmeasured' "
        f"AND sampling_order > ? {_NEWEST_FIRST} LIMIT ?",
        *values,
        series.line,
        folded(series.product),
        after,
        limit,
    )
    return [order for (order,) in rows]


def _where(only: SampleFilter) -> tuple[str, list[object]]:
    numbers = None if only.acquisitions is None else msgspec.json.encode(only.acquisitions).decode()
    conditions: dict[str, object] = {
        "line = ?": only.line,
        "lot = ?": only.lot and only.lot.strip(),
        "product_key = ?": folded(only.product),
        "sample_id = ?": only.sample_id,
        "instr(words, ?)": folded(only.text),
        "grade = ?": only.grade,
        "outcome = ?": only.outcome,
        "sampled >= ?": only.since,
        "sampled < ?": only.until,
        "sampling_order < ?": only.before,
        "acquisition IN (SELECT value FROM json_each(?))": numbers,
    }
    if only.without_references or only.lot or only.product:
        return where(conditions, _IS_PRODUCT)
    return where(conditions)


def _table(only: SampleFilter) -> str:
    """SQLite cannot know that a lot has far fewer samples than a line, so it is told."""
    return "results INDEXED BY by_lot" if only.lot else "results"


def _result(row: Sequence[Any]) -> Result:
    result = Result(*row)
    return replace(result, regraded=bool(result.regraded), simulated=bool(result.simulated))
