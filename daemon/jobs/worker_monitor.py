"""Which workers there are, and the alarms for when they are absent, outdated or keep crashing."""

from collections import deque
from dataclasses import dataclass

from surfgrade.daemon.process.alarms import Alarms
from surfgrade.daemon.process.clock import Clock
from surfgrade.daemon.store.samples import RELEASE, Samples
from surfgrade.protocols import jobs

CRASHES_FOR_ALARM = 3
CRASH_WINDOW_S = 600.0
ABSENT_FOR_ALARM_S = 10.0
_START_UP_S = 60.0  # the station's own workers may take this long on a busy machine
_SILENT_S = 3 * jobs.RENEW_S
_REFUSAL_LASTS_S = 15.0


@dataclass(slots=True)
class _Worker:
    engines: list[str]
    last_heard: float


class WorkerMonitor:
    """Only the main loop calls it."""

    def __init__(self, samples: Samples, alarms: Alarms, clock: Clock, own_workers: int) -> None:
        self._samples = samples
        self._alarms = alarms
        self._clock = clock
        self._workers: dict[str, _Worker] = {}
        self._crashes: deque[tuple[float, str]] = deque(maxlen=CRASHES_FOR_ALARM)
        self._last_heard = clock.monotonic() + (_START_UP_S if own_workers else 0)
        self._engine_lacking_since: float | None = None
        self._last_refusal = -_REFUSAL_LASTS_S

    def admit(self, claim: jobs.Claim) -> str | None:
        """Note a worker's claim. Returns the reason if that worker must get no work."""
        if claim.release != RELEASE:
            theirs = claim.release or "0.2.0 or earlier"
            self._last_refusal = self._clock.monotonic()
            cause = f"Worker {claim.worker} runs {theirs}, and the station runs {RELEASE}."
            self._alarms.activate("release", "wrong_release", cause)
            return f"this worker runs {theirs}: install surfgrade {RELEASE}, which the station runs"
        self._workers[claim.worker] = _Worker(claim.engines, 0.0)
        self.hear(claim.worker)
        return None

    def hear(self, worker: str) -> None:
        """Note a sign of life."""
        self._last_heard = self._clock.monotonic()
        if worker in self._workers:
            self._workers[worker].last_heard = self._last_heard

    def engines_of(self, worker: str) -> list[str]:
        return self._workers[worker].engines if worker in self._workers else []

    def forget(self, worker: str) -> None:
        self._workers.pop(worker, None)

    def note_crash(self, how: str) -> None:
        self._crashes.append((self._clock.monotonic(), how))

    def note_success(self) -> None:
        self._crashes.clear()

    def count(self) -> int:
        """How many workers have been heard in the last seconds."""
        now = self._clock.monotonic()
        return sum(1 for each in self._workers.values() if now - each.last_heard < _SILENT_S)

    def silent(self) -> list[str]:
        """The workers that have not been heard for as long as a lease lasts."""
        oldest = self._clock.monotonic() - jobs.LEASE_S
        return [name for name, each in self._workers.items() if each.last_heard < oldest]

    def update_alarms(self) -> None:
        now = self._clock.monotonic()
        if now - self._last_refusal >= _REFUSAL_LASTS_S:
            self._alarms.clear("release")
        recent = [how for when, how in self._crashes if now - when < CRASH_WINDOW_S]
        if len(recent) >= CRASHES_FOR_ALARM:
            self._alarms.activate("workers", "workers_crashing", detail=f"a worker {recent[-1]}")
        elif now - self._last_heard > ABSENT_FOR_ALARM_S:
            self._alarms.activate("workers", "no_workers")
        else:
            self._check_engines(now)

    def _check_engines(self, now: float) -> None:
        engines = {engine for worker in self._workers.values() for engine in worker.engines}
        sample = self._samples.first_job_beyond(engines) if self._workers else None
        if sample is None or self._engine_lacking_since is None:
            self._engine_lacking_since = now if sample else None
            self._alarms.clear("workers")
        elif now - self._engine_lacking_since > ABSENT_FOR_ALARM_S:
            cause = f"The engine is {sample.engine}."
            self._alarms.activate("workers", "no_engine", cause, sample=sample)
