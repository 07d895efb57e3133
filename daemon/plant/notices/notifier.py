"""All that is done for one destination: what it must be told, and when that is sent.

Its place in the log and its outbox are stored in one file, before anything is sent. So a restart
loses no notice. It repeats one only if it falls between sending and storing.
"""

import math
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import msgspec
import structlog
from msgspec import Struct

from surfgrade.analysis.documents import load_json, save_json
from surfgrade.analysis.errors import InputError, naming_file
from surfgrade.daemon.config.destinations import STATE_FOLDER, Entry
from surfgrade.daemon.config.station import Config
from surfgrade.daemon.plant.notices.alarm_watch import AlarmWatch
from surfgrade.daemon.plant.notices.delivery import deliver
from surfgrade.daemon.plant.notices.outbox import Message, Notice, Outbox, RateLimit, title_for
from surfgrade.daemon.plant.notices.shifts import Shift
from surfgrade.daemon.plant.notices.signals import signal_notices
from surfgrade.daemon.plant.notices.wording import fail_notice, trial_notice
from surfgrade.daemon.process.clock import Clock, timestamp
from surfgrade.daemon.process.link import StationError
from surfgrade.daemon.store import news
from surfgrade.daemon.store.results import line_of
from surfgrade.protocols.commands import Status
from surfgrade.protocols.events import Alarm, Event, FailedEvent, GradeEvent

_FIRST_PAUSE_S = 2.0
_LONGEST_PAUSE_S = 60.0
_LOOK_BACK_S = 86400  # if the place in the log is lost
log = structlog.get_logger()


class _State(Struct, kw_only=True):
    position: news.Position | None = None
    shift: Shift
    outbox: Outbox = msgspec.field(default_factory=Outbox)
    alarms: dict[str, Alarm] = {}
    signalling: list[str] = []  # the control charts that are known to have a signal
    format_version: Literal[1] = 1


@dataclass(frozen=True, slots=True)
class Situation:
    """The station at one moment. `status` is None if it does not answer."""

    status: Status | None
    alarms: list[Alarm]


