"""The station's main loop. It owns the sockets and the child processes.

It waits on nothing but its sockets and, briefly, the database. Devices and inboxes belong to the
lines' threads, models and hashing to the grading thread, and measuring to the workers.
"""

import threading
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import msgspec
import structlog

from surfgrade.daemon.commands import Commands
from surfgrade.daemon.config.keys import OWN_NAME
from surfgrade.daemon.config.station import Config
from surfgrade.daemon.jobs.dispatcher import Threads
from surfgrade.daemon.parts import Parts
from surfgrade.daemon.process.alarms import Alarms
from surfgrade.daemon.process.children import Children, Kind
from surfgrade.daemon.process.clock import Clock
from surfgrade.daemon.process.link import StationError
from surfgrade.daemon.process.threads import TaskThread
from surfgrade.daemon.process.watchdog import notify, watchdog_s
from surfgrade.daemon.services import services
from surfgrade.daemon.store.database import Database
from surfgrade.daemon.transport.access import AccessControl, Caller
from surfgrade.daemon.transport.ports import Ports
from surfgrade.protocols import commands, jobs
from surfgrade.protocols.events import Heartbeat

HEARTBEAT_S = 1.0
_POLL_S = 0.1
_STUCK_S = 120.0
_LOCK_PATIENCE_S = 0.2
_commands: msgspec.json.Decoder[commands.Command] = msgspec.json.Decoder(commands.Command)
_requests: msgspec.msgpack.Decoder[jobs.WorkerRequest] = msgspec.msgpack.Decoder(jobs.WorkerRequest)
log = structlog.get_logger()


class Station:
    """Takes its data folder and its ports when it is made, and takes no samples until `run`."""

    def __init__(self, config: Config, json_logs: bool = False) -> None:
        if not config.lines:
            raise StationError("the config has no line: add a table such as [lines.dryer]")
        for old, new in config.moved_tables.items():
            log.info("a table of config format 1 is applied, and wins", table=old, applied_to=new)
        self._config = config
        self._json_logs = json_logs
        self._services = services(config)
        self._clock = Clock()
        self._alarms = Alarms(config.lines, self._clock)
        with ExitStack() as stack:
            database = stack.enter_context(Database(Path(config.data)))
            access = AccessControl(config, self._alarms)
            self._ports = stack.enter_context(Ports(config, access, self._alarms))
            threads = Threads(
                grading=stack.enter_context(TaskThread("grading", self._clock)),
                moved_files=stack.enter_context(TaskThread("moved files", self._clock)),
            )
            self._parts = Parts(
                config,
                database,
                alarms=self._alarms,
                threads=threads,
                clock=self._clock,
                on_event=self._ports.wake,
            )
            self._commands = Commands(self._parts, access.should_report)
            self._published_seq = self._parts.events.last_seq
            self._stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def run(self, stop: threading.Event) -> None:
        """Serve until `stop` is set."""
        config = self._config
        with ExitStack() as stack:
            workers, *others = (
                stack.enter_context(self._children(kind))
                for kind in (
                    Kind("local", "surfgrade.daemon.jobs.worker", config.workers),
                    *self._services,
                )
            )
            stack.enter_context(self._parts.maintenance)
            stack.enter_context(self._parts.running_lines())
            log.info(
                "station started", station=config.name, port=config.port, dashboard=config.dashboard
            )
            notify("READY=1")
            self._serve(stop, workers, others)
            notify("STOPPING=1")
        self._publish_stored()
        log.info("station stopped", station=config.name)

    def _children(self, kind: Kind) -> Children:
        settings = msgspec.json.encode(self._config)
        return Children(
            kind, data=Path(self._config.data), settings=settings, json_logs=self._json_logs
        )

    def _serve(self, stop: threading.Event, workers: Children, others: list[Children]) -> None:
        self._parts.database.limit_waiting(_LOCK_PATIENCE_S)
        next_poll = 0.0
        next_heartbeat = 0.0
        while not stop.is_set():
            now = self._clock.monotonic()
            if now >= next_poll:
                next_poll = now + _POLL_S
                self._poll_workers(workers)
                self._poll_services(others)
                self._publish_stored()
            wait_ms = round(1000 * (next_poll - now))
            has_new_subscriber = self._ports.serve(
                wait_ms, self._answer_client, self._answer_worker, on_wake=self._publish_fresh
            )
            self._publish_fresh()
            is_heartbeat_due = now >= next_heartbeat
            if is_heartbeat_due:
                next_heartbeat = now + HEARTBEAT_S
                self._parts.poll_each_second()
                self._feed_watchdog()
            # A heartbeat on each new subscription tells that subscriber what it has missed.
            if is_heartbeat_due or has_new_subscriber:
                events = self._parts.events
                beat = Heartbeat(
                    events.log_id, self._published_seq, self._alarms.active(), events.head
                )
                self._ports.publish("heartbeat", msgspec.json.encode(beat))

    def _poll_workers(self, workers: Children) -> None:
        for worker, how in workers.poll().items():
            with self._parts.guarding("jobs"):
                self._parts.dispatcher.lose(worker, how, has_crashed=True)
        for worker in self._parts.poll_often():
            workers.dismiss(worker)

    def _poll_services(self, others: list[Children]) -> None:
        for service in others:
            name = service.kind.name
            for how in service.poll().values():
                self._alarms.activate(name, "station_error", f"the {name} service {how}")

    def _feed_watchdog(self) -> None:
        period_s = watchdog_s()
        limit_s = 2 * period_s if period_s else _STUCK_S
        stuck = [line for line in self._parts.lines.values() if line.needs_restart(limit_s)]
        if not stuck:
            notify("WATCHDOG=1")

    def _publish_fresh(self) -> None:
        for event in self._parts.events.take_fresh():
            if event.seq == self._published_seq + 1:
                self._ports.publish(event.type, event.body)
                self._published_seq = event.seq
            elif event.seq > self._published_seq:
                self._publish_stored()

    def _publish_stored(self) -> None:
        while events := self._parts.events.after(self._published_seq):
            for event in events:
                self._ports.publish(event.type, event.body)
            self._published_seq = events[-1].seq

    def _answer_worker(self, caller: Caller, _: bytes, message: bytes) -> object:
        if reason := caller.refusal("jobs"):
            return commands.Refused(reason)
        request = _requests.decode(message)
        if isinstance(request, jobs.Claim) and caller.key not in (None, OWN_NAME):
            # or it could give another worker's name, and be handed that one's lease
            request = msgspec.structs.replace(request, worker=f"{caller.key}/{request.worker}")
        return self._parts.dispatcher.answer(request)

    def _answer_client(self, caller: Caller, request_id: bytes, message: bytes) -> object:
        return self._commands.answer(caller, request_id, _commands.decode(message))
