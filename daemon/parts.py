"""Everything in a station except its sockets and child processes, built and wired together."""

import contextlib
import sqlite3
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from functools import partial
from pathlib import Path

import structlog

from surfgrade.daemon.config.station import Config
from surfgrade.daemon.jobs.dispatcher import Dispatcher, Threads
from surfgrade.daemon.lines.control import LineControl
from surfgrade.daemon.lines.holds import Holds
from surfgrade.daemon.lines.line import INTERRUPTED, LineContext, LineThread
from surfgrade.daemon.lines.settings import LineSettings
from surfgrade.daemon.lines.triggers import Schedule, Triggers
from surfgrade.daemon.maintenance.service import StorageMaintenance
from surfgrade.daemon.process.alarms import Alarms
from surfgrade.daemon.process.clock import Clock
from surfgrade.daemon.process.watchdog import notify
from surfgrade.daemon.products.catalogue import Catalogue
from surfgrade.daemon.products.changes import ProductChanges
from surfgrade.daemon.products.drift import Drift
from surfgrade.daemon.products.grader import Grader
from surfgrade.daemon.products.outcomes import OutcomeAlarms
from surfgrade.daemon.store.archive import Archive
from surfgrade.daemon.store.corrections import Corrections
from surfgrade.daemon.store.database import Database
from surfgrade.daemon.store.eventlog import EventLog
from surfgrade.daemon.store.faults import storage_fault_code
from surfgrade.daemon.store.history import queue_from_backlog
from surfgrade.daemon.store.holds import hold_of
from surfgrade.daemon.store.samples import RELEASE, Samples
from surfgrade.daemon.store.upgrade import complete_old_samples
from surfgrade.protocols import commands

GRADING_STUCK_S = 60.0
_GRADING_POLL_S = 0.5
_MORE_TIME_TO_START = "EXTEND_TIMEOUT_USEC=90000000"
log = structlog.get_logger()


