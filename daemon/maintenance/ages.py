"""How old a sample really is, although the system's clock may have jumped since.

The station keeps a time line of its own: the system's time, less every jump that it has seen.
While it runs, it sees a jump by comparing with the monotonic clock. While it is stopped, it cannot
tell a jump from a pause, so it believes a short gap and counts a long one as a jump. A wrong guess
then only makes samples seem younger, and they are kept for longer.
"""

import bisect
import contextlib
import threading
from pathlib import Path
from typing import Literal

import structlog
from msgspec import Struct

from surfgrade.analysis.documents import load_json, save_json
from surfgrade.analysis.errors import InputError
from surfgrade.daemon.process.clock import Clock, seconds_at
from surfgrade.daemon.store.raw_files import RawFiles, SampleFolder

DAY_S = 86400.0
FILE_NAME = "clock.json"
_LEAST_JUMP_S = 2.0
_LONGEST_PAUSE_DAYS = 4.0  # a long weekend
_LONGEST_PAUSE_SHARE = 0.1  # of keep_days
_SAVE_EVERY_S = 600.0
log = structlog.get_logger()


class _Record(Struct, forbid_unknown_fields=True):
    time: float  # by the system's clock, when it was last looked at
    last_acquisition: int  # of those that were accepted before then
    # From each acquisition on, the seconds by which the system's clock was ahead of our own.
    offsets: list[tuple[int, float]]
    format_version: Literal[1] = 1


class SampleAges:
    """Make it before any sample is accepted. One thread calls `poll`, and any may ask."""

    def __init__(self, data: Path, files: RawFiles, clock: Clock, keep_days: float | None) -> None:
        self._path = data / FILE_NAME
        self._files = files
        self._clock = clock
        self._lock = threading.Lock()
        self._polled_at = clock.monotonic()
        self._next_save = self._polled_at
        now = clock.time()
        self._record = self._load(now)
        longest_days = _LONGEST_PAUSE_DAYS
        if keep_days:
            longest_days = min(longest_days, _LONGEST_PAUSE_SHARE * keep_days)
        gap_s = now - self._record.time
        if not 0 <= gap_s <= longest_days * DAY_S:
            self._note_jump(gap_s)
        self._record.time = now
        self._record.last_acquisition = files.last_acquisition()

    def poll(self) -> None:
        """Look for a jump since the last call."""
        last_acquisition = self._files.last_acquisition()
        with self._lock:
            monotonic = self._clock.monotonic()
            now = self._clock.time()
            jump_s = (now - self._record.time) - (monotonic - self._polled_at)
            if abs(jump_s) > _LEAST_JUMP_S:
                self._note_jump(jump_s)
            self._polled_at = monotonic
            self._record.time = now
            self._record.last_acquisition = last_acquisition
        if monotonic >= self._next_save:
            # On a full disk the record stays in memory, so that retention can still make room.
            with contextlib.suppress(InputError):
                save_json(self._path, self._record)
                self._next_save = monotonic + _SAVE_EVERY_S

    def now(self) -> float:
        """Return the present on our own time line, in seconds."""
        with self._lock:
            since_poll_s = self._clock.monotonic() - self._polled_at
            return self._record.time - self._record.offsets[-1][1] + since_poll_s

    def accepted_at(self, sample: SampleFolder) -> float:
        """Return when a sample was accepted, on our own time line."""
        with self._lock:
            if sample.acquisition <= self._record.last_acquisition:
                offsets = self._record.offsets
                index = bisect.bisect_right(offsets, sample.acquisition, key=lambda each: each[0])
                return seconds_at(sample.accepted) - offsets[index - 1][1]
        return self.now()  # it came after the last look at the clock

    def _load(self, now: float) -> _Record:
        """Without a record, the newest event says when the station last ran."""
        with contextlib.suppress(InputError):
            record = load_json(self._path, _Record)
            if record.offsets:
                return record
        last_seq = self._files.last_seq()
        last_run = seconds_at(self._files.time_of_event(last_seq)) if last_seq else now
        return _Record(min(last_run, now), self._files.last_acquisition(), [(0, 0.0)])

    def _note_jump(self, jump_s: float) -> None:
        """Samples from just before or after the jump get the offset that makes them younger."""
        offsets = self._record.offsets
        old_s = offsets[-1][1]
        new_s = old_s + jump_s
        first_sure = self._files.last_acquisition() + 1
        first_unsure = min(self._record.last_acquisition + 1, first_sure)
        unsure_s = min(old_s, new_s)
        while offsets[-1][0] >= first_unsure:
            first, offset_s = offsets.pop()
            if first < first_sure:
                unsure_s = min(unsure_s, offset_s)
        if first_unsure < first_sure:
            offsets.append((first_unsure, unsure_s))
        offsets.append((first_sure, new_s))
        self._next_save = self._polled_at
        log.warning(
            "the clock has jumped, or the station was stopped for long; "
            "that time does not count towards keep_days",
            days=round(jump_s / DAY_S, 3),
        )
