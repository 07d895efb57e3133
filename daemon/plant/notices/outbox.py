"""The notices that wait for one destination, and the limit on how often it gets a message."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Literal

from msgspec import Struct

Kind = Literal["alarm", "cleared", "fail", "signal", "summary", "test"]
Level = Literal["info", "success", "warning", "failure"]
BURST = 5  # messages that may be sent at once, after a quiet time
MOST_OF_A_KIND = 15  # earlier notices are counted, and no longer listed
# Each kind's level, and its name for one and for several. The most urgent comes first.
_KINDS: dict[Kind, tuple[Level, str, str]] = {
    "alarm": ("failure", "alarm", "alarms"),
    "fail": ("failure", "FAIL", "FAILs"),
    "signal": ("warning", "control-chart signal", "control-chart signals"),
    "cleared": ("success", "cleared", "cleared"),
    "summary": ("info", "shift summary", "shift summaries"),
    "test": ("info", "test", "tests"),
}
_LONGEST_TITLE = 150
_UNSAFE_IN_TITLE = re.compile(r"[^\w ,.:/-]")


class Notice(Struct, frozen=True):
    """One thing that people must be told."""

    kind: Kind
    title: str
    text: str


@dataclass(frozen=True, slots=True)
class Message:
    """What is sent. It is plain text."""

    title: str
    body: str
    level: Level = "info"


class Outbox(Struct):
    """Notices in the order in which they arose. Its size is bounded, however long they wait."""

    notices: list[Notice] = []
    unlisted: dict[Kind, int] = {}

    def add(self, notice: Notice) -> None:
        """Add a notice. If there are too many of its kind, the oldest is only counted."""
        self.notices.append(notice)
        alike = [each for each in self.notices if each.kind == notice.kind]
        if len(alike) > MOST_OF_A_KIND:
            self.notices.remove(alike[0])
            self.unlisted[notice.kind] = self.unlisted.get(notice.kind, 0) + 1

    def message(self, station: str) -> Message:
        """All that waits, as one message."""
        counts = Counter(each.kind for each in self.notices) + Counter(self.unlisted)
        kinds = [kind for kind in _KINDS if counts[kind]]
        level = _KINDS[kinds[0]][0]
        if len(self.notices) == 1:
            return Message(title_for(station, self.notices[0].title), self.notices[0].text, level)
        paragraphs = [f"{each.title}\n{each.text}" for each in self.notices]
        if self.unlisted:
            earlier = ", ".join(_counted(kind, count) for kind, count in self.unlisted.items())
            paragraphs.insert(
                0,
                f"These came before the ones below, and are too many to list: {earlier}. "
                "The dashboard shows every sample and every active alarm.",
            )
        title = ", ".join(_counted(kind, counts[kind]) for kind in kinds)
        return Message(title_for(station, title), "\n\n".join(paragraphs), level)


class RateLimit:
    """Allows a burst of messages, and then one in each period. Times are monotonic."""

    def __init__(self, period_s: float, now: float) -> None:
        self._period_s = period_s
        self._rested_at = now  # when a whole burst is allowed again

    def allows(self, now: float) -> bool:
        """Whether a message may be sent now."""
        return self._rested_at - now <= (BURST - 1) * self._period_s

    def count(self, now: float) -> None:
        """Note that a message was sent."""
        self._rested_at = max(self._rested_at, now) + self._period_s


def title_for(station: str, title: str) -> str:
    """Apprise escapes a body for each service, but not a title. So a title has no markup at all."""
    return _UNSAFE_IN_TITLE.sub("_", f"{station}: {title}")[:_LONGEST_TITLE]


def _counted(kind: Kind, count: int) -> str:
    _, one, several = _KINDS[kind]
    return f"{count} {one if count == 1 else several}"
