"""Talking to a running station."""

import math
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Self, TypeVar

import msgspec
import zmq

from surfgrade.daemon.config.station import Config, load_config
from surfgrade.daemon.process.link import Link, NoAnswer, StationError, connect
from surfgrade.protocols import commands
from surfgrade.protocols.events import Event, Heartbeat, Line, decode_event

_SILENCE_S = 5.0
_answers: msgspec.json.Decoder[commands.Answer] = msgspec.json.Decoder(commands.Answer)
_news: msgspec.json.Decoder[Event | Heartbeat] = msgspec.json.Decoder(Event | Heartbeat)
A = TypeVar("A")


class Cursor(msgspec.Struct, frozen=True):
    """A place in one event log. Store the last event's to resume after it."""

    log_id: str | None
    seq: int


@dataclass(frozen=True, slots=True)
class Ticket:
    """A trigger that the station has accepted."""

    acquisition: int
    sample_id: str
    _client: "Client"
    _cursor: Cursor

    def wait(self, timeout_s: float | None = None) -> Event:
        """The sample's `grade` or `failed` event. Waits through restarts of the station."""
        for event in self._client.events(self._cursor, timeout_s=timeout_s):
            if event.acquisition == self.acquisition:
                return event
        raise TimeoutError(f"sample {self.sample_id} has no result after {timeout_s} s")


class Client:
    """For one thread. Give the station's config file, or its port.

    `by` says on whose behalf it sends commands, for the station's record of them.
    """

    def __init__(
        self,
        config: str | PathLike[str] | Config = "station.toml",
        *,
        port: int | None = None,
        timeout_s: float = 5.0,
        by: str | None = None,
    ) -> None:
        if not isinstance(config, Config):
            config = Config(port=port) if port else load_config(Path(config))
        self._endpoints, self.by = config.endpoints, by
        self._link, self._timeout_s = Link(self._endpoints.commands), timeout_s

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._link.close()

    def status(self) -> commands.Status:
        return self._ask(commands.Health(), commands.Status)

    def trigger(
        self,
        line: Line,
        sample_id: str | None = None,
        lot: str | None = None,
        product: str | None = None,
        reference: bool = False,
    ) -> Ticket:
        """`reference` says that the line's reference artefact is in place, and no product."""
        trigger = commands.Trigger(line, sample_id, lot, product, reference, by=self.by)
        taken = self._ask(trigger, commands.Accepted)
        return Ticket(
            taken.acquisition, taken.sample_id, self, Cursor(taken.log_id, taken.after_seq)
        )

    def label(
        self,
        sample_id: str,
        grade: str | None,
        specimen: str | None = None,
        acquisition: int | None = None,
    ) -> None:
        """The panel's grade for a sample that was measured; None withdraws it."""
        self._ask(
            commands.Enter(sample_id, grade, specimen, acquisition, by=self.by), commands.Noted
        )

    def regrade(
        self,
        line: Line,
        sample_id: str | None = None,
        lot: str | None = None,
        product: str | None = None,
    ) -> int:
        """How many samples were queued. Each ends in a `RegradeEvent`."""
        return self._ask(
            commands.Regrade(line, sample_id, lot, product, by=self.by), commands.Noted
        ).samples

    def concern(self, concern: commands.Concern) -> None:
        """For the station's own services."""
        self._ask(concern, commands.Noted)

    def events(
        self,
        since: int | Cursor = 0,
        follow: bool = True,
        timeout_s: float | None = None,
        stop: threading.Event | None = None,
    ) -> Iterator[Event]:
        """Every event after `since`, once and in order; then, if following, each new one.

        Following outlasts restarts of the station, and ends only after `timeout_s`, or within
        seconds of `stop` being set.
        """
        cursor = since if isinstance(since, Cursor) else Cursor(None, since)
        if not follow:
            yield from self._replay(cursor)
            return
        deadline = math.inf if timeout_s is None else time.monotonic() + timeout_s
        for news in self._listen(deadline, stop or threading.Event()):
            if isinstance(news, Heartbeat):
                newest, following = news.last_seq, []
            else:
                newest, following = news.seq, [news] * (news.seq == cursor.seq + 1)
            is_known = news.log_id == cursor.log_id
            went_back = isinstance(news, Heartbeat) and newest < cursor.seq
            if is_known and newest <= cursor.seq and not went_back:
                continue
            try:
                for event in following if is_known and following else self._replay(cursor):
                    yield event
                    cursor = Cursor(event.log_id, event.seq)
                cursor = Cursor(cursor.log_id or news.log_id, cursor.seq)
            except NoAnswer:
                continue  # the next heartbeat brings us back here

    def _replay(self, cursor: Cursor) -> Iterator[Event]:
        while True:
            page = self._ask(commands.Replay(cursor.seq), commands.Events)
            if cursor.log_id not in (None, page.log_id):
                raise StationError(
                    f"the station has another event log now ({page.log_id}, not {cursor.log_id}), "
                    "in which the cursor means nothing: start again from 0"
                )
            if cursor.seq > page.last_seq:
                raise StationError(f"the log ends at event {page.last_seq}, before {cursor.seq}")
            yield from map(decode_event, page.events)
            cursor = Cursor(page.log_id, cursor.seq + len(page.events))
            if cursor.seq >= page.last_seq:
                return

    def _listen(self, deadline: float, stop: threading.Event) -> Iterator[Event | Heartbeat]:
        """What is published, which may have gaps. A silent connection is made anew."""
        while time.monotonic() < deadline and not stop.is_set():
            with connect(zmq.SUB, self._endpoints.events) as socket:
                socket.subscribe(b"")
                while (left_s := deadline - time.monotonic()) > 0 and not stop.is_set():
                    if not socket.poll(math.ceil(1000 * min(left_s, _SILENCE_S))):
                        break
                    yield _news.decode(socket.recv_multipart()[-1])

    def _ask(self, command: commands.Command, expected: type[A]) -> A:
        answer = _answers.decode(self._link.ask(msgspec.json.encode(command), self._timeout_s))
        if not isinstance(answer, expected):
            raise StationError(answer.reason if isinstance(answer, commands.Refused) else answer)
        return answer
