"""Watches control charts as the dashboard draws them, for each line and product."""

from pathlib import Path

from surfgrade.analysis.quality.control_charts import RULES, RUN, limits_of, signals_of
from surfgrade.daemon.plant.notices.outbox import Notice
from surfgrade.daemon.plant.notices.wording import sample_facts
from surfgrade.daemon.store.news import series_up_to
from surfgrade.protocols.events import GradeEvent

_POINTS = 100
LEAST_POINTS = 20  # limits from fewer give too many false signals to wake anyone for
_USUAL_FEATURES = ("normals.angle_p75", "WB.Sq")


def signal_notices(data: Path, event: GradeEvent, signalling: list[str]) -> list[Notice]:
    """Tell when a chart begins to signal, and when its last points are free of signals again.

    `signalling` names the charts that have a signal, and is kept current.
    """
    quantities = _watched(event)
    series = series_up_to(data, event, _POINTS) if quantities else []
    notices = []
    for quantity in quantities:
        values = _comparable_values(series, event, quantity)
        limits = limits_of(values)
        if not limits or len(values) < LEAST_POINTS:
            continue
        signals = signals_of(values, limits)
        chart = f"{quantity} on line {event.line}"
        key = f"{chart} for {event.product}".casefold()
        if signals[-1] and key not in signalling:
            signalling.append(key)
            rules = "; ".join(RULES[signal].description for signal in signals[-1])
            text = (
                f"{sample_facts(event)}\n{quantity} is {values[-1]:.4g}: {rules}. "
                f"The control limits are {limits.lower:.4g} to {limits.upper:.4g}, from the last "
                f"{len(values)} samples. The process may have changed, even if the samples pass."
            )
            notices.append(Notice("signal", f"Signal in {chart}", text))
        elif key in signalling and not any(signals[-RUN:]):
            signalling.remove(key)
            text = f"{sample_facts(event)}\nThe last {RUN} samples give no signal."
            notices.append(Notice("cleared", f"Cleared, signal in {chart}", text))
    return notices


def _watched(event: GradeEvent) -> list[str]:
    """The score, and each feature with a limit. Without either, the dashboard's first feature."""
    judged = [name for name in {"score": None, **event.limits} if _value(event, name) is not None]
    return judged or [name for name in _USUAL_FEATURES if _value(event, name) is not None][:1]


def _value(event: GradeEvent, quantity: str) -> float | None:
    return event.score if quantity == "score" else event.features.get(quantity)


def _comparable_values(series: list[GradeEvent], latest: GradeEvent, quantity: str) -> list[float]:
    """The values since the recipe has last changed, or for a score the model."""
    values: list[float] = []
    for event in series:
        is_alike = (event.recipe_digest, event.simulated) == (
            latest.recipe_digest,
            latest.simulated,
        )
        if not is_alike or (quantity == "score" and event.model != latest.model):
            values = []
        elif (value := _value(event, quantity)) is not None:
            values.append(value)
    return values
