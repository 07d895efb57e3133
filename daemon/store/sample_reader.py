"""Looking up samples by their number, their state or their place in a queue."""

from collections.abc import Collection

import msgspec

from surfgrade.daemon.store.database import Database
from surfgrade.daemon.store.queries import LAST_REGRADE
from surfgrade.daemon.store.sample_row import Sample
from surfgrade.daemon.store.states import State
from surfgrade.protocols.events import (
    Event,
    decode_event,
)

IS_OPEN = "state != 'done'"  # lets SQLite use the index of open samples


class SampleReader:
    """The part of `Samples` that changes nothing. Any thread may call it."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, acquisition: int) -> Sample:
        """The sample with this number, which must exist."""
        return self._select("acquisition = ?", acquisition)[0]

    def reference_of(self, acquisition: int) -> str | None:
        """The artefact of that sample, if there is such a sample and it is a check for drift."""
        return next((each.reference for each in self._select("acquisition = ?", acquisition)), None)

    def requested_as(self, request_id: bytes) -> Sample | None:
        """The sample that a request with this id has started, if any."""
        return next(iter(self._select("request_id = ?", request_id)), None)

    def in_state(self, state: State, line: str | None = None) -> list[Sample]:
        """Oldest first."""
        where = f"{IS_OPEN} AND state = ?1 AND (?2 IS NULL OR +line = ?2)"
        return self._select(f"{where} ORDER BY regrading, acquisition", state, line)

    def uncaptured(self, line: str | None = None) -> list[Sample]:
        """Those that are being captured or are still to be."""
        return self.in_state("capturing", line) + self.in_state("triggered", line)

    def next_jobs(self, count: int, *, engines: Collection[str], with_files: bool) -> list[Sample]:
        """The first queued samples that a worker with these engines could measure."""
        return self._select(
            f"{IS_OPEN} AND state = 'queued' AND iif(json_extract(input, '$.kind') = 'photos', "
            "json_extract(input, '$.engine') IN (SELECT value FROM json_each(?)), ?) "
            "ORDER BY regrading, sampling_order LIMIT ?",
            as_json(list(engines)),
            with_files,
            count,
        )

    def first_job_beyond(self, engines: Collection[str]) -> Sample | None:
        """The first new photo set that waits for an engine other than these."""
        found = self._select(
            f"{IS_OPEN} AND state = 'queued' AND regrading = 0 "
            "AND json_extract(input, '$.engine') NOT IN (SELECT value FROM json_each(?)) "
            "ORDER BY sampling_order LIMIT 1",
            as_json(list(engines)),
        )
        return found[0] if found else None

    def first_awaiting_verdict(self) -> list[Sample]:
        """The earliest sample in the state `measured` of each line, product and artefact."""
        return self._select(
            "sampling_order IN (SELECT min(sampling_order) FROM samples "
            f"WHERE {IS_OPEN} AND state = 'measured' GROUP BY +line, product, reference) "
            "ORDER BY sampling_order"
        )

    def stored_result(self, sample: Sample) -> str:
        """What was given to `await_verdict`."""
        sql = "SELECT result FROM samples WHERE acquisition = ?"
        return str(self._database.run(sql, sample.acquisition)[0][0])

    def has_failed(self, acquisition: int) -> bool:
        """Whether the sample ended in `failed`, and no retry has measured it since."""
        sql = (
            "SELECT 1 FROM samples WHERE acquisition = ? AND state = 'done' AND measured_on IS NULL"
        )
        return bool(self._database.run(sql, acquisition))

    def current_result(self, acquisition: int) -> Event:
        """The event that counts now, of a sample that has one."""
        sql = (
            f"SELECT coalesce({LAST_REGRADE}, body) FROM events AS ending "
            "WHERE acquisition = ? AND type IN ('grade', 'failed')"
        )
        return decode_event(self._database.run(sql, acquisition)[0][0])

    def count_pending(self) -> int:
        """How many samples are still to get an event, those of a regrade included."""
        sql = (
            f"SELECT (SELECT count(*) FROM samples WHERE {IS_OPEN}) "
            "+ (SELECT count(*) FROM regrade_backlog)"
        )
        return int(self._database.run(sql)[0][0])

    def _select(self, where: str, *values: object) -> list[Sample]:
        rows = self._database.run(f"SELECT * FROM samples WHERE {where}", *values)
        return [Sample.from_row(row) for row in rows]


def as_json(value: object) -> str:
    """A value as text for a column or a query."""
    return msgspec.json.encode(value).decode()
