"""Finding samples and lots in the index."""

from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from surfgrade.daemon.store.database import reading
from surfgrade.daemon.store.eventlog import timestamp
from surfgrade.daemon.store.queries import where
from surfgrade.daemon.web.index import COLUMNS, Index
from surfgrade.daemon.web.problems import Problem
from surfgrade.daemon.web.results import Outcome, Result
from surfgrade.protocols.commands import Label
from surfgrade.protocols.events import Line

Number = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Indexed = Annotated[float, Meta(description="Below 1 while older samples are still being indexed")]
IS_PRODUCT = "outcome != 'reference'"


class Asked(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """The parameters or the body of a request."""


class Filter(Asked, frozen=True, kw_only=True):
    line: Line | None = None
    lot: Label | None = None
    product: Label | None = None
    since: Annotated[date | None, Meta(description="First day, in the station's time")] = None
    until: Annotated[date | None, Meta(description="Last day, in the station's time")] = None

    def conditions(self) -> dict[str, object]:
        return {
            "line = ?": self.line,
            "lot = ?": self.lot,
            "product = ?": self.product,
            "time >= ?": self.since and _midnight(self.since, 0),
            "time < ?": self.until and _midnight(self.until, 1),
        }


class Query(Filter, frozen=True, kw_only=True):
    q: Annotated[Label | None, Meta(description="Part of an id, lot, product or file name")] = None
    grade: Label | None = None
    outcome: Outcome | None = None

    def conditions(self) -> dict[str, object]:
        return super().conditions() | {
            "instr(words, ?)": self.q and self.q.strip().casefold(),
            "grade = ?": self.grade,
            "outcome = ?": self.outcome,
        }


class Search(Query, frozen=True, kw_only=True):
    before: Annotated[Number | None, Meta(description="The `next` of the page before")] = None
    limit: Annotated[int, Meta(ge=1, le=1000)] = 50


class Found(Struct, frozen=True):
    samples: Annotated[list[Result], Meta(description="The newest first")]
    total: int
    next: int | None
    indexed: Indexed


class LotSearch(Asked, frozen=True, kw_only=True):
    q: Annotated[Label | None, Meta(description="Part of the lot's name")] = None
    before: Annotated[Number | None, Meta(description="The `next` of the page before")] = None
    limit: Annotated[int, Meta(ge=1, le=1000)] = 50


class Lot(Struct, frozen=True):
    lot: str
    first: str
    last: str
    samples: int
    outcomes: dict[Outcome, int]
    products: list[str]
    simulated: Annotated[bool, Meta(description="Whether any of its samples is")]


class Lots(Struct, frozen=True):
    lots: Annotated[list[Lot], Meta(description="The one last sampled comes first")]
    next: int | None
    indexed: Indexed


def table(conditions: dict[str, object]) -> str:
    """To walk through by `seq`. SQLite cannot know that a lot is narrower than a line."""
    return "results INDEXED BY by_lot" if conditions.get("lot = ?") else "results"


def results(index: Index, conditions: dict[str, object], limit: int, *always: str) -> list[Result]:
    sql, values = where(conditions, *always)
    sql = f"SELECT {COLUMNS} FROM {table(conditions)} WHERE {sql} ORDER BY seq DESC LIMIT {limit}"
    return [_result(row) for row in index.ask(sql, *values)]


def search(index: Index, asked: Search) -> Found:
    share, (sql, values) = index.share, where(asked.conditions())
    ((total,),) = index.ask(f"SELECT count(*) FROM results WHERE {sql}", *values)
    conditions = asked.conditions() | {"seq < ?": asked.before}
    page = results(index, conditions, min(asked.limit + 1, total))
    following = page[-2].seq if page[asked.limit :] else None
    return Found(_with_labels(index, page[: asked.limit]), total, following, share)


def acquisitions(index: Index, asked: Query) -> list[int]:
    sql, values = where(asked.conditions())
    sql = f"SELECT json_group_array(acquisition) FROM results WHERE {sql}"
    return msgspec.json.decode(index.ask(sql, *values)[0][0], type=list[int])


def lots(index: Index, asked: LotSearch) -> Lots:
    sql = f"SELECT lot, max(seq) FROM results WHERE lot IS NOT NULL AND {IS_PRODUCT} GROUP BY lot"
    share, part = index.share, (asked.q or "").strip().casefold()
    found = [
        (seq, name)
        for name, seq in index.ask(sql)
        if part in name.casefold() and (asked.before is None or seq < asked.before)
    ]
    page = sorted(found, reverse=True)[: asked.limit]
    following = page[-1][0] if len(found) > len(page) else None
    return Lots([lot(index, name) for _, name in page], following, share)


def lot(index: Index, name: str) -> Lot:
    groups = index.ask(
        "SELECT outcome, product, count(*), min(time), max(time), max(simulated) FROM results "
        f"WHERE lot = ? AND {IS_PRODUCT} GROUP BY line, product, outcome",
        name,
    )
    if not groups:
        raise Problem(404, f"no sample is of lot {name}")
    outcomes, products, counts, firsts, lasts, simulated = zip(*groups, strict=True)
    tally = {each: sum(g[2] for g in groups if g[0] == each) for each in outcomes}
    names = sorted(set(filter(None, products)))
    return Lot(name, min(firsts), max(lasts), sum(counts), tally, names, any(simulated))


def _result(row: Sequence[Any]) -> Result:
    its = Result(*row)
    return msgspec.structs.replace(its, regraded=bool(its.regraded), simulated=bool(its.simulated))


def _with_labels(index: Index, page: list[Result]) -> list[Result]:
    sql = (
        "SELECT acquisition, grade FROM labels "
        "WHERE acquisition IN (SELECT value FROM json_each(?)) ORDER BY rowid"
    )
    with reading(index.data) as database:
        labels = dict(database.execute(sql, [str([its.acquisition for its in page])]).fetchall())
    return [msgspec.structs.replace(its, panel_grade=labels.get(its.acquisition)) for its in page]


def _midnight(day: date, days_on: int) -> str:
    day = min(max(day, date(1971, 1, 1)), date(9998, 1, 1))
    return timestamp(datetime.combine(day + timedelta(days_on), time()))
