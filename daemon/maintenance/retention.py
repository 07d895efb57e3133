"""Making room: which samples' raw files are moved or deleted, and when, as [storage] asks.

The oldest go first. Deleting cannot be undone, so it has three guards: ages do not depend on the
system's clock (ages.py), the rate is limited, and nothing is deleted for a goal that is out of
reach. A sample that is labelled or still waiting is never deleted.
"""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from surfgrade.daemon.config.station import StorageConfig
from surfgrade.daemon.maintenance.ages import DAY_S, SampleAges
from surfgrade.daemon.maintenance.disk import Disk
from surfgrade.daemon.maintenance.forecast import Relief
from surfgrade.daemon.maintenance.relocation import Relocator, VolumeUnusable
from surfgrade.daemon.process.alarms import Alarms
from surfgrade.daemon.process.clock import Clock
from surfgrade.daemon.store.raw_files import RawFiles, SampleFolder

SOURCE = "retention"  # of its alarms
_HOUR_S = 3600.0
_BATCH = 100
_YOUNG_SAMPLES_LOOKED_PAST = 1000
_LEAST_AGE_S = _HOUR_S  # of a sample that is deleted for keep_free_gb
_IDLE_S = 2.0
_AFTER_FAULT_S = 10.0
_OUT_OF_REACH_S = 60.0
_RETRY_SAMPLE_S = 600.0
_MOST_FAILURES_IN_A_ROW = 5


class DeletionLimit:
    """Lets deletion keep up with production, but never empty the archive in a short time."""

    _AT_ONCE = 20
    _FOR_EACH_NEW_SAMPLE = 2
    _LEAST_PER_HOUR = 60
    _SHARE_PER_HOUR = 0.01  # of the samples that have files

    def __init__(self, files: RawFiles, clock: Clock) -> None:
        self._files = files
        self._clock = clock
        self._allowance = float(self._AT_ONCE)
        self._updated_at = clock.monotonic()
        self._last_acquisition = files.last_acquisition()

    def take(self) -> bool:
        """Return whether one more sample may be deleted now, and count it if so."""
        if self._allowance < 1:
            self._refill()
        if self._allowance < 1:
            return False
        self._allowance -= 1
        return True

    def _refill(self) -> None:
        now = self._clock.monotonic()
        last_acquisition = self._files.last_acquisition()
        per_hour = max(self._LEAST_PER_HOUR, self._SHARE_PER_HOUR * self._files.count_here())
        self._allowance += per_hour * (now - self._updated_at) / _HOUR_S
        self._allowance += self._FOR_EACH_NEW_SAMPLE * (last_acquisition - self._last_acquisition)
        self._allowance = min(self._allowance, max(self._AT_ONCE, per_hour / 60))
        self._updated_at = now
        self._last_acquisition = last_acquisition


@dataclass(frozen=True, slots=True)
class _Failure:
    sample: SampleFolder
    error: OSError
    retry_at: float


