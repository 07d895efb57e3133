"""What every kind of line provides, and the thread that runs a line.

A line takes its triggers one at a time. Between them it looks after its devices and its inbox.
"""

import contextlib
import sqlite3
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, Self

import structlog

from surfgrade.daemon.config.lines import LineConfig
from surfgrade.daemon.lines.control import CaptureEnded, LineControl
from surfgrade.daemon.maintenance.disk import Disk
from surfgrade.daemon.process.alarms import Alarms
from surfgrade.daemon.process.threads import Stopping
from surfgrade.daemon.store.archive import Archive
from surfgrade.daemon.store.database import Database
from surfgrade.daemon.store.faults import storage_fault_code
from surfgrade.daemon.store.sample_row import Sample
from surfgrade.daemon.store.samples import Samples
from surfgrade.drivers.devices import DeviceError, DeviceTimeout
from surfgrade.protocols.commands import Trigger

POLL_S = 0.05
INTERRUPTED = "the station stopped before the sample was captured: trigger it again"
INBOX_HANGS_AFTER_S = 60.0
_INBOX_HANGS = "the inbox does not answer: check its network share"
_NO_DEVICE = "line"  # the source of the alarms of a line that names no device
_AFTER_ERROR_S = 5.0
_JOIN_S = 20.0
log = structlog.get_logger()


@dataclass(frozen=True, slots=True, kw_only=True)
class LineContext:
    """The parts of the station that a line may use."""

    name: str
    database: Database
    samples: Samples
    archive: Archive
    alarms: Alarms
    disk: Disk
    control: LineControl  # with the clock; every wait goes through it
    trigger: Callable[[str], None]  # triggers this line; takes the origin, as "the start input"
    settings: Callable[[], LineConfig]  # with the changes that commands have made since the start


class Line(Protocol):
    """A kind of line. `refusal` is called by any thread, and the rest by the line's own."""

    # The sources of its alarms, which a successful capture clears. A DeviceError that names no
    # source belongs to the first. It may be empty.
    devices: tuple[str, ...]

    def refusal(self, trigger: Trigger, waiting: int) -> str | None:
        """Why the trigger cannot be taken, with so many samples yet to be captured."""

    def capture(self, sample: Sample) -> None:
        """Take the sample and queue it for a worker, or raise DeviceError."""

    def idle(self) -> None:
        """Called many times a second while no sample is being captured."""

    def close(self) -> None:
        """Let go of the devices, because the station is stopping."""


class LineThread:
    """Runs one line, from entering the context until leaving it."""

    def __init__(self, line: Line, context: LineContext) -> None:
        self.line = line
        self.control = context.control
        self._name = context.name
        self._database = context.database
        self._samples = context.samples
        self._alarms = context.alarms
        self._disk = context.disk
        self._leftovers: list[Sample] = []
        self._last_error = ""
        self._has_worked = False
        self._thread = threading.Thread(target=self._run, name=self._name, daemon=True)

    def __enter__(self) -> Self:
        self._interrupt_uncaptured()  # what is on the table now need not be what was there then
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.control.stopping.set()
        self._thread.join(_JOIN_S)
        self._interrupt_uncaptured()

    def refusal(self, trigger: Trigger, waiting: int) -> str | None:
        """Say why the line cannot take the trigger. Any thread may call this."""
        if self._inbox_hangs():
            return _INBOX_HANGS
        return self.line.refusal(trigger, waiting)

    def end_capture(self, sample: Sample, code: str, reason: str) -> None:
        """Fail a sample that is not captured yet, without waiting for the line's thread."""
        self._samples.fail(sample, code, reason)
        self._database.after_commit(lambda: self.control.interrupt(sample.acquisition))

    def poll(self) -> None:
        """If the inbox hangs, say so and end the line's triggers. Call this from another thread."""
        if not self._inbox_hangs():
            return
        cause = f"It has not answered for {self.control.silent_for_s:.0f} s."
        self._alarms.activate("inbox", DeviceTimeout.code, cause, line=self._name)
        with self._database.transaction():
            for sample in self._samples.uncaptured(self._name):
                self.end_capture(sample, DeviceTimeout.code, _INBOX_HANGS)

    def needs_restart(self, limit_s: float) -> bool:
        """Raise the alarm for a line that is stuck. Call this from another thread.

        If the line has been stuck from the start, or waits for a network share, a restart would
        only stop the other lines.
        """
        if self.control.is_reading_inbox or self.control.silent_for_s <= limit_s:
            return False
        cause = f"It has not moved for over {limit_s:g} s."
        self._alarms.activate("station", "stuck", cause, line=self._name)
        return self._has_worked

    def _inbox_hangs(self) -> bool:
        return self.control.is_reading_inbox and self.control.silent_for_s > INBOX_HANGS_AFTER_S

    def _run(self) -> None:
        with contextlib.closing(self.line), contextlib.suppress(Stopping):
            while True:
                self.control.wait(POLL_S)
                try:
                    self._step()
                    self._alarms.clear("station", line=self._name)
                    self._has_worked = True
                except Stopping:
                    raise
                except Exception as error:
                    log.exception("line error", line=self._name)
                    self._last_error = f"{type(error).__name__}: {error}"
                    code = storage_fault_code(error) or "station_error"
                    self._alarms.activate("station", code, line=self._name, detail=error)
                    self.control.wait(_AFTER_ERROR_S)
                finally:
                    self.control.report("idle")

    def _step(self) -> None:
        self._fail_leftovers()
        for sample in self._samples.in_state("capturing", self._name):  # left by an error
            self._samples.fail(sample, "station_error", f"capture broke off: {self._last_error}")
        self.line.idle()
        triggered = self._samples.in_state("triggered", self._name)
        if not triggered:
            return
        if reason := self._disk.pause_reason():
            self._samples.fail(triggered[0], "refused", reason)
        else:
            self._capture(triggered[0])

    def _capture(self, sample: Sample) -> None:
        started = self.control.clock.monotonic()
        sources = self.line.devices or (_NO_DEVICE,)
        try:
            with self.control.capturing(sample.acquisition):
                if not self._samples.start_capture(sample):
                    raise CaptureEnded
                with self._database.waiting_out_locks(self.control.tick):
                    self.line.capture(sample)
        except CaptureEnded:
            log.info("capture broken off", line=self._name, sample_id=sample.sample_id)
        except DeviceError as error:
            self._alarms.activate(
                error.source or sources[0],
                error.code,
                str(error),
                line=self._name,
                sample=sample,
                detail=error.detail,
            )
            self._samples.fail(sample, error.code, str(error), detail=error.detail)
        else:
            self._alarms.clear(*sources, line=self._name)
            seconds = round(self.control.clock.monotonic() - started, 2)
            log.info("captured", line=self._name, sample_id=sample.sample_id, seconds=seconds)

    def _interrupt_uncaptured(self) -> None:
        self._leftovers = self._samples.uncaptured(self._name)
        # On a full disk, the thread does it later, or else the next start does.
        with contextlib.suppress(sqlite3.OperationalError):
            self._fail_leftovers()

    def _fail_leftovers(self) -> None:
        while self._leftovers:
            self._samples.fail(self._leftovers[0], "interrupted", INTERRUPTED)
            del self._leftovers[0]
