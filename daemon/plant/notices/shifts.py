"""The summary of a shift."""

from collections.abc import Sequence
from datetime import datetime, time, timedelta

from msgspec import Struct

from surfgrade.daemon.plant.notices.outbox import Notice
from surfgrade.daemon.plant.notices.wording import local_time, one_line, place_of
from surfgrade.daemon.store.results import Outcome, line_of, outcome_of
from surfgrade.protocols.events import Alarm, Event, Head

_OUTCOMES: dict[Outcome, str] = {
    "pass": "PASS",
    "fail": "FAIL",
    "graded": "graded without limits",
    "ungraded": "without a verdict",
    "unmeasured": "not measured",
    "reference": "reference checks",
}


class Shift(Struct):
    """The results that were stored since the last summary, counted by line."""

    since_s: float
    counts: dict[str, dict[Outcome, int]] = {}

    def count(self, event: Event) -> None:
        """Count one result."""
        counts = self.counts.setdefault(line_of(event), {})
        outcome = outcome_of(event)
        counts[outcome] = counts.get(outcome, 0) + 1

    def has_ended(self, ends: Sequence[str], now_s: float) -> bool:
        """Whether one of those local times has come. If the clock was set back, it ends too."""
        today = datetime.fromtimestamp(self.since_s).date()
        days = (today, today + timedelta(days=1))
        moments = [
            datetime.combine(day, time.fromisoformat(end)).timestamp()
            for day in days
            for end in ends
        ]
        end_s = min(moment for moment in moments if moment > self.since_s)
        return not self.since_s - 3600 <= now_s < end_s

    def summary(
        self, lines: Sequence[str], *, alarms: list[Alarm], head: Head | None, now_s: float
    ) -> Notice:
        """A line without samples is listed too, since that may be the news."""
        text = [f"Results from {local_time(self.since_s)} to {local_time(now_s)}."]
        for line in dict.fromkeys([*lines, *self.counts]):
            counts = self.counts.get(line, {})
            parts = [f"{counts[key]} {name}" for key, name in _OUTCOMES.items() if key in counts]
            text.append(f"Line {line}: {', '.join(parts) or 'no samples'}.")
        text += [f"Active alarm, {place_of(each)}: {one_line(each.problem)}" for each in alarms]
        if not alarms:
            text.append("No alarm is active.")
        if head:
            text.append(f"Head of the records: {head}")
        return Notice("summary", "Shift summary", "\n".join(text))
