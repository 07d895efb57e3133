"""What the links do: keep a place in the station's log, follow the log, and raise an alarm."""

import contextlib
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Literal, Self, TypeVar

import structlog
from msgspec import Struct

from surfgrade.analysis.documents import load_json
from surfgrade.analysis.errors import InputError
from surfgrade.daemon.client.client import Client, Cursor
from surfgrade.daemon.config.station import Config
from surfgrade.daemon.process.link import NoAnswer
from surfgrade.protocols.commands import ServiceAlarm, Status
from surfgrade.protocols.events import Event

ANSWER_S = 3.0  # how long a link waits for the station
_LONGEST_TEXT = 2000
T = TypeVar("T")
log = structlog.get_logger()


class Place(Struct, frozen=True):
    """The last event that a link has dealt with."""

    log_id: str | None = None
    seq: int = 0
    time: str = ""  # tells it from the event with the same number in another log

    @classmethod
    def of(cls, event: Event) -> Self:
        """The place just after an event."""
        return cls(event.log_id, event.seq, event.time)


def load_state(path: Path, shape: type[T]) -> T:
    """What a link has stored. If that is missing or damaged, the link starts from event 1."""
    try:
        return load_json(path, shape) if path.exists() else shape()
    except InputError as error:
        log.warning("starting afresh", reason=str(error))
        return shape()


def resume(client: Client, place: Place) -> Place:
    """The same place if the log has that event, as a restored log may. Otherwise the log's start.

    One check at the start is enough: the log can be replaced only while the station is stopped.
    """
    status = client.status()
    if 0 < place.seq <= status.last_seq:
        event = next(client.events(place.seq - 1, follow=False))
        if event.time == place.time:
            return Place(status.log_id, place.seq, place.time)
    if place.seq:
        log.warning("starting afresh", reason=f"the log no longer has our event {place.seq}")
    return Place(status.log_id)


def follow(config: Config, place: Place, take: Callable[[Event], object]) -> None:
    """Call `take` with each later event, on a new thread. Events wait while it blocks."""

    def run() -> None:
        try:
            with Client(config) as client:
                for event in client.events(Cursor(place.log_id, place.seq)):
                    take(event)
        except Exception:
            log.exception("cannot follow the log")
        os._exit(1)  # or the link would look alive, with results that never change

    threading.Thread(target=run, name="events", daemon=True).start()


class StationContact:
    """Gets the station's status, and sets the link's own alarm. For one thread at a time."""

    def __init__(self, client: Client, source: Literal["opcua", "mqtt", "notices"]) -> None:
        self._client = client
        self._source = source
        self._reported: ServiceAlarm | None = None

    def status(self) -> Status | None:
        """None if the station does not answer."""
        try:
            return self._client.status()
        except NoAnswer:
            return None

    def set_alarm(self, reason: str | None, detail: str | None = None) -> None:
        """Raise the alarm, or clear it with None. Call this often: only a change is sent."""
        alarm = ServiceAlarm(
            self._source,
            reason=reason and reason[:_LONGEST_TEXT],
            detail=detail and detail[:_LONGEST_TEXT],
        )
        if alarm != self._reported:
            self._reported = None  # if the station does not answer, it is sent again next time
            with contextlib.suppress(NoAnswer):
                self._client.set_service_alarm(alarm)
                self._reported = alarm
