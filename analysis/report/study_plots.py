"""The pictures in the reports of studies. Each function returns a URL that holds its picture."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from surfgrade.analysis.quality.agreement import Agreement
from surfgrade.analysis.quality.capability import Capability
from surfgrade.analysis.quality.control_charts import ControlChart
from surfgrade.analysis.quality.correlation import Correlation
from surfgrade.analysis.quality.gauge import GaugeStudy, Reading
from surfgrade.analysis.quality.type1 import Type1Study
from surfgrade.analysis.report.plot_style import as_url

_WIDTH_IN = 9
_BLUE = "#1f5fa8"
_RED = "#b42318"
_GREY = "#57606a"
_MOST_DOTS = 400  # beyond this, only the line and the signals are drawn
_MOST_NAMES = 30


@as_url
def gauge(study: GaugeStudy, readings: Sequence[Reading], quantity: str) -> Figure:
    """The share of each source of variation, and each operator's readings of each part."""
    figure = Figure((_WIDTH_IN, 3.3), layout="constrained")
    shares, by_part = figure.subplots(1, 2, width_ratios=(1, 2))
    sources = ["part", "reproducibility", "repeatability", "gauge"]
    bars = shares.barh(sources, [study.components[name].study_pct for name in sources], color=_BLUE)
    shares.bar_label(bars, fmt="%.1f", padding=2)
    shares.set(xlabel="% of the study's variation", xlim=(0, 120), xticks=(0, 10, 30, 100))

    places = {part: n for n, part in enumerate(dict.fromkeys(each.part for each in readings))}
    by_operator: dict[str, dict[int, list[float]]] = {}
    for part, operator, value in readings:
        by_operator.setdefault(operator, {}).setdefault(places[part], []).append(value)
    lines = []
    for number, cells in enumerate(by_operator.values()):
        shift = 0.4 * ((number + 0.5) / len(by_operator) - 0.5)
        order = sorted(cells)
        lines += by_part.plot(np.add(order, shift), [fmean(cells[n]) for n in order], lw=0.8)
        dots = [(place + shift, value) for place in order for value in cells[place]]
        by_part.scatter(*zip(*dots, strict=True), s=9, color=lines[-1].get_color(), lw=0)
    if 1 < len(lines) <= _MOST_NAMES:
        figure.legend(lines, by_operator, loc="outside upper right", ncols=6, frameon=False)
    if len(places) <= _MOST_NAMES:
        is_long = sum(map(len, places)) > 50
        by_part.set_xticks(range(len(places)), list(places), rotation=90 if is_long else 0)
    by_part.set(xlabel="part", ylabel=quantity)
    by_part.grid()
    return figure


@as_url
def scatter(study: Correlation, x_name: str, y_name: str) -> Figure:
    """The pairs, and the straight line through them."""
    figure = Figure((_WIDTH_IN, 4.5), layout="constrained")
    axes = figure.subplots()
    axes.scatter(study.x, study.y, s=16, color=_BLUE, lw=0, rasterized=True)
    ends = np.array([min(study.x), max(study.x)])
    axes.plot(ends, study.intercept + study.slope * ends, color=_GREY, lw=1)
    axes.set(xlabel=x_name, ylabel=y_name)
    axes.grid()
    return figure


@as_url
def type1(study: Type1Study, quantity: str) -> Figure:
    """The readings in their order, within the share of the tolerance that the gauge may take."""
    figure = Figure((_WIDTH_IN, 3.3), layout="constrained")
    axes = figure.subplots()
    _series(axes, study.values, quantity)
    centre = study.mean if study.reference is None else study.reference
    _level(axes, centre, "mean" if study.reference is None else "reference", _GREY)
    if study.tolerance:
        half_pct = study.tolerance_pct / 2
        _level(axes, centre + study.tolerance * half_pct / 100, f"+{half_pct:g}% of tolerance")
        _level(axes, centre - study.tolerance * half_pct / 100, f"−{half_pct:g}% of tolerance")
    axes.set(xlabel="reading")
    return figure


