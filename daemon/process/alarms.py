"""What is wrong at the station now. One alarm per source, which clears when that works again.

Alarms are a state, not a history: they are not stored, and every heartbeat carries them all.
"""

import re
import threading
from typing import get_args

import structlog

from surfgrade.analysis.errors import UnknownFormat
from surfgrade.daemon.store.eventlog import timestamp
from surfgrade.protocols.events import Alarm, Event, FailedEvent, Line

_FIGURES = re.compile(r"\d+")  # a reason in which only these change is not logged again
log = structlog.get_logger()


class Alarms:
    """Shared by the station's threads."""

    def __init__(self) -> None:
        self._standing: dict[tuple[Line, str], Alarm] = {}
        self._lock = threading.Lock()

    def standing(self, line: Line | None = None) -> list[Alarm]:
        with self._lock:
            return [alarm for alarm in self._standing.values() if line in (None, alarm.line)]

    def sound(self, line: Line, source: str, code: str, reason: str) -> None:
        reason = reason.encode(errors="replace").decode()  # it may quote an undecodable path
        with self._lock:
            before = self._standing.pop((line, source), None)
            since = before.since if before else timestamp()
            self._standing[line, source] = Alarm(line, source, code, reason, since)
        if not before or _FIGURES.sub("", before.reason) != _FIGURES.sub("", reason):
            log.warning("alarm", line=line, source=source, code=code, reason=reason)

    def clear(self, line: Line, *sources: str) -> None:
        for source in sources:
            with self._lock:
                alarm = self._standing.pop((line, source), None)
            if alarm:
                log.info("alarm cleared", line=line, source=source, since=alarm.since)

    def set_for_station(self, source: str, code: str, reason: str | None) -> None:
        """What concerns the whole station stands on both lines. No reason clears it."""
        for line in get_args(Line):
            if reason:
                self.sound(line, source, code, reason)
            else:
                self.clear(line, source)

    def note_outcome(self, event: Event, is_photos: bool) -> None:
        """Of a sample whose raw data arrived. A stray document in the inbox is no alarm."""
        line: Line = "powder" if is_photos else "coating"
        source = "reconstruction" if is_photos else "export"
        if not isinstance(event, FailedEvent):
            self.clear(line, source)
        elif event.line or event.code != UnknownFormat.code:
            self.sound(line, source, event.code, event.reason)
