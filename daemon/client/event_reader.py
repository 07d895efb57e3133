"""How a client reads a station's events, each once and in order."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from typing import get_args

import msgspec
import zmq

from surfgrade.daemon.process.link import DECODE_ERRORS, NoAnswer, StationError, connect
from surfgrade.protocols import commands
from surfgrade.protocols.endpoints import Endpoints
from surfgrade.protocols.events import Event, Heartbeat, decode_event

_SILENCE_S = 5.0
_KNOWN_EVENT_TYPES = [kind.__struct_config__.tag for kind in get_args(Event)]
_published: msgspec.json.Decoder[Event | Heartbeat] = msgspec.json.Decoder(Event | Heartbeat)
# Not structlog: unless it is configured, it prints to the standard output of the user's program.
log = logging.getLogger("surfgrade.client")


class CursorNotInLog(StationError):
    """The cursor belongs to another event log, or lies after the end of this one."""

    code = "cursor_not_in_log"


class UnreadableEvent(StationError):
    """An event of a known type cannot be read. To skip it would lose a result."""

    code = "unreadable_event"


class Cursor(msgspec.Struct, frozen=True):
    """A place in one event log. Store the last event's cursor to resume after that event."""

    log_id: str | None
    seq: int


class _AnyEvent(msgspec.Struct):
    type: object = None


class EventReader:
    """Combines the stored events with those that are published. Any thread may use it."""

    def __init__(self, endpoints: Endpoints, page_after: Callable[[int], commands.Events]) -> None:
        """`page_after` asks the station for the stored events that follow an event's number."""
        self._endpoints = endpoints
        self._page_after = page_after

    def follow(self, cursor: Cursor, deadline: float, stop: threading.Event) -> Iterator[Event]:
        """Take the next event as it is published, and replay whenever a message shows a gap."""
        for message in self._listen(deadline, stop):
            if message.log_id == cursor.log_id:
                if isinstance(message, Heartbeat):
                    if message.last_seq == cursor.seq:
                        continue
                elif message.seq <= cursor.seq:
                    continue
                elif message.seq == cursor.seq + 1:
                    cursor = Cursor(message.log_id, message.seq)
                    yield message
                    continue
            try:
                for event, after_event in self.replay(cursor):
                    cursor = after_event
                    if event:
                        yield event
            except NoAnswer as error:  # the next heartbeat starts the replay again
                log.info("a replay is tried again: %s", error)

    def replay(self, cursor: Cursor) -> Iterator[tuple[Event | None, Cursor]]:
        """Yield each stored event with the cursor after it, and last the cursor alone.

        None stands in for an event of an unknown type.
        """
        seq = cursor.seq
        log_id = cursor.log_id
        while True:
            page = self._page_after(seq)
            if log_id not in (None, page.log_id):
                raise CursorNotInLog(
                    f"the station has another event log now ({page.log_id}, not {log_id}), "
                    "in which the cursor means nothing: start again from 0"
                )
            if seq > page.last_seq:
                raise CursorNotInLog(f"the log ends at event {page.last_seq}, before event {seq}")
            log_id = page.log_id
            for body in page.events:
                seq += 1
                yield _decode_stored(body, seq), Cursor(log_id, seq)
            if seq >= page.last_seq or not page.events:
                yield None, Cursor(log_id, seq)
                return

    def _listen(self, deadline: float, stop: threading.Event) -> Iterator[Event | Heartbeat]:
        """Yield what the station publishes, which may have gaps. Reconnect after a silence."""
        while time.monotonic() < deadline and not stop.is_set():
            with connect(zmq.SUB, self._endpoints.events) as socket:
                socket.subscribe(b"")
                while (left_s := deadline - time.monotonic()) > 0 and not stop.is_set():
                    if not socket.poll(math.ceil(1000 * min(left_s, _SILENCE_S))):
                        break
                    try:
                        message = _published.decode(socket.recv_multipart()[-1])
                    except DECODE_ERRORS as error:
                        # If it was an event, the next message shows the gap and it is replayed.
                        log.info("a published message is ignored: %s", error)
                        continue
                    yield message


def _decode_stored(body: msgspec.Raw, seq: int) -> Event | None:
    """Decode an event from the log. Returns None if this release does not know its type."""
    try:
        return decode_event(body)
    except DECODE_ERRORS as error:
        if _type_of(body) not in _KNOWN_EVENT_TYPES:
            return None
        raise UnreadableEvent(
            f"event {seq} cannot be read: install the station's release of surfgrade here, "
            f"or run `surfgrade verify` on the station ({error})"
        ) from error


def _type_of(body: msgspec.Raw) -> object:
    try:
        return msgspec.json.decode(body, type=_AnyEvent).type
    except DECODE_ERRORS:
        return None
