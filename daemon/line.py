"""What both measuring lines do: take their triggers one at a time, on a thread of their own."""

import threading
import time
from typing import Protocol, Self

import structlog

from surfgrade.daemon.samples import Sample, Samples
from surfgrade.drivers.devices import DeviceError
from surfgrade.protocols.events import Line

_PACE_S = 0.05
_AFTER_ERROR_S = 5.0
_INTERRUPTED = "the station stopped before the sample was captured: trigger it again"
log = structlog.get_logger()


class Stopping(Exception):
    pass


class Pace:
    """Through this a line says what it is doing, and learns when to stop."""

    def __init__(self) -> None:
        self.activity = "idle"
        self.fault: str | None = None
        self.stopping = threading.Event()

    def tick(self) -> None:
        if self.stopping.is_set():
            raise Stopping

    def wait(self, duration_s: float) -> None:
        self.stopping.wait(duration_s)
        self.tick()


class Sequence(Protocol):
    pace: Pace

    def objection(self, waiting: int) -> str | None:
        """Why a trigger cannot be taken, with so many samples yet to be captured."""

    def capture(self, sample: Sample) -> None:
        """Queue the sample for a worker, or raise DeviceError."""

    def idle(self) -> None: ...


class LineThread:
    def __init__(self, line: Line, sequence: Sequence, samples: Samples) -> None:
        self._line, self._sequence, self._samples = line, sequence, samples
        self._pace = sequence.pace
        self._thread = threading.Thread(target=self._run, name=line)

    def __enter__(self) -> Self:
        self._fail_uncaptured()  # what is on the table now need not be what was triggered then
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._pace.stopping.set()
        self._thread.join()
        self._fail_uncaptured()

    def _run(self) -> None:
        own_fault = None  # unlike a device's, it is over as soon as a step succeeds
        while not self._pace.stopping.wait(_PACE_S):
            try:
                self._step()
                if self._pace.fault is own_fault:
                    self._pace.fault = None
            except Stopping:
                return
            except Exception as error:
                log.exception("line error", line=self._line)
                self._pace.fault = own_fault = f"{type(error).__name__}: {error}"
                self._pace.stopping.wait(_AFTER_ERROR_S)
            finally:
                self._pace.activity = "idle"

    def _step(self) -> None:
        for sample in self._samples.in_state("capturing", self._line):  # left by the error above
            self._samples.fail(sample, "station_error", f"capture broke off: {self._pace.fault}")
        self._sequence.idle()
        for sample in self._samples.in_state("triggered", self._line)[:1]:
            started = time.monotonic()
            self._samples.start_capture(sample)
            try:
                self._sequence.capture(sample)
            except DeviceError as error:
                self._pace.fault = str(error)
                self._samples.fail(sample, error.code, str(error))
            else:
                self._pace.fault = None
                seconds = round(time.monotonic() - started, 2)
                log.info("captured", line=self._line, sample_id=sample.sample_id, seconds=seconds)

    def _fail_uncaptured(self) -> None:
        for state in ("capturing", "triggered"):
            for sample in self._samples.in_state(state, self._line):
                self._samples.fail(sample, "interrupted", _INTERRUPTED)
