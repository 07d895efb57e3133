"""How fast the data's volume fills, judged from the samples of the last days."""

import contextlib
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from surfgrade.daemon.config.station import Config
from surfgrade.daemon.maintenance.ages import DAY_S, SampleAges
from surfgrade.daemon.process.clock import Clock, seconds_at
from surfgrade.daemon.store.raw_files import RawFiles, SampleFolder

_WINDOW_DAYS = 7.0
_PERIOD_S = 600.0


@dataclass(frozen=True, slots=True, kw_only=True)
class Relief:
    """What retention will do for the disk."""

    in_days: float  # from then on the archive no longer grows
    keeps_room_free: bool = False  # it also makes up for whatever else grows


@dataclass(slots=True)
class _Period:
    """The samples that were accepted within ten minutes."""

    archive_bytes: int = 0
    inbox_bytes: int = 0  # in the inboxes that share the volume
    largest_bytes: int = 0


class Forecast:
    """Follows the event log to learn what each sample adds. One thread calls `update`."""

    def __init__(self, config: Config, files: RawFiles, ages: SampleAges, clock: Clock) -> None:
        self._data = Path(config.data)
        self._files = files
        self._ages = ages
        self._clock = clock
        self._window_s = DAY_S * min(_WINDOW_DAYS, config.storage.keep_days or _WINDOW_DAYS)
        self._periods: dict[int, _Period] = {}
        self._seen_seq: int | None = None
        self._inboxes = {
            name: line.watched_folder for name, line in config.lines.items() if line.watched_folder
        }
        # Until `locate_inboxes` has answered, assume the worse case.
        self._lines_on_other_volumes: set[str] = set()
        self.largest_sample_bytes = 0

    def locate_inboxes(self) -> None:
        """Find out which inboxes share the volume. This can hang, so it has its own thread."""
        own_device = self._data.stat().st_dev
        for line, inbox in self._inboxes.items():
            with contextlib.suppress(OSError):
                if inbox.stat().st_dev == own_device:
                    self._lines_on_other_volumes.discard(line)
                else:
                    self._lines_on_other_volumes.add(line)

    def update(self) -> None:
        """Take in new events, and forget the samples that have left the window."""
        now = self._ages.now()
        if self._seen_seq is None:
            self._seen_seq = self._last_event_before(self._clock.time() - self._window_s)
        for arrival in self._files.arrivals_after(self._seen_seq):
            self._seen_seq = arrival.seq
            if not arrival.sample:
                continue
            accepted_at = min(now, self._ages.accepted_at(arrival.sample))
            period = self._periods.setdefault(int(accepted_at // _PERIOD_S), _Period())
            size = self._size_of(arrival.sample)
            period.archive_bytes += size
            if arrival.inbox_line not in self._lines_on_other_volumes:
                period.inbox_bytes += arrival.inbox_bytes
            if arrival.was_measured:  # a stray video in the inbox says nothing of the next sample
                period.largest_bytes = max(period.largest_bytes, size)
        first = (now - self._window_s) // _PERIOD_S
        self._periods = {index: each for index, each in self._periods.items() if index >= first}
        sizes = (period.largest_bytes for period in self._periods.values())
        self.largest_sample_bytes = max(sizes, default=0)

    def days_left(self, room_bytes: int, relief: Relief | None) -> float | None:
        """Return the days until that room is used up, or None if it is not filling."""
        archive_rate = self._bytes_per_day(lambda period: period.archive_bytes)
        inbox_rate = self._bytes_per_day(lambda period: period.inbox_bytes)
        if not archive_rate:
            return None
        days = max(0, room_bytes) / (archive_rate + inbox_rate)
        if relief and days >= relief.in_days:
            if relief.keeps_room_free or not inbox_rate:
                return None
            # The station never deletes from an inbox, so that goes on growing.
            days = (max(0, room_bytes) - archive_rate * relief.in_days) / inbox_rate
        return round(days, 1)

    def _bytes_per_day(self, bytes_in: Callable[[_Period], int]) -> float:
        sizes = [bytes_in(period) for period in self._periods.values()]
        if not sizes:
            return 0.0
        span_s = self._ages.now() - _PERIOD_S * min(self._periods)
        rate = sum(sizes) / max(span_s, min(DAY_S, self._window_s))
        if 2 * _PERIOD_S < span_s < DAY_S:
            # On the first day, extrapolate. The busiest period is left out, because one batch of
            # old files would look like a flood.
            rate = max(rate, (sum(sizes) - max(sizes)) / (span_s - _PERIOD_S))
        return rate * DAY_S

    def _size_of(self, sample: SampleFolder) -> int:
        """A link is not followed, because it may lead to a share that hangs."""
        folder = self._data / "archive" / sample.folder
        size = 0
        with contextlib.suppress(OSError):  # retention may be taking it away
            if not folder.is_symlink():
                size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
        return size or sample.listed_bytes

    def _last_event_before(self, moment: float) -> int:
        seqs = range(1, self._files.last_seq() + 1)
        return bisect_left(seqs, moment, key=lambda seq: seconds_at(self._files.time_of_event(seq)))
