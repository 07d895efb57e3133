"""The threads that look after the disk, since copying and removing files can take long."""

import contextlib
import threading
from collections.abc import Callable
from typing import Self

from surfgrade.daemon.maintenance.disk import Disk
from surfgrade.daemon.maintenance.retention import Retention
from surfgrade.daemon.process.alarms import Alarms
from surfgrade.daemon.process.threads import Stopping, ThreadControl

_PACE_S = 0.5
_AFTER_FAULT_S = 10.0


class Steward:
    """Retention has a thread to itself: a dead volume must not silence the disk's alarm."""

    def __init__(
        self, disk: Disk, retention: Retention, alarms: Alarms, pace: ThreadControl
    ) -> None:
        self._disk, self._retention, self._alarms, self._pace = disk, retention, alarms, pace
        self._relief_days: float | None = None
        self._threads = [
            threading.Thread(target=self._run, args=job, name=job[0], daemon=True)
            for job in (("retention", self._retain), ("disk", self._watch))
        ]

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._pace.stopping.set()
        for thread in self._threads:
            thread.join(2)

    def _retain(self) -> bool:
        try:
            has_more = self._retention.step()
        finally:
            self._relief_days = self._retention.relief_days
        self._alarms.set_for_station("retention", "", None)
        return has_more

    def _watch(self) -> bool:
        self._disk.tend(self._relief_days)
        return False

    def _run(self, source: str, step: Callable[[], bool]) -> None:
        with contextlib.suppress(Stopping):
            while True:
                try:
                    self._pace.wait(0 if step() else _PACE_S)
                except Stopping:
                    raise
                except Exception as error:
                    self._alarms.set_for_station(source, "station_error", f"{source}: {error}")
                    self._pace.wait(_AFTER_FAULT_S)
