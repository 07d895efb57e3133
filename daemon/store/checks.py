"""A line's checks for drift, in the order in which they were taken."""

from surfgrade.daemon.store.database import Database
from surfgrade.protocols.events import Event, GradeEvent, decode_event

_ENDED = (
    "SELECT body FROM samples CROSS JOIN events USING (acquisition) "
    "WHERE line = ? AND reference = ? AND type IN ('grade', 'failed')"
)
_OPEN = "SELECT 1 FROM samples WHERE line = ? AND reference = ? AND state != 'done'"
_PASSED = "json_extract(body, '$.passed')"
_RESOLUTION = "json_extract(body, '$.resolution_um')"
_END_OF_ORDER = 2**63 - 1


class ReferenceChecks:
    """The measurements of one artefact on one line. Any thread may ask."""

    def __init__(self, database: Database, line: str, artefact: str) -> None:
        self._database = database
        self._which = (line, artefact)

    def first_passed(self, *, with_resolution: bool) -> GradeEvent | None:
        """Of the checks with a resolution, which photos have from recipe version 2, or without."""
        event = self._first(
            f"{_ENDED} AND {_PASSED} AND ({_RESOLUTION} IS NOT NULL) = ? ORDER BY sampling_order",
            with_resolution,
        )
        return event if isinstance(event, GradeEvent) else None

    def latest(self) -> Event | None:
        """The last check that has ended, whether or not it could be measured."""
        return self._first(f"{_ENDED} ORDER BY sampling_order DESC")

    def latest_decided(self, before: int | None = None) -> GradeEvent | None:
        """The last check that passed or showed a drift, before that place in the sampling order."""
        event = self._first(
            f"{_ENDED} AND sampling_order < ? AND {_PASSED} IS NOT NULL "
            "ORDER BY sampling_order DESC",
            before or _END_OF_ORDER,
        )
        return event if isinstance(event, GradeEvent) else None

    def is_one_under_way(self) -> bool:
        return bool(self._database.run(_OPEN, *self._which))

    def is_one_undecided(self, before: int | None) -> bool:
        """Whether a check was taken before that place in the sampling order, and has not ended."""
        return bool(self._database.run(f"{_OPEN} AND sampling_order < ?", *self._which, before))

    def _first(self, sql: str, *values: object) -> Event | None:
        rows = self._database.run(f"{sql} LIMIT 1", *self._which, *values)
        return decode_event(rows[0][0]) if rows else None
