"""The service for notices. The station starts it once there is a destination."""

import contextlib
import time
import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path

import structlog

from surfgrade.analysis.errors import InputError
from surfgrade.daemon.client.client import Client
from surfgrade.daemon.config.child import as_child
from surfgrade.daemon.config.destinations import MOST_DESTINATIONS, STATE_FOLDER, DestinationFile
from surfgrade.daemon.config.station import Config
from surfgrade.daemon.plant.following import ANSWER_S, StationContact
from surfgrade.daemon.plant.notices.notifier import Notifier, Situation
from surfgrade.daemon.process.alarms import Alarms
from surfgrade.daemon.process.clock import Clock
from surfgrade.protocols.commands import Status
from surfgrade.protocols.events import Alarm, distinct_alarms

_POLL_S = 0.5
SILENT_S = 30.0  # after which a station that does not answer is itself the alarm
Submit = Callable[[Callable[[], None]], Future[None]]
log = structlog.get_logger()


class NoticeService:
    """Gives each destination its turn through `submit`, so that a slow one delays no other."""

    def __init__(self, config: Config, *, submit: Submit, clock: Clock) -> None:
        self._config = config
        self._submit = submit
        self._clock = clock
        self._file = DestinationFile(Path(config.data))
        self._notifiers: dict[str, Notifier] = {}
        self._turns: dict[str, Future[None]] = {}
        self._errors: dict[str, str] = {}  # by destination
        self._last_alarms: list[Alarm] = []
        self._own_alarms = Alarms(clock=clock)
        self._answered_at = clock.monotonic()

    def step(self, status: Status | None) -> str | None:
        """Start the turns that can start. Returns the reason for the service's alarm, if any."""
        situation = Situation(status, self._alarms_in(status))
        self._collect_turns()
        faults = []
        try:
            self._follow_file()
        except InputError as error:  # the destinations that were read before stay in use
            faults.append(f"The list of destinations cannot be used: {error}.")
        for name, notifier in self._notifiers.items():
            if name not in self._turns:
                self._turns[name] = self._submit(partial(notifier.step, situation))
            causes = filter(None, [*notifier.faults, self._errors.get(name)])
            faults += [f"Destination {name}: {cause}." for cause in causes]
        return " ".join(faults) or None

    def _alarms_in(self, status: Status | None) -> list[Alarm]:
        now = self._clock.monotonic()
        if status:
            self._answered_at = now
            self._last_alarms = distinct_alarms(status.alarms)
            self._own_alarms.clear("station")
        elif now - self._answered_at >= SILENT_S:
            self._own_alarms.activate("station", "no_answer")
        return self._last_alarms + self._own_alarms.active()

    def _collect_turns(self) -> None:
        for name, turn in list(self._turns.items()):
            if not turn.done():
                continue
            del self._turns[name]
            error = turn.exception()
            if not error:
                self._errors.pop(name, None)
            elif name not in self._errors:  # an error's text could quote the address
                self._errors[name] = f"the station met an error of its own ({type(error).__name__})"
                where = "".join(traceback.format_tb(error.__traceback__))
                log.error("notices failed", to=name, error=type(error).__name__, where=where)

    def _follow_file(self) -> None:
        """A destination that is replaced keeps its outbox. One that is removed loses it."""
        entries = {entry.destination.name: entry for entry in self._file.entries()}
        for name in {*entries, *self._notifiers} - self._turns.keys():
            notifier = self._notifiers.get(name)
            if name not in entries:
                del self._notifiers[name]
            elif not notifier or notifier.entry != entries[name]:
                self._notifiers[name] = Notifier(self._config, entries[name], self._clock)
        for path in Path(self._config.data, STATE_FOLDER).glob("[!.]*.json"):
            if path.stem not in self._notifiers:
                with contextlib.suppress(OSError):
                    path.unlink()


def main() -> None:
    """Serve until the station ends this process."""
    config, _ = as_child()
    with (
        Client(config, timeout_s=ANSWER_S) as client,
        ThreadPoolExecutor(MOST_DESTINATIONS) as pool,
    ):
        station = StationContact(client, "notices")
        service = NoticeService(config, submit=pool.submit, clock=Clock())
        while True:
            station.set_alarm(service.step(station.status()))
            time.sleep(_POLL_S)


if __name__ == "__main__":
    main()
