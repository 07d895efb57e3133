"""Where things lie in a chart, in percent of its frame. The templates draw them as SVG."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

from surfgrade.analysis.quality.control_charts import Signal
from surfgrade.daemon.web.trends import Point, Stage

_MARGIN = 0.06  # of the values' span, at each end of an axis
_DATE_LABELS = 5


@dataclass(frozen=True, slots=True)
class Axis:
    """A linear axis with its ticks."""

    low: float
    high: float
    ticks: list[float]

    @classmethod
    def over(cls, values: Iterable[float], steps: int = 5) -> Self:
        """An axis that holds the values with a margin, and has about `steps` round ticks."""
        given = list(values)
        low = min(given)
        high = max(given)
        span = max(high - low, 1e-6 * abs(high)) if high > low else abs(high) or 1
        low -= _MARGIN * span
        high += _MARGIN * span
        decade = 10 ** math.floor(math.log10((high - low) / steps))
        round_steps = (factor * decade for factor in (1, 2, 5, 10, 20))
        step = next(step for step in round_steps if 1.4 * steps * step >= high - low)
        counts = range(math.ceil(low / step), math.floor(high / step) + 1)
        return cls(low, high, ticks=[count * step for count in counts])

    def across(self, value: float) -> float:
        """The value's place from the left edge."""
        return round(100 * (value - self.low) / (self.high - self.low), 2)

    def down(self, value: float) -> float:
        """The value's place from the top edge."""
        return round(100 - self.across(value), 2)


@dataclass(frozen=True, slots=True)
class Dot:
    """One sample's dot in a chart."""

    x: float
    y: float
    value: float
    point: Point
    signals: list[Signal]


@dataclass(frozen=True, slots=True)
class Section:
    """The part of a chart that shows one stage, with its horizontal lines by name."""

    left: float
    right: float
    dots: list[Dot]
    levels: dict[str, float]


@dataclass(frozen=True, slots=True)
class Chart:
    """A control chart. `dates` gives the time of sampling at a few places along it."""

    axis: Axis
    sections: list[Section]
    dates: dict[float, str]


@dataclass(frozen=True, slots=True)
class _Plotted:
    values: dict[int, float]  # by the point's place within its stage
    levels: dict[str, float]
    signals: tuple[Signal, ...]  # those that this chart shows


def control_chart(stages: Sequence[Stage], of_ranges: bool = False) -> Chart | None:
    """The chart of the values, or of their moving ranges. None if it would have no dot."""
    plots = [_ranges(stage) if of_ranges else _individuals(stage) for stage in stages]
    if not any(plot.values for plot in plots):
        return None
    heights = [value for plot in plots for value in (*plot.values.values(), *plot.levels.values())]
    axis = Axis.over([*heights, 0], steps=3) if of_ranges else Axis.over(heights)
    times = [point.sampled for stage in stages for point in stage.points]
    width = 100 / len(times)

    def x_of(place: int) -> float:
        return round((place + 0.5) * width, 2)

    sections = []
    start = 0
    for stage, plot in zip(stages, plots, strict=True):
        dots = []
        for place, value in plot.values.items():
            point = stage.points[place]
            signals = [signal for signal in point.signals if signal in plot.signals]
            dots.append(Dot(x_of(start + place), axis.down(value), value, point, signals))
        end = start + len(stage.points)
        sections.append(Section(start * width, end * width, dots, plot.levels))
        start = end
    places = [int((label + 0.5) * len(times) / _DATE_LABELS) for label in range(_DATE_LABELS)]
    return Chart(axis, sections, dates={x_of(place): times[place] for place in places})


def _individuals(stage: Stage) -> _Plotted:
    limits = stage.limits
    levels = {"UCL": limits.upper, "Mean": limits.centre, "LCL": limits.lower} if limits else {}
    values = {place: point.value for place, point in enumerate(stage.points)}
    return _Plotted(values, levels, signals=("beyond", "run"))


def _ranges(stage: Stage) -> _Plotted:
    limits = stage.limits
    levels = {"UCL": limits.upper_range, "Mean": limits.mean_range} if limits else {}
    neighbours = enumerate(pairwise(stage.points), start=1)
    values = {place: abs(after.value - before.value) for place, (before, after) in neighbours}
    return _Plotted(values, levels, signals=("jump",))
