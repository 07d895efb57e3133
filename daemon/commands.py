"""Commands that change something. Each is recorded in the transaction that carries it out."""

from collections.abc import Iterator
from pathlib import Path

import msgspec
import structlog
from msgspec import Struct

from surfgrade.daemon.lines.triggers import Triggers
from surfgrade.daemon.store.database import Database, reading
from surfgrade.daemon.store.eventlog import EventLog, timestamp
from surfgrade.daemon.store.history import enter_label, queue_again
from surfgrade.daemon.transport.access import AccessControl, Caller
from surfgrade.protocols.commands import (
    LEAST_TRIGGER_ID_BYTES,
    Accepted,
    Enter,
    Noted,
    Refused,
    Regrade,
    Trigger,
)

Order = Trigger | Enter | Regrade
Outcome = Accepted | Noted | Refused
log = structlog.get_logger()


class Record(Struct, frozen=True):
    time: str
    key: str | None
    address: str
    command: Order
    answer: Outcome


class Orders:
    def __init__(
        self, database: Database, events: EventLog, triggers: Triggers, access: AccessControl
    ) -> None:
        self._database, self._events, self._triggers, self._access = (
            database,
            events,
            triggers,
            access,
        )

    def take(self, caller: Caller, request_id: bytes, order: Order) -> Outcome:
        command = msgspec.json.encode(order).decode()
        with self._database.transaction():
            if reason := caller.refusal("orders"):
                answer: Outcome = Refused(reason)
                if not self._access.should_report(caller, "orders"):
                    return answer
                log.warning("command refused", key=caller.key, address=caller.address)
            elif earlier := self._answer_before(request_id, command):
                return earlier
            else:
                answer = self._carry_out(order, request_id)
            self._database.run(
                "INSERT INTO commands VALUES (NULL, ?, ?, ?, ?, ?, ?)",
                *(timestamp(), caller.key, caller.address, request_id, command),
                msgspec.json.encode(answer).decode(),
            )
        return answer

    def _answer_before(self, request_id: bytes, command: str) -> Outcome | None:
        """A short id may well be used again for the same words, and is taken for a new request."""
        if len(request_id) < LEAST_TRIGGER_ID_BYTES:
            return None
        sql = "SELECT answer FROM commands WHERE request_id = ? AND command = ?"
        rows = self._database.run(sql, request_id, command)
        answers = (msgspec.json.decode(row[0], type=Outcome) for row in rows)
        return next((answer for answer in answers if isinstance(answer, Noted)), None)

    def _carry_out(self, order: Order, request_id: bytes) -> Outcome:
        if isinstance(order, Enter):
            return enter_label(self._database, order)
        if isinstance(order, Regrade):
            return queue_again(self._database, order)
        if len(request_id) < LEAST_TRIGGER_ID_BYTES:
            return Refused("a trigger needs a request id that is never reused: use a UUID")
        if isinstance(sample := self._triggers.from_client(order, request_id), Refused):
            return sample
        return Accepted(sample.acquisition, sample.sample_id, self._events.log_id, sample.after_seq)


def recorded(data: Path) -> Iterator[Record]:
    with reading(data) as database:
        for row in database.execute("SELECT * FROM commands ORDER BY number"):
            command = msgspec.json.decode(row["command"], type=Order)
            answer = msgspec.json.decode(row["answer"], type=Outcome)
            yield Record(row["time"], row["key"], row["address"], command, answer)
