"""The station's source of time. Parts are given a clock, so that a caller can supply another."""

import threading
import time
from datetime import UTC, datetime


class Clock:
    """The system's clocks. Any thread may use it."""

    def time(self) -> float:
        """Seconds since the epoch. This clock can be set, so it may jump either way."""
        return time.time()

    def monotonic(self) -> float:
        """Seconds since some fixed moment. Use this for durations."""
        return time.monotonic()

    def wait(self, event: threading.Event, duration_s: float) -> None:
        """Return when the event is set or the time has passed."""
        event.wait(duration_s)

    def timestamp(self) -> str:
        """The present time, as it is written in events."""
        return timestamp(datetime.fromtimestamp(self.time(), UTC))


def timestamp(moment: datetime | None = None) -> str:
    """RFC 3339 in UTC, by default for the present. As text, these sort by time."""
    moment = moment.astimezone(UTC) if moment else datetime.now(UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def seconds_at(stamp: str) -> float:
    """The seconds since the epoch that a timestamp stands for."""
    return datetime.fromisoformat(stamp).timestamp()