class Parts:
    """The station's logic. Its owner enters `running_lines`, and polls it regularly."""

    def __init__(
        self,
        config: Config,
        database: Database,
        *,
        alarms: Alarms,
        threads: Threads,
        clock: Clock,
        on_event: Callable[[], None] = lambda: None,
    ) -> None:
        """`on_event` is called, from any thread, when the event log has grown."""
        self.config = config
        self.database = database
        self.alarms = alarms
        self.threads = threads
        self.clock = clock
        self._started = clock.monotonic()

        complete_old_samples(database, config, tick=partial(notify, _MORE_TIME_TO_START))
        self.archive = Archive(Path(config.data))
        self.events = EventLog(database, on_event)
        self._outcomes = OutcomeAlarms(config, database, alarms)
        self.samples = Samples(
            database, self.events, config, clock=clock, on_ending=self._outcomes.note
        )

        self.maintenance = StorageMaintenance(config, database, self.archive, alarms, clock)
        self.disk = self.maintenance.disk

        self._drift = Drift(config, database, alarms, clock)
        self.catalogue = Catalogue(config, database)
        self.product_changes = ProductChanges(config, database, self.catalogue, clock)
        self.corrections = Corrections(database, self.events, self.samples, clock)
        self.grader = Grader(self.catalogue, database, self._drift, alarms)
        self.dispatcher = Dispatcher(
            config,
            samples=self.samples,
            archive=self.archive,
            grader=self.grader,
            alarms=alarms,
            threads=threads,
            clock=clock,
        )
        self._grading_poll: Future[None] | None = None
        self._next_grading_poll = 0.0
        self._poll_grading()

        self.triggers = Triggers(
            config, database, self.samples, self.catalogue, self._trigger_refusal
        )
        periods = {name: line.every_min for name, line in config.lines.items()}
        self._schedule = Schedule(periods, clock.time)
        self.line_settings = LineSettings(config, database, self._schedule)
        self.lines = {name: self._build_line(name) for name in config.lines}
        self.holds = Holds(
            config, self.lines, database=database, samples=self.samples, alarms=alarms, clock=clock
        )

    @contextlib.contextmanager
    def running_lines(self) -> Iterator[None]:
        """Run each line's thread for as long as the block lasts."""
        with contextlib.suppress(
            sqlite3.OperationalError
        ):  # on a full disk, the next start does it
            for sample in self.samples.uncaptured():
                if sample.line not in self.lines:
                    self.samples.fail(sample, "interrupted", INTERRUPTED)
        with contextlib.ExitStack() as stack:
            for thread in self.lines.values():
                stack.enter_context(thread)
            try:
                yield
            finally:
                for thread in self.lines.values():  # so that they all stop at the same time
                    thread.control.stopping.set()

    def poll_often(self) -> list[str]:
        """Call this several times a second. Returns the workers that must be replaced."""
        lost: list[str] = []
        with self.guarding("jobs"):
            lost = self.dispatcher.poll()
            self._outcomes.poll()
        if self.clock.monotonic() >= self._next_grading_poll:
            self._next_grading_poll = self.clock.monotonic() + _GRADING_POLL_S
            self._start_grading_poll()
        return lost

    def poll_each_second(self) -> None:
        """Start the samples and checks that are due, and update the alarms about workers."""
        if due := self._schedule.due():
            with self.guarding("schedule"):
                for line in due:
                    self.triggers.from_station(line, "the schedule", may_queue=False)
        if self.database.is_chain_broken:
            self.alarms.activate("records", "records_altered")
        with self.guarding("station"):
            self.dispatcher.update_alarms()
            for thread in self.lines.values():
                thread.poll()
            for line in self._drift.poll():
                self.triggers.for_reference(line)
            self.database.raise_if_still_locked()

    @contextlib.contextmanager
    def guarding(self, source: str) -> Iterator[None]:
        """Turn an error in the block into the source's alarm, which clears once the block works."""
        try:
            yield
        except Exception as error:
            code = storage_fault_code(error)
            if not code:
                log.exception("station error", source=source)
            self.alarms.activate(source, code or "station_error", detail=error)
        else:
            self.alarms.clear(source)

    def status(self) -> commands.Status:
        """The station's state, from memory and the database."""
        return commands.Status(
            station=self.config.name,
            version=RELEASE,
            log_id=self.events.log_id,
            last_seq=self.events.last_seq,
            uptime_s=round(self.clock.monotonic() - self._started, 1),
            workers=self.dispatcher.workers.count(),
            pending=self.samples.count_pending(),
            disk_free_bytes=self.disk.free_bytes,
            lines={name: self._line_status(name) for name in self.lines},
            alarms=self.alarms.active(),
            jobs=self.dispatcher.describe_jobs(),
            steps=self.dispatcher.steps(),
            dashboard=self.config.dashboard,
            disk_days_left=self.disk.days_left,
            head=self.events.head,
        )

    def _line_status(self, name: str) -> commands.LineStatus:
        settings = self.line_settings.of(name)
        control = self.lines[name].control
        takes_samples = settings.can_trigger or settings.watched_folder is not None
        current = self.samples.current(name)
        rules = self.catalogue.rules_for(name, current.product)
        return commands.LineStatus(
            activity=control.activity if takes_samples else "not configured",
            progress=control.progress,
            model=rules.loaded.digest if rules.loaded else None,
            lot=current.lot,
            product=current.product,
            product_version=rules.version,
            has_limits=rules.has_limits,
            kind=settings.kind,
            can_trigger=settings.can_trigger,
            hold=hold_of(self.database, name),
            every_min=settings.every_min,
            mat_bars_mm=getattr(settings, "mat_bars_mm", None),
            notes=list(control.notes.copy().values()),
        )

    def _start_grading_poll(self) -> None:
        if self._grading_poll is None or self._grading_poll.done():
            self._grading_poll = self.threads.grading.submit(self._poll_grading)
        elif self.threads.grading.busy_for_s > GRADING_STUCK_S:
            self.alarms.activate("grading", "stuck")

    def _poll_grading(self) -> None:
        with self.guarding("grading"):
            self.dispatcher.results.poll()
            queue_from_backlog(self.database)

    def _build_line(self, name: str) -> LineThread:
        context = LineContext(
            name=name,
            database=self.database,
            samples=self.samples,
            archive=self.archive,
            alarms=self.alarms,
            disk=self.disk,
            control=LineControl(self.clock),
            trigger=partial(self.triggers.from_station, name),
            settings=partial(self.line_settings.of, name),
        )
        return LineThread(self.config.lines[name].build(context), context)

    def _trigger_refusal(self, trigger: commands.Trigger, waiting: int) -> str | None:
        return self.lines[trigger.line].refusal(trigger, waiting) or self.disk.pause_reason()
