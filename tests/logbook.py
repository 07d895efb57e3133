"""Writes made-up events straight into a station's database, which must not be in use."""

from datetime import UTC, datetime, timedelta

import msgspec

from surfgrade.daemon.process.clock import timestamp
from surfgrade.daemon.store.database import Database
from surfgrade.daemon.store.eventlog import EventLog
from surfgrade.protocols.events import FailedEvent, GradeEvent, RegradeEvent, Source

_JUDGED = {
    **{"line": "coating", "grade": "5", "confidence": 0.9, "reason": None, "features": {}},
    **{"valid_fraction": 1.0, "recipe": "coating", "model": None, "simulated": True},
}


class Logbook:
    def __init__(self, data, start=datetime(2026, 3, 1, 12, tzinfo=UTC), step_min=15):
        self.database, self.time, self._step = Database(data), start, timedelta(minutes=step_min)
        self._log = EventLog(self.database)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.database.__exit__()

    def grade(self, sample_id, **fields):
        return self._first(GradeEvent, sample_id, _JUDGED | fields)

    def fail(self, sample_id, **fields):
        failure = {"line": "coating", "code": "device_error", "reason": "the script failed"}
        return self._first(FailedEvent, sample_id, failure | fields)

    def regrade(self, event, **fields):
        return self._append(RegradeEvent, msgspec.structs.asdict(event) | fields)

    def take(self):
        """Take a sample now. Give the number as `acquisition` when it gets its result."""
        ((acquisition,),) = self.database.run(
            "INSERT INTO samples (accepted, after_seq, state, line) "
            "VALUES (?, 0, 'queued', 'coating') RETURNING acquisition",
            timestamp(self.time),
        )
        return acquisition

    def _first(self, kind, sample_id, fields):
        """As release 0.2.0 stored it, unless the fields say more."""
        fields = {"lot": None, "archive": None, "source": Source("a.datx", None)} | fields
        acquisition = fields.get("acquisition") or self.take()
        is_photos = fields["source"].name == "photos"
        self.database.run(
            "UPDATE samples SET state = 'done', line = ?, measured_on = ?, sample_id = ?, lot = ?, "
            "product = ?, reference = ?, input = ?, sampled = accepted, sampling_order = ? "
            "WHERE acquisition = ?",
            fields["line"] or "coating",
            fields["line"] if kind is GradeEvent else None,
            *(sample_id, fields["lot"], fields.get("product"), fields.get("reference")),
            '{"kind": "photos"}' if is_photos else '{"kind": "surface"}',
            fields.get("sampling_order", acquisition),
            acquisition,
        )
        return self._append(kind, fields | {"acquisition": acquisition, "sample_id": sample_id})

    def _append(self, kind, fields):
        self.time += self._step
        place = {"log_id": self._log.log_id, "seq": self._log.last_seq + 1, "station": "station"}
        self._log.append(event := kind(**fields | place | {"time": timestamp(self.time)}))
        return event
