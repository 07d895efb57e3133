"""The station's main loop. It owns every socket, and never waits on a device or a worker."""

import threading
import time
from contextlib import ExitStack
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Self, get_args

import msgspec
import structlog

from surfgrade.analysis.errors import blaming
from surfgrade.analysis.photos.mat import Mat, load_mat, standard_mat
from surfgrade.daemon.commands import Orders
from surfgrade.daemon.config.keys import OWN_NAME
from surfgrade.daemon.config.station import Config
from surfgrade.daemon.jobs.dispatcher import Dispatcher
from surfgrade.daemon.jobs.realitycapture import check_mat
from surfgrade.daemon.lines.inbox.watcher import Inbox
from surfgrade.daemon.lines.instrument.line import CoatingLine
from surfgrade.daemon.lines.line import LineThread, Pace, Sequence
from surfgrade.daemon.lines.rig.line import PowderLine
from surfgrade.daemon.lines.triggers import Schedule, Triggers
from surfgrade.daemon.maintenance.disk import Disk
from surfgrade.daemon.maintenance.retention import Retention
from surfgrade.daemon.maintenance.storage import Steward
from surfgrade.daemon.process.alarms import Alarms
from surfgrade.daemon.process.children import Children, Kind
from surfgrade.daemon.process.watchdog import notify, watchdog_s
from surfgrade.daemon.products.drift import Drift
from surfgrade.daemon.products.grader import LineGraders
from surfgrade.daemon.services import services
from surfgrade.daemon.store.archive import Archive
from surfgrade.daemon.store.database import Database
from surfgrade.daemon.store.eventlog import EventLog
from surfgrade.daemon.store.samples import Samples
from surfgrade.daemon.transport.access import AccessControl, Caller
from surfgrade.daemon.transport.ports import Ports
from surfgrade.protocols import commands, jobs
from surfgrade.protocols.events import Heartbeat, Line

HEARTBEAT_S = 1.0
_TEND_S = 0.1
_STUCK_S = 120.0
_commands: msgspec.json.Decoder[commands.Command] = msgspec.json.Decoder(commands.Command)
_requests: msgspec.msgpack.Decoder[jobs.WorkerRequest] = msgspec.msgpack.Decoder(jobs.WorkerRequest)
log = structlog.get_logger()


