"""The repeatability study that a rig runs by itself."""

from collections.abc import Sequence
from statistics import fmean, stdev

from msgspec import Struct

from surfgrade.api.files import Name
from surfgrade.daemon.client.client import Client
from surfgrade.daemon.process.link import StationError
from surfgrade.daemon.products.lots import describe_limit
from surfgrade.progress import tracked
from surfgrade.protocols.events import Event, FailedEvent, GradeEvent, RegradeEvent


class Scatter(Struct, frozen=True, kw_only=True):
    """One feature, or the score, over the measurements of one heap."""

    feature: str
    mean: float
    sd: float
    least: float
    most: float
    limit: str | None  # the product's, in words


class Repeatability(Struct, frozen=True, kw_only=True):
    """`name` is the `reference` of the study's events, by which `type1` finds them."""

    name: str
    measurements: int
    features: list[Scatter]
    left_out: list[str]  # each sample that failed or was unsound, and why


def repeatability(
    config: Name,
    line: str,
    *,
    count: int = 10,
    product: str | None = None,
    features: Sequence[str] = (),
    by: str | None = None,
    progress: bool = False,
) -> Repeatability:
    """Have a running station photograph one heap `count` times, and wait for the results.

    By default the features with limits are summed up, or all of them if there are no limits.
    """
    with Client(config, by=by) as client:
        tickets = client.repeatability(line, count, product)
        events = [ticket.wait() for ticket in tracked(tickets, count, "Measuring", progress)]
    return summary_of(events, features)


def summary_of(events: Sequence[Event], features: Sequence[str] = ()) -> Repeatability:
    """Sum up the events of one study."""
    sound: list[GradeEvent | RegradeEvent] = []
    left_out = []
    for event in events:
        if isinstance(event, FailedEvent):
            left_out.append(f"{event.sample_id}: {event.reason}")
        elif event.unsound:
            left_out.append(f"{event.sample_id}: {event.unsound}")
        else:
            sound.append(event)
    if len(sound) < 2:
        raise StationError(f"the study has too few measurements; it left out {left_out[0]}")
    limits = sound[-1].limits
    scatters = []
    for name in features or limits or sound[-1].features:
        readings = (each.score if name == "score" else each.features.get(name) for each in sound)
        values = [value for value in readings if value is not None]
        if len(values) < 2:
            if features or limits:
                left_out.append(f"{name}: the measurements have no such value")
            continue
        scatter = Scatter(
            feature=name,
            mean=fmean(values),
            sd=stdev(values),
            least=min(values),
            most=max(values),
            limit=describe_limit(name, limits[name]) if name in limits else None,
        )
        scatters.append(scatter)
    name = sound[0].reference or ""
    return Repeatability(name=name, measurements=len(sound), features=scatters, left_out=left_out)