class Notifier:
    """For one thread at a time. `faults` may be read by another."""

    def __init__(self, config: Config, entry: Entry, clock: Clock) -> None:
        self.entry = entry
        self._settings = entry.destination
        self._config = config
        self._clock = clock
        self._data = Path(config.data)
        self._file = self._data / STATE_FOLDER / f"{self._settings.name}.json"
        self._state = self._load()
        self._saved = b""
        self._alarm_watch = AlarmWatch(self._state.alarms, clock)
        self._period_s = 60 * self._settings.every_min
        self._rate = RateLimit(self._period_s, clock.monotonic())
        self._read_up_to: object = None
        self._is_test_due = False
        self._pause_s = _FIRST_PAUSE_S
        self._next_try = -math.inf
        self._next_ping = -math.inf
        self._faults: dict[str, str | None] = dict.fromkeys(["read", "save", "send", "ping"])

    @property
    def faults(self) -> list[str]:
        """Why notices or pings do not arrive. It holds no secret."""
        return list(dict.fromkeys(filter(None, self._faults.values())))

    def step(self, situation: Situation) -> None:
        """Collect what is new, and send what is due. Sending can take a minute."""
        status = situation.status
        alarms = [each for each in situation.alarms if each.whole_station or self._wants(each.line)]
        if status:
            self._read_news(status)
            self._end_shift(status, alarms)
        if "alarms" in self._settings.topics:
            for notice in self._alarm_watch.notices(alarms):
                self._state.outbox.add(notice)
        self._save()
        self._send_outbox()
        if status and "pings" in self._settings.topics:
            self._ping(status, alarms)

    def _wants(self, line: str) -> bool:
        return not self._settings.lines or line in self._settings.lines

    def _read_news(self, status: Status) -> None:
        """A damaged database must not keep the alarm about it from being sent."""
        end = (status.last_seq, status.head)
        try:
            if self._read_up_to is None:
                self._find_position()
            while self._read_up_to != end:
                self._read_page(end)
        except (StationError, msgspec.DecodeError) as error:
            self._faults["read"] = f"the station's log cannot be read ({error})"
        else:
            self._faults["read"] = None

    def _find_position(self) -> None:
        position = self._state.position
        if not position or not news.is_in_log(self._data, position):
            day_ago = timestamp(datetime.fromtimestamp(self._clock.time() - _LOOK_BACK_S, UTC))
            self._state.position = news.position_at(self._data, max(self._settings.added, day_ago))

    def _read_page(self, end: object) -> None:
        state = self._state
        assert state.position
        page = news.news_after(self._data, state.position)
        results = [event for event in page.results if self._wants(line_of(event))]
        # Charts are read first, so that a page which cannot be read adds nothing twice.
        signalling = list(state.signalling)
        notices = [each for event in results for each in self._notices_of(event, signalling)]
        for test in page.tests:
            if test.destination is None or test.destination.lower() == self._settings.name:
                notices.append(trial_notice(self._clock.time(), test.by))
                self._is_test_due = True
        for notice in notices:
            state.outbox.add(notice)
        for event in results:
            state.shift.count(event)
        state.signalling = signalling
        state.position = page.position
        if page.is_complete:
            self._read_up_to = end

    def _notices_of(self, event: Event, signalling: list[str]) -> list[Notice]:
        topics = self._settings.topics
        notices = []
        if isinstance(event, FailedEvent) or event.reference:
            return []
        if "fails" in topics and event.passed is False:
            notices.append(fail_notice(event))
        if "signals" in topics and isinstance(event, GradeEvent):
            notices += signal_notices(self._data, event, signalling)
        return notices

    def _end_shift(self, status: Status, alarms: list[Alarm]) -> None:
        state = self._state
        now_s = self._clock.time()
        if not state.shift.has_ended(self._settings.shifts, now_s):
            return
        if "summaries" in self._settings.topics:
            lines = [line for line in status.lines if self._wants(line)]
            summary = state.shift.summary(lines, alarms=alarms, head=status.head, now_s=now_s)
            state.outbox.add(summary)
        state.shift = Shift(now_s)

    def _send_outbox(self) -> None:
        now = self._clock.monotonic()
        is_due = self._is_test_due or (now >= self._next_try and self._rate.allows(now))
        if not self._state.outbox.notices or not is_due:
            return
        is_test = self._is_test_due
        self._is_test_due = False
        delivery = deliver(self.entry.url, self._state.outbox.message(self._config.name))
        self._faults["send"] = delivery.fault
        if not delivery.has_arrived:
            self._next_try = self._clock.monotonic() + self._pause_s
            self._pause_s = min(2 * self._pause_s, _LONGEST_PAUSE_S)
            return
        log.info("notices sent", to=self._settings.name, count=len(self._state.outbox.notices))
        if not is_test:
            self._rate.count(now)
        self._pause_s = _FIRST_PAUSE_S
        self._next_try = -math.inf
        self._state.outbox = Outbox()
        self._save()

    def _ping(self, status: Status, alarms: list[Alarm]) -> None:
        """A ping is never kept for later, since it says that the station is alive now."""
        now = self._clock.monotonic()
        if now < self._next_ping:
            return
        body = f"Active alarms: {len(alarms)}.\nHead of the records: {status.head}"
        message = Message(title_for(self._config.name, "The station is running"), body)
        delivery = deliver(self.entry.url, message)
        self._faults["ping"] = delivery.fault
        pause_s = self._period_s if delivery.has_arrived else min(self._period_s, _LONGEST_PAUSE_S)
        self._next_ping = now + pause_s

    def _load(self) -> _State:
        try:
            if self._file.exists():
                return load_json(self._file, _State)
        except InputError as error:
            log.warning("starting afresh", reason=str(error))
        return _State(shift=Shift(self._clock.time()))

    def _save(self) -> None:
        """If this fails, notices are still sent: the disk may be what they are about."""
        encoded = msgspec.json.encode(self._state)
        if encoded == self._saved:
            return
        try:
            with naming_file(self._file.parent):
                self._file.parent.mkdir(exist_ok=True)
            save_json(self._file, self._state)
        except InputError as error:
            self._faults["save"] = f"a restart would lose or repeat notices ({error})"
        else:
            self._faults["save"] = None
            self._saved = encoded
