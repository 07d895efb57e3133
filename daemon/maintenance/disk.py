"""Room on the data's volume: when capture must pause, and the alarms that say so."""

import contextlib
import os
import shutil
from pathlib import Path

from surfgrade.daemon.config.station import Config
from surfgrade.daemon.maintenance.forecast import Forecast, Relief
from surfgrade.daemon.process.alarms import Alarms
from surfgrade.daemon.process.clock import Clock

SPARE_FILE = "spare-space"
_SPARE_BYTES = 8 << 20
_WAITING_FILE_LASTS_S = 5.0


class Disk:
    """Knows how much room is left. One thread calls `poll`, and any may ask.

    It looks only at the data's own volume, so a hung network share cannot block a caller.
    """

    def __init__(self, config: Config, forecast: Forecast, alarms: Alarms, clock: Clock) -> None:
        self._storage = config.storage
        self._data = Path(config.data)
        self._forecast = forecast
        self._alarms = alarms
        self._clock = clock
        self._copies = 1 + min(config.workers, 2)
        self._least_free_bytes = round(config.storage.reserve_gb * 1e9)
        self._waiting_file: tuple[float, int] | None = None  # when it found no room, and its size
        self.days_left: float | None = None
        (self._data / "ballast").unlink(missing_ok=True)  # the spare file of release 0.2.0

    @property
    def free_bytes(self) -> int:
        """The room that is left on the volume."""
        return shutil.disk_usage(self._data).free

    @property
    def reserve_bytes(self) -> int:
        """What must stay free: `reserve_gb`, one more sample, and the copies that workers make."""
        return self._least_free_bytes + self._copies * self._forecast.largest_sample_bytes

    def pause_reason(self) -> str | None:
        """Say why no capture may start, or return None if one may."""
        shortage = self._shortage()
        if not shortage:
            return None
        return (
            f"capture is paused, because {shortage}: free some space, "
            "or set keep_days, keep_free_gb or move_to in [storage]"
        )

    def has_room(self, size: int) -> bool:
        """Whether a file of that size may be copied in. If not, an alarm says that it waits."""
        if self.free_bytes - size >= self._least_free_bytes:
            return True
        self._waiting_file = (self._clock.monotonic(), size)
        return False

    def poll(self, relief: Relief | None) -> None:
        """Update the forecast and the alarm. `relief` is what retention will do, if anything."""
        self._keep_spare_file()
        self._forecast.update()
        self.days_left = self._forecast.days_left(self.free_bytes - self.reserve_bytes, relief)
        if shortage := self._shortage() or self._shortage_for_waiting_file():
            self._alarms.activate("disk", "disk_full", shortage)
        elif self.days_left is not None and self.days_left < self._storage.warn_days:
            days = f"{self.days_left:.0f}" if self.days_left >= 2 else "less than 2"
            cause = f"At this rate, capture pauses in {days} days."
            self._alarms.activate("disk", "disk_low", cause)
        else:
            self._alarms.clear("disk")

    def _shortage(self) -> str | None:
        free_gb = self.free_bytes / 1e9
        needed_gb = self.reserve_bytes / 1e9
        if free_gb >= needed_gb:
            return None
        return f"{self._data} has {free_gb:.2f} GB free and needs {needed_gb:.2f} GB"

    def _shortage_for_waiting_file(self) -> str | None:
        if not self._waiting_file:
            return None
        asked_at, size = self._waiting_file
        is_recent = self._clock.monotonic() - asked_at < _WAITING_FILE_LASTS_S
        if is_recent and self.free_bytes - size < self._least_free_bytes:
            return f"A file of {size / 1e9:.2f} GB waits in the inbox for room."
        return None

    def _keep_spare_file(self) -> None:
        """It is deleted when something else fills the disk, so that the log can still commit."""
        spare = self._data / SPARE_FILE
        free_bytes = self.free_bytes
        if free_bytes < _SPARE_BYTES // 8:
            spare.unlink(missing_ok=True)
        elif free_bytes > 4 * _SPARE_BYTES and not spare.exists():
            with contextlib.suppress(OSError), spare.open("wb") as file:
                os.posix_fallocate(file.fileno(), 0, _SPARE_BYTES)
