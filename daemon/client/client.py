"""The Python client of a running station."""

import hashlib
import math
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Self, TypeVar

import msgspec
from msgspec import UNSET, UnsetType

from surfgrade.daemon.client.event_reader import Cursor as Cursor
from surfgrade.daemon.client.event_reader import EventReader
from surfgrade.daemon.client.links import LinkPool
from surfgrade.daemon.client.products import ProductCalls
from surfgrade.daemon.config.station import Config, load_config
from surfgrade.daemon.process.link import StationError
from surfgrade.daemon.store.queries import default_id
from surfgrade.protocols import commands
from surfgrade.protocols.events import Event, Line

A = TypeVar("A")
_answers: msgspec.json.Decoder[commands.Answer] = msgspec.json.Decoder(commands.Answer)


class RequestRefused(StationError):
    """The station answered that it will not do what was asked."""

    code = "refused"


@dataclass(frozen=True, slots=True)
class Ticket:
    """A trigger that the station has accepted."""

    acquisition: int
    sample_id: str
    _client: "Client"
    _cursor: Cursor

    def wait(self, timeout_s: float | None = None) -> Event:
        """Return the sample's `grade` or `failed` event. Waits through restarts of the station."""
        for event in self._client.events(self._cursor, timeout_s=timeout_s):
            if event.acquisition == self.acquisition:
                return event
        raise TimeoutError(f"sample {self.sample_id} has no result after {timeout_s} s")


