"""What both measuring lines do: take their triggers one at a time, on a thread of their own."""

import contextlib
import sqlite3
import threading
import time
from collections.abc import Callable
from typing import Protocol, Self

import structlog

from surfgrade.daemon.process.alarms import Alarms
from surfgrade.daemon.store.samples import Sample, Samples
from surfgrade.drivers.devices import DeviceError
from surfgrade.protocols.events import Line

_PACE_S = 0.05
_AFTER_ERROR_S = 5.0
_INTERRUPTED = "the station stopped before the sample was captured: trigger it again"
log = structlog.get_logger()


class Stopping(Exception):
    pass


class Pace:
    """Through this a line says what it is doing, shows that it lives, and learns when to stop."""

    def __init__(self) -> None:
        self.activity = "idle"
        self.stopping = threading.Event()
        self.ticked = time.monotonic()

    def tick(self) -> None:
        self.ticked = time.monotonic()
        if self.stopping.is_set():
            raise Stopping

    def wait(self, duration_s: float) -> None:
        self.stopping.wait(duration_s)
        self.tick()


class Sequence(Protocol):
    pace: Pace
    devices: tuple[str, ...]  # the sources of its alarms; the first takes the blame by default

    def objection(self, waiting: int) -> str | None:
        """Why a trigger cannot be taken, with so many samples yet to be captured."""

    def capture(self, sample: Sample) -> None:
        """Queue the sample for a worker, or raise DeviceError."""

    def idle(self) -> None: ...

    def close(self) -> None: ...


class LineThread:
    def __init__(
        self,
        line: Line,
        sequence: Sequence,
        samples: Samples,
        alarms: Alarms,
        pause: Callable[[], str | None],
    ) -> None:
        """`pause` says why no capture may start."""
        self._line, self._sequence, self._samples, self._alarms = line, sequence, samples, alarms
        self._pace, self._own_fault = sequence.pace, ""
        self._pause, self._has_worked = pause, False
        # A dead share can block a call for good, and that must not keep the station from ending.
        self._thread = threading.Thread(target=self._run, name=line, daemon=True)

    def __enter__(self) -> Self:
        self._leftovers = self._uncaptured()  # what is on the table now need not be what was then
        with contextlib.suppress(sqlite3.OperationalError):  # on a full disk, the thread does it
            self._fail_leftovers()
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._pace.stopping.set()
        self._thread.join(20)
        self._leftovers = self._uncaptured()
        with contextlib.suppress(sqlite3.OperationalError):  # or else the next start does it
            self._fail_leftovers()

    def needs_restart(self, limit_s: float) -> bool:
        """From another thread: a line that is stuck cannot say so itself.

        If it has been stuck from the start, another restart would only stop the other line.
        """
        if is_stuck := time.monotonic() - self._pace.ticked > limit_s:
            reason = (
                f"the line has been stuck in one call for over {limit_s:g} s: "
                "check the network share and the disk"
            )
            self._alarms.sound(self._line, "station", "station_error", reason)
        return is_stuck and self._has_worked

    def _run(self) -> None:
        with contextlib.closing(self._sequence), contextlib.suppress(Stopping):
            while True:
                self._pace.wait(_PACE_S)
                try:
                    self._step()
                    self._alarms.clear(self._line, "station")
                    self._has_worked = True
                except Stopping:
                    raise
                except Exception as error:
                    log.exception("line error", line=self._line)
                    self._own_fault = f"{type(error).__name__}: {error}"
                    self._alarms.sound(self._line, "station", "station_error", self._own_fault)
                    self._pace.wait(_AFTER_ERROR_S)
                finally:
                    self._pace.activity = "idle"

    def _step(self) -> None:
        self._fail_leftovers()
        for sample in self._samples.in_state("capturing", self._line):  # left by the error above
            self._samples.fail(sample, "station_error", f"capture broke off: {self._own_fault}")
        self._sequence.idle()
        for sample in self._samples.in_state("triggered", self._line)[:1]:
            if reason := self._pause():
                self._samples.fail(sample, "refused", reason)
                return
            started, devices = time.monotonic(), self._sequence.devices
            self._samples.start_capture(sample)
            try:
                self._sequence.capture(sample)
            except DeviceError as error:
                self._alarms.sound(self._line, error.source or devices[0], error.code, str(error))
                self._samples.fail(sample, error.code, str(error))
            else:
                self._alarms.clear(self._line, *devices)
                seconds = round(time.monotonic() - started, 2)
                log.info("captured", line=self._line, sample_id=sample.sample_id, seconds=seconds)

    def _uncaptured(self) -> list[Sample]:
        in_state = self._samples.in_state
        return in_state("capturing", self._line) + in_state("triggered", self._line)

    def _fail_leftovers(self) -> None:
        while self._leftovers:
            self._samples.fail(self._leftovers[0], "interrupted", _INTERRUPTED)
            del self._leftovers[0]
