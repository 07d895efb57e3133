"""How the pages write times, numbers and outcomes. Times are in the station's time zone."""

import math
from datetime import UTC, datetime

from surfgrade.analysis.quality.control_charts import RULES
from surfgrade.daemon.store.results import Outcome
from surfgrade.daemon.web.models import PassLimits

OUTCOMES: dict[Outcome, str] = {
    "pass": "Pass",
    "fail": "Fail",
    "graded": "Graded",
    "ungraded": "No verdict",
    "unmeasured": "Not measured",
    "reference": "Reference",
}
SIGNALS = {signal: rule.description for signal, rule in RULES.items()}
# Any other source of an alarm is shown as it is, with a capital letter.
ALARM_SOURCES = {"csi": "Instrument", "opcua": "OPC UA", "mqtt": "MQTT", "web": "Dashboard"}
_MOST_DIGITS = 15


def local_time(moment: str | datetime, form: str = "%Y-%m-%d %H:%M:%S") -> str:
    """A moment in the station's time zone."""
    if isinstance(moment, str):
        moment = datetime.fromisoformat(moment)
    return moment.astimezone().strftime(form)


def time_ago(moment: str) -> str:
    """For example "5 min ago"."""
    seconds = (datetime.now(UTC) - datetime.fromisoformat(moment)).total_seconds()
    return f"{duration(seconds)} ago" if seconds >= 60 else "just now"


def duration(seconds: float) -> str:
    """In whole minutes, hours or days."""
    if seconds >= 2 * 86400:
        return f"{seconds // 86400:.0f} days"
    if seconds >= 2 * 3600:
        return f"{seconds // 3600:.0f} h"
    return f"{seconds // 60:.0f} min"


def percent(share: float | None) -> str:
    """A share from 0 to 1 in whole percent."""
    return "–" if share is None else f"{share:.0%}"


def capitalised(text: str) -> str:
    """With a capital first letter, and the rest unchanged."""
    return text[:1].upper() + text[1:]


def score_text(score: float | None, limits: PassLimits, *, is_estimate: bool = False) -> str:
    """A score with two decimals, or an estimate with four digits.

    It gets more if rounding would put it on the other side of a pass limit: where 4.5 passes,
    a failed 4.497 must not read "4.50".
    """
    if score is None:
        return "–"
    for digits in range(4 if is_estimate else 2, _MOST_DIGITS):
        text = f"{score:z.{digits}g}" if is_estimate else f"{score:z.{digits}f}"
        if _is_within(float(text), limits) == _is_within(score, limits):
            return text
    return repr(score)


def describe_limits(limits: PassLimits) -> str:
    """For example "6.5 or more". Empty if there are no limits."""
    least, most = limits
    if least is None:
        return "" if most is None else f"{most:g} or less"
    return f"{least:g} or more" if most is None else f"{least:g} to {most:g}"


def digits_for(value: float, spread: float | None) -> int:
    """How many significant digits of a value are needed to show two digits of its spread."""
    if not value or not spread:
        return 4
    extra = math.floor(math.log10(abs(value))) - math.floor(math.log10(spread))
    return min(max(extra + 2, 3), _MOST_DIGITS)


def _is_within(score: float, limits: PassLimits) -> bool:
    least, most = limits
    return (least is None or score >= least) and (most is None or score <= most)
