"""The cells of an export's row. Years of events must be read in seconds, so little is decoded."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

import msgspec
from msgspec import Raw, Struct, structs

from surfgrade.daemon.store.export_rows import ChosenSample
from surfgrade.protocols.events import Source
from surfgrade.protocols.products import Violation

COLUMNS = (
    *("acquisition", "station", "sample_id", "lot", "reference", "accepted", "panel_grade"),
    *("type", "time", "line", "product", "grade", "confidence", "score", "passed", "code"),
    *("reason", "simulated", "valid_fraction", "recipe", "model", "archive", "source", "sha256"),
    *("sampled", "sampled_local", "product_version", "first_passed", "violations", "why"),
    *("recipe_digest", "dy_um", "dx_um", "side_mm", "unsound"),
)
_UNDEFINED = Raw(b"null")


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


class _FeatureNames(Struct):
    features: dict[str, Raw] = {}


class _Passed(Struct):
    passed: bool | None = None


class EventReader:
    """Reads events, and gives their features as JSON numbers in the order of `feature_names`.

    It decodes them into a struct with a field for each name, which is several times quicker than
    a dictionary. So every event must be given to `learn_features` before any is read.
    """

    def __init__(self) -> None:
        self.feature_names: list[str] = []
        self._make_decoders()

    def learn_features(self, body: bytes) -> None:
        """Add the names that are new in this event."""
        try:
            self._features_only.decode(body)
        except msgspec.ValidationError:
            names = msgspec.json.decode(body, type=_FeatureNames).features
            self.feature_names = list(dict.fromkeys([*self.feature_names, *names]))
            self._make_decoders()

    def read(self, body: bytes) -> tuple[EventCells, tuple[Raw, ...]]:
        """A feature that the event lacks is null."""
        event = self._whole.decode(body)
        return event, structs.astuple(event.features)

    def _make_decoders(self) -> None:
        names = {f"feature_{number}": name for number, name in enumerate(self.feature_names)}
        features: Any = msgspec.defstruct(
            "Features",
            [(field, Raw, _UNDEFINED) for field in names],
            rename=names,
            forbid_unknown_fields=True,
            frozen=True,
            gc=False,
        )
        fields = [("features", features, features())]
        self._features_only: msgspec.json.Decoder[Any] = msgspec.json.Decoder(
            msgspec.defstruct("FeaturesOnly", fields)
        )
        self._whole: msgspec.json.Decoder[Any] = msgspec.json.Decoder(
            msgspec.defstruct("Whole", fields, bases=(EventCells,), kw_only=True)
        )


def cells_of(
    sample: ChosenSample, event: EventCells, guard: Callable[[object], object]
) -> list[object]:
    """The cells under `COLUMNS`. `guard` is applied to each text that a person could have typed."""
    first_passed = event.passed
    if sample.first_event:
        first_passed = msgspec.json.decode(sample.first_event, type=_Passed).passed
    product = sample.product if event.type == "failed" else event.product
    local_time = datetime.fromisoformat(sample.sampled).astimezone().isoformat(" ", "seconds")
    return [
        sample.acquisition,
        guard(event.station),
        guard(sample.sample_id or event.sample_id),
        guard(sample.lot),
        guard(event.reference),
        sample.accepted,
        guard(sample.panel_grade),
        *(event.type, event.time, event.line),
        guard(product),
        guard(event.grade),
        *(event.confidence, event.score, event.passed, event.code),
        guard(event.reason),
        *(event.simulated, event.valid_fraction),
        guard(event.recipe),
        *(event.model, event.archive),
        guard(event.source.name),
        event.source.sha256,
        sample.sampled,
        local_time[: len("2000-01-01 00:00:00")],
        *(event.product_version, first_passed),
        " ".join(each.feature for each in event.violations) or None,
        guard(event.why),
        event.recipe_digest,
        *(event.sampling_um or (None, None)),
        event.side_mm,
        guard(event.unsound),
    ]
