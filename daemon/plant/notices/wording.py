"""The words of notices."""

import re
from datetime import datetime

from surfgrade.daemon.plant.notices.outbox import Notice
from surfgrade.protocols.events import Alarm, Event, GradeEvent, RegradeEvent

_LONGEST_FACT = 500


def local_time(moment: str | float) -> str:
    """A timestamp, or seconds since the epoch, in the station's time zone."""
    if isinstance(moment, str):
        return f"{datetime.fromisoformat(moment).astimezone():%Y-%m-%d %H:%M %Z}"
    return f"{datetime.fromtimestamp(moment).astimezone():%Y-%m-%d %H:%M %Z}"


def one_line(text: str) -> str:
    """A file's name may hold line breaks, with which it could pass for a further notice."""
    text = re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", " ", text)
    return text if len(text) <= _LONGEST_FACT else f"{text[:_LONGEST_FACT]}…"


def place_of(alarm: Alarm) -> str:
    """Where an alarm is, and which part it concerns."""
    return alarm.source if alarm.whole_station else f"{alarm.source} on line {alarm.line}"


def alarm_notice(alarm: Alarm) -> Notice:
    """The alarm's detail is left out, since it is in a library's words and can quote anything."""
    lines = [
        one_line(alarm.problem),
        alarm.advice,
        f"Since {local_time(alarm.since)}. {alarm.clears}",
    ]
    return Notice("alarm", f"ALARM, {place_of(alarm)}", "\n".join(lines))


def cleared_notice(alarm: Alarm, cleared_s: float) -> Notice:
    """Says that an alarm is no longer active."""
    text = (
        f"This alarm of {local_time(alarm.since)} has cleared at {local_time(cleared_s)}:\n"
        f"{one_line(alarm.problem)}"
    )
    return Notice("cleared", f"Cleared, {place_of(alarm)}", text)


def sample_facts(event: Event) -> str:
    """Names a sample, with its lot and product."""
    facts = [f"Sample {event.sample_id}"]
    if event.lot:
        facts.append(f"lot {event.lot}")
    if event.product:
        facts.append(f"product {event.product}")
    facts.append(f"taken {local_time(event.sampled or event.time)}")
    if getattr(event, "simulated", False):
        facts.append("simulated")
    return one_line(", ".join(facts)) + "."


def fail_notice(event: GradeEvent | RegradeEvent) -> Notice:
    """Says which sample does not pass, and why."""
    why = one_line(event.why or "it is outside its limits")
    title = f"FAIL on line {event.line}, sample {event.sample_id}"
    text = f"{sample_facts(event)}\nIt does not pass: {why}"
    if event.caution:
        text += f"\nCaution: {one_line(event.caution)}"
    return Notice("fail", title, text)


def trial_notice(now_s: float, by: str | None) -> Notice:
    """The notice with which a destination is tested."""
    who = f" by {by}" if by else ""
    text = f"This test was asked for{who} at {local_time(now_s)}. Notices reach this destination."
    return Notice("test", "Test of notices", text)