@as_url
def capability(study: Capability, quantity: str) -> Figure:
    """A histogram between the limits, with both normal curves, and the values in their order."""
    figure = Figure((_WIDTH_IN, 3.3), layout="constrained")
    histogram, series = figure.subplots(1, 2)
    histogram.hist(study.values, bins="sturges", density=True, color="#c5d7ec", edgecolor="white")
    for name, sd, style in (("overall", study.sd_overall, "-"), ("within", study.sd_within, "--")):
        z = np.linspace(-4, 4, 161)
        density = np.exp(-(z**2) / 2) / (sd * np.sqrt(2 * np.pi))
        histogram.plot(study.mean + z * sd, density, style, color=_BLUE, lw=1, label=name)
    _series(series, study.values, quantity)
    for name, end in (("min", study.limit.min), ("max", study.limit.max)):
        if end is not None:
            histogram.axvline(end, color=_RED, lw=1)
            _level(series, end, name)
    histogram.set(xlabel=quantity, yticks=[])
    figure.legend(loc="outside upper left", ncols=2, frameon=False)
    series.set(xlabel="sample")
    return figure


@as_url
def control_chart(chart: ControlChart, quantity: str) -> Figure:
    """Individuals above moving ranges. A signal is red, and carries the numbers of its rules."""
    figure = Figure((_WIDTH_IN, 4.0), layout="constrained")
    individuals, ranges = figure.subplots(2, sharex=True, height_ratios=(2, 1))
    limits = chart.limits
    _series(individuals, chart.values, quantity)
    for sigmas in (-2, -1, 1, 2):
        individuals.axhline(limits.centre + sigmas * chart.sigma, color=_GREY, lw=0.4, ls=":")
    _level(individuals, limits.centre, "centre", _GREY)
    _level(individuals, limits.upper, "UCL")
    _level(individuals, limits.lower, "LCL")
    broken: dict[int, list[str]] = {}
    for number, points in chart.rules.items():
        for point in points:
            broken.setdefault(point, []).append(str(number))
    _signals(individuals, list(broken), chart.values)
    if len(broken) <= _MOST_NAMES:
        for point, numbers in broken.items():
            place = (point, chart.values[point - 1])
            individuals.annotate(
                ",".join(numbers), place, (0, 5), textcoords="offset points", ha="center", c=_RED
            )
    individuals.margins(y=0.1)

    moving = [np.nan, *np.abs(np.diff(chart.values))]
    _series(ranges, moving, "moving range")
    _level(ranges, limits.mean_range, "mean", _GREY)
    _level(ranges, limits.upper_range, "UCL")
    _signals(ranges, chart.jumps, moving)
    ranges.set(xlabel="point")
    return figure


@as_url
def agreement(study: Agreement) -> Figure | None:
    """The share of parts on which each rater is consistent and right, with 95% intervals."""
    shown = {"all agree": study.all_agree, "all are right": study.all_match_reference}
    for name, rater in study.raters.items():
        shown[f"{name} agrees with self"] = rater.matches_self
        shown[f"{name} is right"] = rater.matches_reference
    found = {name: matches for name, matches in reversed(shown.items()) if matches}
    if len(found) < 2:
        return None
    figure = Figure((_WIDTH_IN, 0.8 + 0.22 * len(found)), layout="constrained")
    axes = figure.subplots()
    for name, matches in found.items():
        axes.plot(100 * np.array(matches.interval), [name, name], color=_BLUE, lw=1)
        axes.plot(100 * matches.share, name, "o", color=_BLUE, clip_on=False)
    axes.set(xlabel="% of parts, with 95% intervals", xlim=(0, 100))
    axes.grid(axis="x")
    return figure


def _series(axes: Axes, values: Sequence[float], quantity: str) -> None:
    marker = "o" if len(values) <= _MOST_DOTS else ""
    axes.plot(range(1, len(values) + 1), values, marker=marker, ms=3, lw=0.8, color=_BLUE)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.ticklabel_format(useOffset=False)
    axes.set(ylabel=quantity)


def _level(axes: Axes, value: float, name: str, colour: str = _RED) -> None:
    axes.axhline(value, color=colour, lw=0.9)
    axes.text(1.01, value, name, transform=axes.get_yaxis_transform(), va="center", color=colour)


def _signals(axes: Axes, points: Sequence[int], values: Sequence[float]) -> None:
    axes.plot(points, [values[point - 1] for point in points], "s", ms=4.5, color=_RED)
