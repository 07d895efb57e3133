"""What is wrong at the station now. There is one alarm for each source, on a line or the station.

Alarms are a state, not a history: they are not stored, and every heartbeat carries them all. Their
wording comes from alarm_catalogue.py.
"""

import re
import threading
from collections.abc import Iterable
from typing import Protocol

import structlog
from msgspec import structs

from surfgrade.daemon.process.alarm_catalogue import wording_for
from surfgrade.daemon.process.clock import Clock
from surfgrade.protocols.events import Alarm

_FIGURES = re.compile(r"\d+")  # a reason in which only these change is not logged again
_LONGEST_TEXT = 2000  # every heartbeat carries it
log = structlog.get_logger()


class NamedSample(Protocol):
    """A sample or its event."""

    @property
    def sample_id(self) -> str: ...

    @property
    def acquisition(self) -> int: ...


class Alarms:
    """The active alarms. Any thread may call it. A `line` of None means the whole station."""

    def __init__(self, lines: Iterable[str] = (), clock: Clock | None = None) -> None:
        self._lines = list(lines) or [""]
        self._clock = clock or Clock()
        self._active: dict[tuple[str | None, str], Alarm] = {}
        self._lock = threading.Lock()

    def active(self, line: str | None = None) -> list[Alarm]:
        """Those of one line, or of all. One about the whole station is listed for each line."""
        with self._lock:
            alarms = list(self._active.values())
        listed = []
        for alarm in alarms:
            if alarm.whole_station:
                listed += [structs.replace(alarm, line=name) for name in self._lines]
            else:
                listed.append(alarm)
        return [alarm for alarm in listed if line in (None, alarm.line)]

    def activate(
        self,
        source: str,
        code: str,
        cause: str = "",
        *,
        line: str | None = None,
        sample: NamedSample | None = None,
        detail: BaseException | str | None = None,
    ) -> None:
        """Raise a source's alarm, or update it.

        `cause` adds the facts of this case to the catalogue's words, in our own plain language.
        An error from a library or from the system belongs in `detail`.
        """
        wording = wording_for(source, code)
        sentences = [wording.problem, _sentence(cause[:_LONGEST_TEXT])]
        if sample:
            sentences.append(f"This concerns sample {sample.sample_id}.")
        problem = printable(" ".join(filter(None, sentences)))
        advice = wording.advice.format(line=line)
        if isinstance(detail, BaseException):
            detail = f"{type(detail).__name__}: {detail}"
        with self._lock:
            before = self._active.pop((line, source), None)
            alarm = Alarm(
                line=line or "",
                source=source,
                code=code,
                reason=f"{problem} {advice}",
                since=before.since if before else self._clock.timestamp(),
                problem=problem,
                advice=advice,
                clears=f"The alarm clears when {wording.clears_when}.",
                detail=printable(detail[:_LONGEST_TEXT]) if detail else None,
                sample_id=sample.sample_id if sample else None,
                acquisition=sample.acquisition if sample else None,
                whole_station=line is None,
            )
            self._active[line, source] = alarm
        if not before or _FIGURES.sub("", before.reason) != _FIGURES.sub("", alarm.reason):
            facts = {"line": line, "source": source, "code": code, "detail": alarm.detail}
            log.warning("alarm", reason=alarm.reason, **facts)

    def clear(self, *sources: str, line: str | None = None) -> None:
        """Clear the alarms of those sources, if they are active."""
        for source in sources:
            with self._lock:
                alarm = self._active.pop((line, source), None)
            if alarm:
                log.info("alarm cleared", line=line, source=source, since=alarm.since)


def _sentence(text: str) -> str:
    """Error messages start in lower case, often with a file's name, which must not be changed."""
    if not text:
        return ""
    text = text if text.endswith(".") else f"{text}."
    return text if text[0].isupper() else f"Cause: {text}"


def printable(text: str) -> str:
    """Make a message safe to store and send. It may quote a path that is not valid UTF-8."""
    return text.encode(errors="replace").decode()
