"""The cells of an export's row. Years of events must be read in seconds, so little is decoded."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw, Struct

from surfgrade.daemon.store.export_rows import ChosenSample
from surfgrade.protocols.events import Source
from surfgrade.protocols.products import Violation

COLUMNS = (
    *("acquisition", "station", "sample_id", "lot", "reference", "accepted", "panel_grade"),
    *("type", "time", "line", "product", "grade", "confidence", "score", "passed", "code"),
    *("reason", "simulated", "valid_fraction", "recipe", "model", "archive", "source", "sha256"),
    *("sampled", "sampled_local", "product_version", "first_passed", "violations", "why"),
    *("recipe_digest", "dy_um", "dx_um", "side_mm", "unsound"),
    *("resolution_um", "near_limits", "caution"),
)
_UNDEFINED = Raw(b"null")
_TypeAndDefault = tuple[Any, object]


class EventCells(Struct, kw_only=True, gc=False):
    """What an export shows of an event of any type, besides its features."""

    type: str
    time: str
    station: str
    sample_id: str
    source: Source
    line: str | None = None
    archive: str | None = None
    reason: str | None = None
    reference: str | None = None
    product: str | None = None
    grade: str | None = None
    confidence: float | None = None
    score: float | None = None
    passed: bool | None = None
    code: str | None = None
    simulated: bool | None = None
    valid_fraction: float | None = None
    recipe: str | None = None
    model: str | None = None
    product_version: int | None = None
    violations: tuple[Violation, ...] = ()
    why: str | None = None
    recipe_digest: str | None = None
    sampling_um: tuple[float | None, float | None] | None = None
    side_mm: float | None = None
    unsound: str | None = None
    resolution_um: float | None = None
    near_limits: tuple[str, ...] = ()
    caution: str | None = None


class _FeatureNames(Struct):
    features: dict[str, Raw] = {}
    uncertainty: dict[str, Raw] = {}


class NumberColumns(NamedTuple):
    """The features that have a column of values, and those that have one of uncertainties."""

    features: list[str]
    uncertainty: list[str]


class _Passed(Struct):
    passed: bool | None = None


def feature_names(bodies: Iterable[bytes]) -> NumberColumns:
    """The names of all features in these events, in the order in which they first appear."""
    names = NumberColumns([], [])
    decoder = _names_checker(names)
    for body in bodies:
        try:
            decoder.decode(body)
        except msgspec.ValidationError:
            own = msgspec.json.decode(body, type=_FeatureNames)
            names = NumberColumns(
                features=list(dict.fromkeys([*names.features, *own.features])),
                uncertainty=list(dict.fromkeys([*names.uncertainty, *own.uncertainty])),
            )
            decoder = _names_checker(names)
    return names


def event_decoder(names: NumberColumns) -> msgspec.json.Decoder[Any]:
    """Return a decoder of `EventCells` that also have `features` and `uncertainty`.

    Each is a struct with a field for each name, which is several times quicker than a dictionary.
    Each field holds the number's JSON, or null if the event lacks that feature.
    """
    return _decoder(names, EventCells, (Raw, _UNDEFINED), refuses_others=False)


def _names_checker(names: NumberColumns) -> msgspec.json.Decoder[Any]:
    """Return a decoder that refuses any other name. Floats are quicker to make than `Raw`."""
    return _decoder(names, Struct, (float | None, None), refuses_others=True)


def _decoder(
    names: NumberColumns, base: type[Struct], number: _TypeAndDefault, *, refuses_others: bool
) -> msgspec.json.Decoder[Any]:
    features = _struct_of(names.features, number, refuses_others=refuses_others)
    uncertainty = _struct_of(names.uncertainty, number, refuses_others=refuses_others)
    fields = [("features", features, features()), ("uncertainty", uncertainty, uncertainty())]
    return msgspec.json.Decoder(msgspec.defstruct("Event", fields, bases=(base,), kw_only=True))


def _struct_of(names: Sequence[str], number: _TypeAndDefault, *, refuses_others: bool) -> Any:
    by_field = {f"feature_{place}": name for place, name in enumerate(names)}
    return msgspec.defstruct(
        "Features",
        [(field, *number) for field in by_field],
        rename=by_field,
        forbid_unknown_fields=refuses_others,
        frozen=True,
        gc=False,
    )


def cells_of(
    sample: ChosenSample, event: EventCells, guard: Callable[[object], object]
) -> list[object]:
    """The cells under `COLUMNS`. `guard` is applied to each text that a person could have typed.

    The other cells are numbers, times, checksums and the station's own words, which need no quotes.
    """
    first_passed = event.passed
    if sample.first_event:
        first_passed = msgspec.json.decode(sample.first_event, type=_Passed).passed
    product = sample.product if event.type == "failed" else event.product
    local_time = datetime.fromtimestamp(datetime.fromisoformat(sample.sampled).timestamp())
    violated = " ".join([each.feature for each in event.violations]) if event.violations else None
    dy_um, dx_um = event.sampling_um or (None, None)
    return [
        sample.acquisition,
        guard(event.station),
        guard(sample.sample_id or event.sample_id),
        guard(sample.lot),
        guard(event.reference),
        sample.accepted,
        guard(sample.panel_grade),
        event.type,
        event.time,
        guard(event.line),
        guard(product),
        guard(event.grade),
        event.confidence,
        event.score,
        event.passed,
        guard(event.code),
        guard(event.reason),
        event.simulated,
        event.valid_fraction,
        guard(event.recipe),
        event.model,
        event.archive,
        guard(event.source.name),
        event.source.sha256,
        sample.sampled,
        local_time.isoformat(" ", "seconds"),
        event.product_version,
        first_passed,
        guard(violated),
        guard(event.why),
        guard(event.recipe_digest),
        dy_um,
        dx_um,
        event.side_mm,
        guard(event.unsound),
        event.resolution_um,
        guard(" ".join(event.near_limits)) if event.near_limits else None,
        event.caution and guard(event.caution),
    ]