class Client:
    """Sends commands to a station and reads its events. Any number of threads may share it.

    Give the station's config file, a key file, or the station's port. `by` says on whose behalf
    the commands are sent, for the station's record of them.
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
        self.by = by
        self._links = LinkPool(config.endpoints.commands)
        self._events = EventReader(config.endpoints, self._page_after)
        self._timeout_s = timeout_s
        self.products = ProductCalls(self._ask, self._upload, lambda: self.by)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connections to the station."""
        self._links.close()

    def status(self) -> commands.Status:
        """Return the state of the station: its work, its disk, its lines and its alarms."""
        return self._ask(commands.Health(), commands.Status)

    def trigger(
        self,
        line: Line,
        sample_id: str | None = None,
        lot: str | None = None,
        product: str | None = None,
        reference: bool = False,
        *,
        dose_g: float | None = None,
        values: Mapping[str, float] | None = None,
        key: str | None = None,
    ) -> Ticket:
        """Ask a line to take a sample.

        `reference` says that the line's reference artefact is in place, and not a product.
        `dose_g` is the mass of this heap, from which its density is computed. `values` are
        process values by name. A trigger that is repeated with the same `key` starts no new sample.
        """
        if dose_g is not None and not math.isfinite(dose_g):  # JSON would send it as null
            raise RequestRefused(f"a dose of {dose_g} g is not possible")
        trigger = commands.Trigger(
            line, sample_id, lot, product, reference, dose_g, _finite(values or {}), key, by=self.by
        )
        accepted = self._ask(trigger, commands.Accepted)
        cursor = Cursor(accepted.log_id, accepted.after_seq)
        return Ticket(accepted.acquisition, accepted.sample_id, self, cursor)

    def repeatability(
        self, line: Line, count: int = 10, product: str | None = None
    ) -> list[Ticket]:
        """Have a rig pour one heap and photograph it `count` times. Returns a ticket for each."""
        study = commands.RepeatabilityStudy(line, count, product, by=self.by)
        first = self._ask(study, commands.Accepted)
        cursor = Cursor(first.log_id, first.after_seq)
        numbers = range(first.acquisition, first.acquisition + count)
        return [Ticket(number, default_id(number), self, cursor) for number in numbers]

    def changeover(
        self, line: Line, lot: str | None = None, product: str | UnsetType | None = UNSET
    ) -> None:
        """Set the lot of a line's next samples, and their product if that changes too.

        A product of None stands for the one in station.toml.
        """
        self._ask(commands.Changeover(line, lot, product, by=self.by), commands.Noted)

    def send_readings(self, line: Line, values: Mapping[str, float | None]) -> None:
        """Tell the plant's present process values, which the line's next samples take."""
        self._ask(commands.Readings(line, _finite(values)), commands.Noted)

    def enter(
        self, entries: Sequence[commands.Entry], *, skip_unknown: bool = False
    ) -> commands.Noted:
        """Store process values and panel grades for samples or lots: all of them, or none."""
        for entry in entries:
            _finite(entry.values)
        upload = self._upload(msgspec.json.encode(entries))
        enter = commands.Enter(upload=upload, skip_unknown=skip_unknown, by=self.by)
        return self._ask(enter, commands.Noted)

    def correct(
        self,
        sample_id: str,
        *,
        reason: str,
        new_sample_id: str | None = None,
        lot: str | UnsetType | None = UNSET,
        product: str | None = None,
        acquisition: int | None = None,
    ) -> None:
        """Correct a finished sample's names. With another product, it is also graded again."""
        correct = commands.Correct(
            sample_id, reason, acquisition, new_sample_id, lot, product, by=self.by
        )
        self._ask(correct, commands.Noted)

    def hold(self, line: Line, reason: str | None = None) -> int:
        """Have a line refuse product triggers until `release`. A capture in progress goes on.

        Returns the number of waiting triggers that this has ended.
        """
        return self._ask(commands.Hold(line, reason, by=self.by), commands.Noted).samples

    def release(self, line: Line) -> None:
        """End a line's hold."""
        self._ask(commands.Release(line, by=self.by), commands.Noted)

    def cancel(self, line: Line, sample_id: str | None = None) -> int:
        """End a line's capture and waiting triggers, or only that sample, and return their number.

        Each ends in a `FailedEvent` with the code `cancelled`.
        """
        return self._ask(commands.Cancel(line, sample_id, by=self.by), commands.Noted).samples

    def label(
        self,
        sample_id: str,
        grade: str | None,
        specimen: str | None = None,
        acquisition: int | None = None,
        panellist: str | None = None,
    ) -> None:
        """Enter the panel's grade for a measured sample. A grade of None withdraws the label.

        With `panellist`, it is that person's grade, which is combined with those of the others.
        """
        label = commands.EnterLabel(sample_id, grade, specimen, acquisition, panellist, by=self.by)
        self._ask(label, commands.Noted)

    def regrade(
        self,
        line: Line,
        sample_id: str | None = None,
        lot: str | None = None,
        product: str | None = None,
        *,
        reason: str | None = None,
    ) -> int:
        """Queue archived samples again, and return their number. Each ends in a `RegradeEvent`.

        A pass or a fail is changed only if a `reason` is given.
        """
        regrade = commands.Regrade(line, sample_id, lot, product, reason, by=self.by)
        return self._ask(regrade, commands.Noted).samples

    def retry(
        self, line: Line | None = None, sample_id: str | None = None, lot: str | None = None
    ) -> int:
        """Queue the samples that failed through no fault of their own, and return their number.

        Each ends in a `RegradeEvent`.
        """
        return self._ask(commands.Retry(line, sample_id, lot, by=self.by), commands.Noted).samples

    def test_notices(self, destination: str | None = None) -> int:
        """Have the station send a test to one destination or to all, and return their number.

        The station raises the alarm `notices` if a destination does not accept it.
        """
        return self._ask(commands.SendTestNotice(destination, by=self.by), commands.Noted).samples

    def set_schedule(self, line: Line, every_min: float | None) -> None:
        """Have a line trigger itself at this interval, or with None no longer."""
        _finite({"every_min": every_min})
        self._ask(commands.SetSchedule(line, every_min, by=self.by), commands.Noted)

    def set_mat_bars(self, line: Line, bars_mm: tuple[float, float] | None) -> None:
        """Give the measured x and y bars of a rig's mat, for its next samples."""
        self._ask(commands.SetMatBars(line, bars_mm, by=self.by), commands.Noted)

    def send_for_dashboard(
        self, command: commands.TakeTrialPhoto | commands.NoteDestination
    ) -> None:
        """Send one of the commands that only the station's own dashboard needs."""
        self._ask(command, commands.Noted)

    def set_service_alarm(self, alarm: commands.ServiceAlarm) -> None:
        """Raise or clear the alarm of one of the station's own services."""
        self._ask(alarm, commands.Noted)

    def events(
        self,
        since: int | Cursor = 0,
        follow: bool = True,
        timeout_s: float | None = None,
        stop: threading.Event | None = None,
    ) -> Iterator[Event]:
        """Yield every event after `since`, once and in order. Then, with `follow`, each new one.

        Following goes on through restarts of the station. It ends after `timeout_s`, or within
        seconds after `stop` is set. Events of a type that this release does not know are left out.
        """
        cursor = since if isinstance(since, Cursor) else Cursor(None, since)
        if follow:
            deadline = math.inf if timeout_s is None else time.monotonic() + timeout_s
            yield from self._events.follow(cursor, deadline, stop or threading.Event())
        else:
            yield from (event for event, _ in self._events.replay(cursor) if event)

    def _page_after(self, seq: int) -> commands.Events:
        return self._ask(commands.Replay(seq), commands.Events)

    def _upload(self, document: bytes) -> str:
        """Send a document in parts, and return the checksum by which a command names it."""
        sha256 = hashlib.sha256(document).hexdigest()
        for offset in range(0, len(document), commands.UPLOAD_PART_BYTES):
            part = document[offset : offset + commands.UPLOAD_PART_BYTES]
            self._ask(commands.Upload(sha256, offset, part), commands.Noted)
        return sha256

    def _ask(self, command: commands.Command, expected: type[A]) -> A:
        request = msgspec.json.encode(command)
        with self._links.borrow() as link:
            answer = link.ask_and_decode(request, self._timeout_s, _answers.decode)
        if isinstance(answer, commands.Refused):
            raise RequestRefused(answer.reason)
        if not isinstance(answer, expected):
            raise StationError(f"the station gave an answer of the wrong type: {answer}")
        return answer


def _finite(values: Mapping[str, float | None]) -> dict[str, float | None]:
    """JSON would send NaN or infinity as null, which means that there is no value."""
    for name, value in values.items():
        if value is not None and not math.isfinite(value):
            raise RequestRefused(f"the value of {name} is {value}: give a finite number")
    return {name: None if value is None else float(value) for name, value in values.items()}
