"""The threads that look after the disk while the station runs.

Whatever may touch a network share has a thread of its own. So a share that hangs stops only that
work, and never the main loop, the watchdog or the disk's alarms.
"""

import contextlib
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Self

import structlog

from surfgrade.daemon.config.station import Config
from surfgrade.daemon.maintenance.ages import SampleAges
from surfgrade.daemon.maintenance.disk import Disk
from surfgrade.daemon.maintenance.forecast import Forecast
from surfgrade.daemon.maintenance.relocation import Relocator
from surfgrade.daemon.maintenance.retention import SOURCE, Retention
from surfgrade.daemon.process.alarms import Alarms
from surfgrade.daemon.process.clock import Clock
from surfgrade.daemon.process.threads import Stopping, ThreadControl
from surfgrade.daemon.store.archive import Archive
from surfgrade.daemon.store.database import Database
from surfgrade.daemon.store.faults import storage_fault_code
from surfgrade.daemon.store.raw_files import RawFiles

_WATCH_EVERY_S = 0.5
_LOCATE_EVERY_S = 60.0
_AFTER_FAULT_S = 10.0
_STUCK_S = 120.0
_JOIN_S = 1.0
log = structlog.get_logger()

Step = Callable[[], float]  # returns the seconds until it should be called again


class StorageMaintenance:
    """Watches the disk and runs retention. Its threads run while it is entered."""

    def __init__(
        self, config: Config, database: Database, archive: Archive, alarms: Alarms, clock: Clock
    ) -> None:
        self._alarms = alarms
        self._controls = {name: ThreadControl(clock) for name in ("disk", SOURCE, "inboxes")}
        self._threads: list[threading.Thread] = []
        files = RawFiles(database)
        self._ages = SampleAges(Path(config.data), files, clock, config.storage.keep_days)
        self._forecast = Forecast(config, files, self._ages, clock)
        self.disk = Disk(config, self._forecast, alarms, clock)
        self._retention = Retention(
            config.storage,
            files=files,
            relocator=Relocator(files, archive, self._controls[SOURCE].tick),
            ages=self._ages,
            disk=self.disk,
            alarms=alarms,
            clock=clock,
        )

    def __enter__(self) -> Self:
        steps = {"inboxes": self._locate_inboxes, "disk": self.watch, SOURCE: self._retention.step}
        for name, step in steps.items():
            thread = threading.Thread(target=self._run, args=(name, step), name=name, daemon=True)
            thread.start()
            self._threads.append(thread)
        return self

    def __exit__(self, *_: object) -> None:
        for control in self._controls.values():
            control.stopping.set()
        for thread in self._threads:
            thread.join(_JOIN_S)

    def poll(self) -> None:
        """Do all that is due now on the caller's thread, in place of entering this object."""
        self._locate_inboxes()
        self._ages.poll()
        self._controls[SOURCE].tick()
        while not self._attempt(SOURCE, self._retention.step):
            pass
        self._attempt("disk", self.watch)

    def watch(self) -> float:
        """Look at the clock, the disk and the retention thread. Returns the pause until next."""
        self._ages.poll()
        is_stuck = self._controls[SOURCE].silent_for_s > _STUCK_S
        if is_stuck:
            self._alarms.activate(SOURCE, "stuck")
        self.disk.poll(None if is_stuck else self._retention.relief)
        return _WATCH_EVERY_S

    def _locate_inboxes(self) -> float:
        with contextlib.suppress(OSError):  # the disk's own thread reports a fault of the volume
            self._forecast.locate_inboxes()
        return _LOCATE_EVERY_S

    def _run(self, name: str, step: Step) -> None:
        with contextlib.suppress(Stopping):
            while True:
                self._controls[name].wait(self._attempt(name, step))

    def _attempt(self, source: str, step: Step) -> float:
        try:
            return step()
        except Stopping:
            raise
        except Exception as error:
            code = storage_fault_code(error)
            if not code:
                log.exception("storage maintenance failed", part=source)
            self._alarms.activate(source, code or "station_error", detail=error)
            return _AFTER_FAULT_S
