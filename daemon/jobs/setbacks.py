"""What happens to a good sample whose job did not end in a result: it waits, or is tried again."""

from collections.abc import Iterable

import structlog

from surfgrade.daemon.process.alarms import Alarms
from surfgrade.daemon.process.clock import Clock
from surfgrade.daemon.store.sample_row import Sample
from surfgrade.daemon.store.samples import Samples

MOST_TRIES = 3
REST_S = 5.0
ENGINE_PAUSE_S = 30.0
log = structlog.get_logger()


class Setbacks:
    """Counts a sample's tries, and keeps the `worker` alarm. Only the main loop calls it."""

    def __init__(self, samples: Samples, alarms: Alarms, clock: Clock) -> None:
        self._samples = samples
        self._alarms = alarms
        self._clock = clock
        self._rest_ends: dict[int, float] = {}  # by acquisition
        self._pause_ends: dict[tuple[str, str], float] = {}  # by worker and engine
        self._postponed: set[int] = set()

    def resting(self) -> set[int]:
        """The samples that are not to be lent again just yet."""
        now = self._clock.monotonic()
        self._rest_ends = {each: end for each, end in self._rest_ends.items() if end > now}
        return set(self._rest_ends)

    def usable_engines(self, worker: str, engines: Iterable[str]) -> list[str]:
        now = self._clock.monotonic()
        self._pause_ends = {each: end for each, end in self._pause_ends.items() if end > now}
        return [engine for engine in engines if (worker, engine) not in self._pause_ends]

    def pause_engine(self, worker: str, engine: str) -> None:
        """Without this, a queue of heaps that cannot be measured would keep the worker busy."""
        self._pause_ends[worker, engine] = self._clock.monotonic() + ENGINE_PAUSE_S

    def postpone(
        self,
        sample: Sample,
        code: str,
        cause: str = "",
        *,
        detail: BaseException | str | None = None,
    ) -> None:
        """A resource is missing. That is not counted against the sample, however long it lasts."""
        self._rest_ends[sample.acquisition] = self._clock.monotonic() + REST_S
        self._postponed.add(sample.acquisition)
        self._alarms.activate("worker", code, cause, sample=sample, detail=detail)

    def note_progress(self, sample: Sample) -> None:
        """The sample was measured or found bad. Only one that has waited shows a resource back."""
        if sample.acquisition in self._postponed or not self._postponed:
            self._postponed.clear()
            self._alarms.clear("worker")

    def poll(self) -> None:
        """Clear the alarm if the samples that waited have ended in another way."""
        if self._postponed and self._samples.get(min(self._postponed)).state == "done":
            self._postponed.remove(min(self._postponed))
            if not self._postponed:
                self._alarms.clear("worker")

    def count_lost_worker(self, sample: Sample, worker: str, how: str) -> None:
        """The sample itself may be what kills its workers, so it gets only a few."""
        log.warning("job taken back", sample_id=sample.sample_id, worker=worker, how=how)
        reason = f"set aside after {MOST_TRIES} workers; the last one {how}"
        self._count_try(sample, "worker_lost", reason)

    def count_bug(self, sample: Sample, error: BaseException) -> None:
        """The station met an error of its own while it worked on the sample."""
        self._rest_ends[sample.acquisition] = self._clock.monotonic() + REST_S
        self._alarms.activate("worker", "station_error", sample=sample, detail=error)
        reason = f"the station met an error of its own in {MOST_TRIES} tries: see its log"
        self._count_try(sample, "station_error", reason)

    def _count_try(self, sample: Sample, code: str, reason: str) -> None:
        if sample.workers_lost + 1 < MOST_TRIES:
            self._samples.count_lost_worker(sample)
        else:
            self._samples.fail(sample, code, f"{sample.source.name}: {reason}")
