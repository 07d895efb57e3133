"""Room on the data's volume: when capture must pause, and how long until then."""

import contextlib
import os
import shutil
import time
from bisect import bisect_left
from dataclasses import dataclass
from pathlib import Path

from surfgrade.daemon.config.station import Config
from surfgrade.daemon.process.alarms import Alarms
from surfgrade.daemon.store.database import Database
from surfgrade.daemon.store.eventlog import seconds_at

DAY_S = 86400.0
_HOUR_S = 3600
_WINDOW_DAYS = 7.0
_BALLAST_BYTES = 8 << 20
_WANT_LASTS_S = 5.0
_PAGE = 500
_ADVICE = "free some space, or set keep_days, keep_free_gb or move_to in [storage]"


@dataclass(slots=True)
class _Hour:
    """In bytes, of the samples that were accepted in it."""

    added: int = 0
    largest: int = 0


class Disk:
    """One thread calls `tend`. Any may ask."""

    def __init__(self, config: Config, database: Database, alarms: Alarms) -> None:
        self._storage, self._database, self._alarms = config.storage, database, alarms
        self._data, self._copies = Path(config.data), 1 + min(config.workers, 2)
        self._floor_bytes = round(config.storage.reserve_gb * 1e9)
        self._window_s = DAY_S * min(_WINDOW_DAYS, config.storage.keep_days or _WINDOW_DAYS)
        self._hours: dict[int, _Hour] = {}  # of the window, by hour since the epoch
        self._seen_seq: int | None = None
        self._largest_bytes = 0
        self._wanted = (-_WANT_LASTS_S, 0)  # when a file last found no room, and its bytes
        self.days_left: float | None = None

    @property
    def free_bytes(self) -> int:
        return shutil.disk_usage(self._data).free

    @property
    def reserve_bytes(self) -> int:
        """Leaves room for one more sample, and for the copies that workers make."""
        return self._floor_bytes + self._copies * self._largest_bytes

    def objection(self) -> str | None:
        """Why no capture may start."""
        if (free := self.free_bytes) >= self.reserve_bytes:
            return None
        return (
            f"capture is paused: {self._data} has {free / 1e9:.2f} GB free, "
            f"and needs {self.reserve_bytes / 1e9:.2f}; {_ADVICE}"
        )

    def has_room(self, size: int) -> bool:
        if not (fits := self.free_bytes - size >= self._floor_bytes):
            self._wanted = (time.monotonic(), size)
        return fits

    def tend(self, relief_days: float | None) -> None:
        """`relief_days` is when retention will first make room, if it ever will."""
        self._keep_ballast()
        self._follow_log()
        self._largest_bytes = max((hour.largest for hour in self._hours.values()), default=0)
        self.days_left = None
        if added := sum(hour.added for hour in self._hours.values()):
            # Over less than a day, one batch of old files would look like a flood.
            span_s = max(time.time() - _HOUR_S * min(self._hours), min(DAY_S, self._window_s))
            days = max(0, self.free_bytes - self.reserve_bytes) / added * span_s / DAY_S
            self.days_left = round(days, 1) if relief_days is None or days < relief_days else None
        self._alarms.set_for_station("disk", *self._trouble())

    def _trouble(self) -> tuple[str, str | None]:
        if reason := self.objection():
            return "disk_full", reason
        when, wanted = self._wanted
        if time.monotonic() - when < _WANT_LASTS_S and self.free_bytes - wanted < self._floor_bytes:
            size = f"{wanted / 1e9:.2f} GB"
            return "disk_full", f"a file of {size} waits in the inbox for room: {_ADVICE}"
        if self.days_left is not None and self.days_left < self._storage.warn_days:
            days = f"{self.days_left:.0f}" if self.days_left >= 2 else "under 2"
            return "disk_low", f"at this rate, capture pauses in {days} days: {_ADVICE}"
        return "", None

    def _keep_ballast(self) -> None:
        """It is given up when something else fills the disk, so that the log can still commit."""
        ballast, free = self._data / "ballast", self.free_bytes
        if free < _BALLAST_BYTES // 8:
            ballast.unlink(missing_ok=True)
        elif free > 4 * _BALLAST_BYTES and not ballast.exists():
            with contextlib.suppress(OSError), ballast.open("wb") as file:
                os.posix_fallocate(file.fileno(), 0, _BALLAST_BYTES)

    def _follow_log(self) -> None:
        oldest = time.time() - self._window_s
        if self._seen_seq is None:
            self._seen_seq = self._last_before(oldest)
        for seq, accepted, kind, folder in self._database.run(
            "SELECT seq, accepted, type, folder FROM events CROSS JOIN samples USING (acquisition) "
            "WHERE seq > ? ORDER BY seq LIMIT ?",
            *(self._seen_seq, _PAGE),
        ):
            self._seen_seq = seq
            if folder and kind != "regrade":
                hour = self._hours.setdefault(int(seconds_at(accepted) // _HOUR_S), _Hour())
                size = _bytes_in(self._data / "archive" / folder)
                hour.added += size
                if kind == "grade":  # a stray video in the inbox says nothing of the next sample
                    hour.largest = max(hour.largest, size)
        self._hours = {n: hour for n, hour in self._hours.items() if n >= oldest // _HOUR_S}

    def _last_before(self, moment: float) -> int:
        sql = "SELECT json_extract(body, '$.time') FROM events WHERE seq = ?"
        count = self._database.run("SELECT coalesce(max(seq), 0) FROM events")[0][0]
        return bisect_left(
            range(1, count + 1),
            moment,
            key=lambda seq: seconds_at(self._database.run(sql, seq)[0][0]),
        )


def _bytes_in(folder: Path) -> int:
    """Retention may be taking it away."""
    try:
        return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    except OSError:
        return 0
