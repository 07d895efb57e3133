"""What both links do: keep a place in the station's log, follow it, and raise their own alarm."""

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
from surfgrade.protocols.commands import Concern, Status
from surfgrade.protocols.events import Event

ANSWER_S = 3.0
T = TypeVar("T")
log = structlog.get_logger()


class Place(Struct, frozen=True):
    """The last event that was dealt with."""

    log_id: str | None = None
    seq: int = 0
    time: str = ""  # tells it from the event of that number in another log

    @classmethod
    def of(cls, event: Event) -> Self:
        return cls(event.log_id, event.seq, event.time)


def recall(path: Path, shape: type[T]) -> T:
    """What a link has stored, or a blank. To start again loses no event."""
    try:
        return load_json(path, shape) if path.exists() else shape()
    except InputError as error:
        log.warning("starting afresh", reason=str(error))
        return shape()


def resume(client: Client, place: Place) -> Place:
    """The same place if this log has that event, as a restored one may; else the log's start.

    Once is enough: the log can be exchanged only while the station and its children are down.
    """
    status = client.status()
    is_within = 0 < place.seq <= status.last_seq
    if is_within and next(client.events(place.seq - 1, follow=False)).time == place.time:
        return Place(status.log_id, place.seq, place.time)
    if place.seq:
        log.warning("starting afresh", reason=f"the log no longer has our event {place.seq}")
    return Place(status.log_id)


def follow(config: Config, place: Place, take: Callable[[Event], object]) -> None:
    """Hand over each later event, on another thread. While `take` blocks, they wait in the log."""

    def run() -> None:
        try:
            with Client(config) as client:
                for event in client.events(Cursor(place.log_id, place.seq)):
                    take(event)
        except Exception:
            log.exception("cannot follow the log")
        os._exit(1)  # or the link would look alive, with results that never change

    threading.Thread(target=run, name="events", daemon=True).start()


class Lookout:
    """Asks the station how it is, and tells it how the link is. For one thread at a time."""

    def __init__(self, client: Client, source: Literal["opcua", "mqtt"]) -> None:
        self._client, self._source = client, source
        self._told: Concern | None = None

    def status(self) -> Status | None:
        try:
            return self._client.status()
        except NoAnswer:
            return None

    def report(self, trouble: str | None) -> None:
        """Call it again and again: only a change is sent, or what the station did not hear."""
        concern = Concern(self._source, trouble and trouble[:2000])
        if concern != self._told:
            self._told = None
            with contextlib.suppress(NoAnswer):
                self._client.concern(concern)
                self._told = concern
