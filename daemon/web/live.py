"""The station at this moment, as a screen shows it."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

from surfgrade.daemon.config.lines import LineConfig
from surfgrade.daemon.config.station import Config
from surfgrade.daemon.store.database import reading
from surfgrade.daemon.store.index import SampleIndex
from surfgrade.daemon.store.index_queries import SampleFilter, newest_fails, newest_results
from surfgrade.daemon.store.products import read_all_in_force
from surfgrade.daemon.store.records import OpenSample, next_open_sample
from surfgrade.daemon.store.results import Result
from surfgrade.protocols.commands import LineStatus, Status
from surfgrade.protocols.events import Alarm, Line, distinct_alarms
from surfgrade.protocols.products import Product

PartState = Literal["ok", "alarm", "absent"]
_RECENT_SAMPLES = 6
_MOST_FAILS = 20
_FAILS_WITHIN = timedelta(hours=72)  # so that those of a weekend are still shown on Monday
_STEP_IN_STATE = {
    "triggered": "waiting to start",
    "queued": "waiting for a worker",
    "held": "waiting for the rest of its file",
    "measured": "waiting for its verdict",
}


class Progress(Struct, frozen=True):
    """The sample that a line is working on."""

    sample_id: str
    step: str
    share: Annotated[float | None, Meta(description="Of the photos, while they are taken")]
    waiting: Annotated[int, Meta(description="Further samples of the line")]


class Part(Struct, frozen=True):
    """One of a line's status lights."""

    name: str
    state: PartState


class LineView(Struct, frozen=True):
    """One line's card in the live view."""

    line: Line
    can_capture: bool
    progress: Progress | None
    recent: Annotated[list[Result], Meta(description="The one that was taken last comes first")]
    fails: Annotated[list[Result], Meta(description="Up to 20 of the last 72 hours, newest first")]
    parts: list[Part]
    products: list[str]


class Live(Struct, frozen=True):
    """The live view. If the station does not answer, it has only `lost`, and never old results."""

    lost: Annotated[str | None, Meta(description="Why the station's state is not known")]
    status: Status | None = None
    lines: list[LineView] = []
    is_indexed: Annotated[bool, Meta(description="If not, `recent` may lack older samples")] = True
    alarms: Annotated[list[Alarm], Meta(description="Each one once, the oldest first")] = []


def live_view(config: Config, status: Status, index: SampleIndex) -> Live:
    """Bring the index up to date, and combine it with the station's status."""
    with reading(index.data) as database:
        open_samples = {name: next_open_sample(database, name) for name in config.lines}
    # In this order, a sample that ends meanwhile is in both places and not in neither.
    index.catch_up()
    stored = read_all_in_force(index.data)
    lines = [
        _line_view(name, settings, status, index, sample=open_samples[name], stored=stored)
        for name, settings in config.lines.items()
    ]
    return Live(
        lost=None,
        status=status,
        lines=lines,
        is_indexed=index.share == 1,
        alarms=distinct_alarms(status.alarms),
    )


def _line_view(
    name: Line,
    settings: LineConfig,
    status: Status,
    index: SampleIndex,
    *,
    sample: OpenSample | None,
    stored: list[Product],
) -> LineView:
    line = status.lines[name]
    alarm_sources = {alarm.source for alarm in status.alarms if alarm.line == name}
    products = [product for product in (settings.product, *settings.models) if product]
    products += [each.name for each in stored if each.line == name and not each.retired]
    since = datetime.now(UTC) - _FAILS_WITHIN
    fails = newest_fails(index, name, _MOST_FAILS)
    only_products = SampleFilter(line=name, without_references=True)
    return LineView(
        line=name,
        can_capture=line.can_trigger,
        progress=_progress(sample, line, status) if sample else None,
        recent=newest_results(index, only_products, _RECENT_SAMPLES),
        fails=[fail for fail in fails if datetime.fromisoformat(fail.time) > since],
        parts=_parts(settings, line, alarm_sources),
        products=list(dict.fromkeys(products)),
    )


def _parts(settings: LineConfig, line: LineStatus, alarm_sources: set[str]) -> list[Part]:
    names = settings.parts()
    if settings.reference:
        names = names | {"reference": "Reference"}
    parts = [
        Part(name, "alarm" if source in alarm_sources else "ok") for source, name in names.items()
    ]
    model_state = _model_state(settings, line, alarm_sources)
    if model_state == "absent" and line.has_limits and not line.model:
        return [*parts, Part("Limits", "ok")]  # the product passes or fails without a model
    return [*parts, Part("Model", model_state)]


def _model_state(settings: LineConfig, line: LineStatus, alarm_sources: set[str]) -> PartState:
    if "model" in alarm_sources:
        return "alarm"
    if not all(Path(path).is_file() for path in settings.models.values()):
        return "absent"
    # A line that lists products and has no default product needs no default model.
    if line.model or (settings.models and not settings.product):
        return "ok"
    return "absent"


def _progress(sample: OpenSample, line: LineStatus, status: Status) -> Progress:
    if sample.state == "capturing":
        return Progress(sample.sample_id, line.activity, line.progress, sample.others)
    step = _STEP_IN_STATE.get(sample.state, "waiting")
    if sample.state == "queued":
        step = status.steps.get(sample.acquisition) or step
    return Progress(sample.sample_id, step, share=None, waiting=sample.others)
