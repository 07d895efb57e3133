"""The station at this moment, as a screen shows it."""

import re
import sqlite3
from typing import Annotated, Literal

from msgspec import Meta, Struct

from surfgrade.daemon.config.station import Config
from surfgrade.daemon.store.database import reading
from surfgrade.daemon.store.queries import default_id
from surfgrade.daemon.web.index import Index
from surfgrade.daemon.web.results import Result
from surfgrade.daemon.web.search import IS_PRODUCT, results
from surfgrade.protocols.commands import Status
from surfgrade.protocols.events import Alarm, Line

_RECENT = 6
_PARTS: dict[Line, dict[str, str]] = {  # by the source of their alarms
    "powder": {"turntable": "Turntable", "camera": "Camera", "reconstruction": "Reconstruction"},
    "coating": {"csi": "Instrument", "inbox": "Inbox", "export": "Exports"},
}


class Progress(Struct, frozen=True):
    sample_id: str
    step: str
    share: Annotated[float | None, Meta(description="Of the photos, while they are taken")]
    waiting: Annotated[int, Meta(description="Further samples of the line")]


class Part(Struct, frozen=True):
    name: str
    state: Literal["ok", "alarm", "absent"]


class LineView(Struct, frozen=True):
    line: Line
    can_capture: bool
    progress: Progress | None
    recent: Annotated[list[Result], Meta(description="The newest first, whatever its outcome")]
    parts: list[Part]
    products: list[str]


class Live(Struct, frozen=True):
    """Without the station, there is only `lost`: nothing in here is ever stale."""

    lost: Annotated[str | None, Meta(description="Why the station's state is not known")]
    status: Status | None = None
    lines: list[LineView] = []
    is_indexed: Annotated[bool, Meta(description="If not, `recent` may lack older samples")] = True
    alarms: Annotated[list[Alarm], Meta(description="One about the whole station stands once")] = []


def live_view(config: Config, status: Status, index: Index) -> Live:
    with reading(index.data) as database:
        index.catch_up()  # after this reading began, so that a sample is in one or the other
        lines = [
            _line_view(config, status, index, database, line)
            for line in _PARTS
            if line in config.lines
        ]
    alarms = {(alarm.source, alarm.reason): alarm for alarm in reversed(status.alarms)}
    oldest_first = sorted(alarms.values(), key=lambda alarm: alarm.since)
    return Live(None, status, lines, index.share == 1, oldest_first)


def _line_view(
    config: Config, status: Status, index: Index, database: sqlite3.Connection, line: Line
) -> LineView:
    own, table = status.lines[line], config.lines[line]
    recent = results(index, {"line = ?": line}, _RECENT, IS_PRODUCT)
    can_capture = own.activity != "not configured"
    sounding = {alarm.source for alarm in status.alarms if alarm.line == line}
    parts = [
        Part(name, "alarm" if source in sounding else "ok")
        for source, name in _PARTS[line].items()
        if can_capture and (source != "csi" or "csi" in table.parts() or source in sounding)
    ]
    if table.reference:
        parts.append(Part("Reference", "alarm" if "reference" in sounding else "ok"))
    parts.append(Part("Model", "ok" if own.model or table.models else "absent"))
    products = list(dict.fromkeys(filter(None, (table.product, *table.models))))
    return LineView(line, can_capture, _progress(status, database, line), recent, parts, products)


def _progress(status: Status, database: sqlite3.Connection, line: Line) -> Progress | None:
    row = database.execute(
        "SELECT acquisition, sample_id, state, count(*) OVER () AS count FROM samples "
        "WHERE state != 'done' AND state IN ('triggered', 'capturing', 'queued', 'held') "
        "AND regrading = 0 AND coalesce(line, 'coating') = ? "
        "ORDER BY state != 'capturing', acquisition LIMIT 1",
        [line],
    ).fetchone()
    if not row:
        return None
    name, activity = row["sample_id"] or default_id(row["acquisition"]), status.lines[line].activity
    step = {
        "triggered": "waiting to start",
        "capturing": "starting" if activity == "idle" else activity,
        "queued": status.jobs.get(name, "").partition(": ")[2] or "waiting for a worker",
        "held": "waiting for the rest of its file",
    }[row["state"]]
    photo = re.fullmatch(r"photo (\d+) of (\d+)", step)
    share = int(photo[1]) / int(photo[2]) if photo else None
    return Progress(name, step, share, row["count"] - 1)