class Retention:
    """Moves or deletes one sample in each `step`. Other threads may only read `relief`."""

    def __init__(
        self,
        storage: StorageConfig,
        *,
        files: RawFiles,
        relocator: Relocator,
        ages: SampleAges,
        disk: Disk,
        alarms: Alarms,
        clock: Clock,
    ) -> None:
        self._storage = storage
        self._files = files
        self._relocator = relocator
        self._ages = ages
        self._disk = disk
        self._alarms = alarms
        self._clock = clock
        self._limit = DeletionLimit(files, clock)
        self._due: deque[SampleFolder] = deque()
        self._is_due_for_room = False
        self._failures: dict[int, _Failure] = {}  # by acquisition
        self._failures_in_a_row = 0
        self._unreachable_goal: str | None = None
        self._next_due_in_s: float | None = None
        self.relief: Relief | None = None

    def step(self) -> float:
        """Deal with one sample if one is due. Returns the seconds until the next step."""
        try:
            has_worked = self._work()
        except VolumeUnusable as error:
            self.relief = None
            self._due.clear()
            self._alarms.activate(SOURCE, error.code, str(error), detail=error.__cause__)
            return _AFTER_FAULT_S
        self.relief = self._relief()
        self._update_alarm()
        if self._failures_in_a_row >= _MOST_FAILURES_IN_A_ROW:
            self._failures_in_a_row = 0
            return _AFTER_FAULT_S
        if has_worked:
            return 0.0
        return _OUT_OF_REACH_S if self._unreachable_goal else _IDLE_S

    def _work(self) -> bool:
        if self._is_due_for_room and self._missing_bytes() <= 0:
            self._due.clear()
        if not self._due:
            self._forget_old_failures()
            for sample in self._without_failures(self._files.half_deleted()):
                self._try(self._relocator.finish_deleting, sample)
                return True
            self._plan()
        if not self._due:
            return False
        if volume := self._storage.move_to:
            self._try(lambda each: self._relocator.move(each, Path(volume)), self._due.popleft())
        elif self._limit.take():
            self._try(self._relocator.delete, self._due.popleft())
        else:
            return False
        return True

    def _try(self, action: Callable[[SampleFolder], None], sample: SampleFolder) -> None:
        """A sample that fails is passed over, so that it does not hold up the others."""
        try:
            action(sample)
        except OSError as error:
            retry_at = self._clock.monotonic() + _RETRY_SAMPLE_S
            self._failures[sample.acquisition] = _Failure(sample, error, retry_at)
            self._failures_in_a_row += 1
        else:
            self._failures.pop(sample.acquisition, None)
            self._failures_in_a_row = 0

    def _plan(self) -> None:
        """Choose the next samples: those that are too old, or else those whose room is needed."""
        storage = self._storage
        self._is_due_for_room = False
        self._unreachable_goal = None
        self._next_due_in_s = None
        if storage.keep_days:
            self._due.extend(islice(self._older_than(storage.keep_days * DAY_S), _BATCH))
        elif storage.move_to and not storage.keep_free_gb:
            self._due.extend(islice(self._candidates(), _BATCH))
        if not self._due and self._missing_bytes() > 0:
            self._is_due_for_room = True
            self._plan_for_room(self._missing_bytes())

    def _plan_for_room(self, missing_bytes: float) -> None:
        if self._storage.move_to:  # moving loses nothing, so it goes as far as it can
            self._due.extend(islice(self._candidates(), _BATCH))
            if not self._due:
                self._unreachable_goal = f"{self._goal()} No sample is left to move."
            return
        chosen: list[SampleFolder] = []
        freed_bytes = 0
        for sample in self._older_than(_LEAST_AGE_S):
            if len(chosen) < _BATCH:
                chosen.append(sample)
            freed_bytes += sample.listed_bytes
            if freed_bytes >= missing_bytes:
                self._due.extend(chosen)
                return
        self._unreachable_goal = (
            f"{self._goal()} All samples that may be deleted hold only {freed_bytes / 1e9:.2f} GB."
        )

    def _older_than(self, age_s: float) -> Iterator[SampleFolder]:
        """Yield the samples of that age. Their order is trusted more than their dates.

        A date can be wrong if it was stored before the station watched its clock.
        """
        now = self._ages.now()
        dated_in_future: list[SampleFolder] = []
        young_count = 0
        earliest_believed = -math.inf
        for sample in self._candidates():
            accepted_at = self._ages.accepted_at(sample)
            if accepted_at > now + _HOUR_S:
                dated_in_future.append(sample)
            elif accepted_at > now - age_s:
                if not young_count:
                    # Either this date is too late, or those that follow and look old are too
                    # early. They are believed if they fit the date of the sample before it.
                    before = self._files.sample_before(sample)
                    earliest_believed = self._ages.accepted_at(before) if before else math.inf
                    self._next_due_in_s = accepted_at + age_s - now
                young_count += 1
                if young_count > _YOUNG_SAMPLES_LOOKED_PAST:
                    return
            elif accepted_at >= earliest_believed:
                yield from dated_in_future  # they came before this one, so they are older
                dated_in_future.clear()
                yield sample

    def _candidates(self) -> Iterator[SampleFolder]:
        files = self._files
        return self._without_failures(
            files.movable() if self._storage.move_to else files.deletable()
        )

    def _without_failures(self, samples: Iterable[SampleFolder]) -> Iterator[SampleFolder]:
        now = self._clock.monotonic()
        for sample in samples:
            failure = self._failures.get(sample.acquisition)
            if not failure or failure.retry_at <= now:
                yield sample

    def _forget_old_failures(self) -> None:
        """A failure that was not tried again concerns a sample that is no longer due."""
        oldest = self._clock.monotonic() - _RETRY_SAMPLE_S
        self._failures = {
            key: failure for key, failure in self._failures.items() if failure.retry_at > oldest
        }

    def _missing_bytes(self) -> float:
        if not self._storage.keep_free_gb:
            return 0.0
        return self._wanted_free_bytes() - self._disk.free_bytes

    def _wanted_free_bytes(self) -> float:
        """Room is made before capture would pause, even if keep_free_gb is lower than that."""
        return max((self._storage.keep_free_gb or 0) * 1e9, 1.1 * self._disk.reserve_bytes)

    def _goal(self) -> str:
        wanted_gb = self._wanted_free_bytes() / 1e9
        return f"{wanted_gb:.2f} GB should be free, and {self._disk.free_bytes / 1e9:.2f} GB is."

    def _relief(self) -> Relief | None:
        storage = self._storage
        if storage.keep_free_gb and not self._unreachable_goal:
            return Relief(in_days=0, keeps_room_free=True)
        if storage.keep_days and not self._due:
            if self._next_due_in_s is None:
                return None
            return Relief(in_days=self._next_due_in_s / DAY_S)
        if storage.keep_days or (storage.move_to and not storage.keep_free_gb):
            return Relief(in_days=0)
        return None

    def _update_alarm(self) -> None:
        if self._unreachable_goal:
            self._alarms.activate(SOURCE, "goal_out_of_reach", self._unreachable_goal)
        elif self._failures:
            first = self._failures[min(self._failures)]
            cause = f"Its folder in the archive is {first.sample.folder}."
            if len(self._failures) > 1:
                cause += f" There are {len(self._failures)} such samples."
            self._alarms.activate(
                SOURCE, "sample_passed_over", cause, sample=first.sample, detail=first.error
            )
        else:
            self._alarms.clear(SOURCE)