class Station:
    """Takes its data folder and ports when made, and starts nothing until `run`."""

    def __init__(self, config: Config, json_logs: bool = False) -> None:
        self._config, self._json_logs, data = config, json_logs, Path(config.data)
        self._graders: dict[Line, LineGraders] = {
            line: LineGraders(config.line(line), data / "models") for line in get_args(Line)
        }
        mat, self._services = mat_of(config), services(config)
        self._alarms = alarms = Alarms()
        with ExitStack() as stack:
            database = stack.enter_context(Database(data))
            access = AccessControl(config, alarms)
            self._ports = stack.enter_context(Ports(config, access))
            archive, self._events = Archive(data), EventLog(database, self._ports.wake)
            samples = Samples(database, self._events, config.name, alarms.note_outcome)
            self._samples, self._disk = samples, Disk(config, database, alarms)
            self._drift = drift = Drift(config, database, alarms)
            self._dispatcher = Dispatcher(
                config, samples, archive, self._graders, mat, drift, alarms
            )
            self._triggers = Triggers(database, samples, self._objection, drift.artefact)
            self._orders = Orders(database, self._events, self._triggers, access)
            pace = Pace()
            inbox = Inbox(config, database, samples, archive, alarms, self._disk, pace.tick)
            on_start = partial(self._triggers.from_station, "powder", "the start input")
            self._lines: dict[Line, Sequence] = {
                "coating": CoatingLine(config.coating, inbox, pace),
                "powder": PowderLine(config, samples, archive, alarms, mat, on_start),
            }
            pace = Pace()
            retention = Retention(config.storage, database, archive, self._disk, pace.tick)
            self._steward = Steward(self._disk, retention, alarms, pace)
            self._stack = stack.pop_all()
        self._started, self._published = time.monotonic(), self._events.last_seq
        self._version = version("surfgrade")
        self._schedule = Schedule({line: config.line(line).every_min for line in self._lines})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def run(self, stop: threading.Event) -> None:
        next_tend = next_beat = 0.0
        with ExitStack() as stack:
            workers = Kind("local", "surfgrade.daemon.jobs.worker", self._config.workers)
            pool, *others = (
                stack.enter_context(Children(kind, self._config, self._json_logs))
                for kind in (workers, *self._services)
            )
            stack.enter_context(self._steward)
            threads = [
                stack.enter_context(
                    LineThread(line, sequence, self._samples, self._alarms, self._disk.objection)
                )
                for line, sequence in self._lines.items()
            ]
            config = self._config
            log.info(
                "station started", station=config.name, port=config.port, dashboard=config.dashboard
            )
            notify("READY=1")
            while not stop.is_set():
                if (now := time.monotonic()) >= next_tend:
                    next_tend = now + _TEND_S
                    self._tend(pool, others)
                wait_ms = round(1000 * (next_tend - now))
                is_joined = self._ports.serve(wait_ms, self._answer_client, self._answer_worker)
                self._publish()
                if is_due := now >= next_beat:
                    next_beat = now + HEARTBEAT_S
                    self._check(threads)
                # A heartbeat on each new subscription tells that subscriber what it has missed.
                if is_due or is_joined:
                    beat = Heartbeat(self._events.log_id, self._published, self._alarms.standing())
                    self._ports.publish("heartbeat", msgspec.json.encode(beat))
            notify("STOPPING=1")
            for sequence in self._lines.values():
                sequence.pace.stopping.set()
        self._publish()
        log.info("station stopped", station=self._config.name)

    def _tend(self, pool: Children, others: list[Children]) -> None:
        try:
            for worker, how in pool.tend().items():
                self._dispatcher.lose(worker, how)
            for worker in self._dispatcher.expire():
                pool.dismiss(worker)
        except Exception:  # a full disk, say; the lease stays, and expires again
            log.exception("cannot take a job back")
        for service in others:
            for how in service.tend().values():
                reason = f"the {service.kind.name} service {how}: see the log"
                self._alarms.set_for_station(service.kind.name, "station_error", reason)

    def _check(self, threads: list[LineThread]) -> None:
        """Once a heartbeat: what the clock asks for, and whether the lines still run."""
        try:
            for line in (due := self._schedule.due()):
                self._triggers.from_station(line, "the schedule", may_queue=False)
            for line in self._drift.tend():
                self._triggers.for_reference(line)
        except Exception as error:  # a full disk, say
            reason = f"a scheduled trigger could not be stored: {error}"
            self._alarms.set_for_station("schedule", "station_error", reason)
        else:
            if due or not self._schedule.is_in_use:
                self._alarms.set_for_station("schedule", "", None)
        limit_s = 2 * period_s if (period_s := watchdog_s()) else _STUCK_S
        if not any([thread.needs_restart(limit_s) for thread in threads]):  # noqa: C419 - ask all
            notify("WATCHDOG=1")

    def _publish(self) -> None:
        while events := self._events.after(self._published):
            for event in events:
                self._ports.publish(event.type, event.body)
            self._published = events[-1].seq

    def _objection(self, line: Line, waiting: int) -> str | None:
        return self._lines[line].objection(waiting) or self._disk.objection()

    def _answer_worker(self, caller: Caller, _: bytes, message: bytes) -> jobs.WorkerAnswer:
        if reason := caller.refusal("jobs"):
            return commands.Refused(reason)
        request = _requests.decode(message)
        if isinstance(request, jobs.Claim) and caller.key not in (None, OWN_NAME):
            # or it could give another worker's name, and be handed that one's lease
            request = msgspec.structs.replace(request, worker=f"{caller.key}/{request.worker}")
        answer = self._dispatcher.answer(request)
        self._publish()  # before the worker goes on, and competes for the cores
        return answer

    def _answer_client(self, caller: Caller, request_id: bytes, message: bytes) -> commands.Answer:
        match command := _commands.decode(message):
            case commands.Replay():
                if reason := caller.refusal("events"):
                    return commands.Refused(reason)
                page = [msgspec.Raw(event.body) for event in self._events.after(command.since)]
                return commands.Events(self._events.log_id, self._events.last_seq, page)
            case commands.Concern():
                if reason := caller.refusal("concerns"):
                    return commands.Refused(reason)
                self._alarms.set_for_station(command.source, "station_error", command.reason)
                return commands.Noted(0)
            case commands.Health():
                reason = caller.refusal("status")
                return commands.Refused(reason) if reason else self._status()
            case _:
                return self._orders.take(caller, request_id, command)

    def _status(self) -> commands.Status:
        return commands.Status(
            station=self._config.name,
            version=self._version,
            log_id=self._events.log_id,
            last_seq=self._events.last_seq,
            uptime_s=round(time.monotonic() - self._started, 1),
            workers=self._dispatcher.count_workers(),
            pending=self._samples.count_pending(),
            disk_free_bytes=self._disk.free_bytes,
            lines={
                line: commands.LineStatus(
                    activity="not configured" if sequence.objection(0) else sequence.pace.activity,
                    fault="; ".join(a.reason for a in self._alarms.standing(line)) or None,
                    model=self._graders[line].of().model_digest(),
                )
                for line, sequence in self._lines.items()
            },
            alarms=self._alarms.standing(),
            jobs=self._dispatcher.describe_jobs(),
            dashboard=self._config.dashboard,
            disk_days_left=self._disk.days_left,
        )


def mat_of(config: Config) -> Mat | None:
    """RealityCapture can do without one, and then gives no scale."""
    if not config.powder.mat:
        return standard_mat() if config.engine == "builtin" else None
    mat = load_mat(Path(config.powder.mat))
    if config.engine == "realitycapture":
        with blaming(config.powder.mat):
            check_mat(mat)
    return mat
