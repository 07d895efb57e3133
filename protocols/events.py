"""What the station tells the world. docs/events.schema.json is generated from these classes."""

from collections.abc import Iterable
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from surfgrade.protocols.products import Limit, Violation

Line = str  # a line's name in station.toml


def _about(text: str) -> Meta:
    return Meta(description=text)


class Source(Struct, frozen=True):
    """The raw data of a sample."""

    name: Annotated[str, _about("Name in the inbox of the file or a stitch's folder, or `photos`")]
    sha256: Annotated[
        str | None,
        _about("Of the file; for several, of their `sha256sum` listing; null if nothing arrived"),
    ]


class FieldGrade(Struct, frozen=True):
    """One field of a stitch."""

    file: Annotated[str, _about("Its name in the sample's archive folder")]
    x_mm: Annotated[float, _about("Stage position of its centre")]
    y_mm: float
    grade: str | None
    confidence: float | None
    reason: str | None
    features: dict[str, float | None]
    score: float | None = None
    passed: bool | None = None


class MatScale(Struct, frozen=True):
    """How the true size of the mat was known, and the factors that were applied to it."""

    source: Annotated[str, _about("measured, stated, simulated or unmeasured")]
    x: float
    y: float


class Correction(Struct, frozen=True):
    """What a sample was called before a person corrected it."""

    sample_id: str
    lot: str | None
    product: str | None
    result_seq: Annotated[int, _about("The event whose result this one repeats")]

    def describe(self) -> str:
        """The earlier names, for people."""
        return f"was {self.sample_id}, lot {self.lot or 'none'}, product {self.product or 'none'}"


class Alarm(Struct, frozen=True):
    """Something is wrong now. It needs no acknowledging: it clears when its cause is fixed."""

    line: Annotated[Line, _about("An alarm about the whole station is listed once for each line")]
    source: Annotated[
        str, _about("The part at fault, such as turntable, camera, inbox, disk or reference")
    ]
    code: Annotated[str, _about("A stable name for the kind of cause")]
    reason: Annotated[str, _about("`problem` and `advice` together")]
    since: Annotated[str, _about("When it was first raised: RFC 3339, UTC")]
    problem: Annotated[str, _about("What happened, in an operator's words")] = ""
    advice: Annotated[str, _about("What to do")] = ""
    clears: Annotated[str, _about("When the alarm will clear")] = ""
    detail: Annotated[str | None, _about("The error as a library or the system gave it")] = None
    sample_id: Annotated[str | None, _about("The sample that it last happened to")] = None
    acquisition: Annotated[int | None, _about("That sample's number")] = None
    whole_station: Annotated[bool, _about("It concerns the station, and no single line")] = False


def distinct_alarms(alarms: Iterable[Alarm]) -> list[Alarm]:
    """Each alarm once, oldest first, although those of the whole station are listed per line."""
    unique: dict[tuple[str | None, str], Alarm] = {}
    for alarm in alarms:
        unique.setdefault((None if alarm.whole_station else alarm.line, alarm.source), alarm)
    return sorted(unique.values(), key=lambda alarm: alarm.since)


class _SampleEvent(Struct, frozen=True, kw_only=True, tag_field="type"):
    log_id: Annotated[str, _about("Names the event log; `seq` has meaning only within one")]
    seq: Annotated[int, Meta(ge=1, description="1, 2, 3 … with no gap")]
    time: Annotated[str, _about("When the event was stored: RFC 3339, UTC")]
    station: str
    acquisition: Annotated[int, _about("The station's own number for the sample; never reused")]
    sample_id: Annotated[str, _about("As given to the trigger, else made from `acquisition`")]
    lot: Annotated[str | None, _about("As given to the trigger, else the line's")]
    source: Source
    archive: Annotated[str | None, _about("Folder of the raw files, within the archive")]
    reference: Annotated[
        str | None, _about("Names the artefact, if this is a check for drift and no product")
    ] = None
    product: Annotated[str | None, _about("As given to the trigger, else the line's")] = None
    sampled: Annotated[
        str | None, _about("When the sample was taken: RFC 3339, UTC; null if stored by 0.2.0")
    ] = None
    sampling_order: Annotated[
        int | None,
        _about("Is higher for a sample that was taken later; where null, use `acquisition`"),
    ] = None
    values: Annotated[dict[str, float], _about("The process values that it had at this time")] = {}
    repeat: Annotated[
        int | None, _about("1, 2, 3 … in a repeatability study, which `reference` names")
    ] = None
    release: Annotated[
        str | None, _about("The version of surfgrade that made the event; null for 0.2.0")
    ] = None

    @property
    def order(self) -> int:
        """Sort by this to list samples as they were taken, whichever release stored them."""
        return self.acquisition if self.sampling_order is None else self.sampling_order


class _Judged(_SampleEvent, frozen=True, kw_only=True):
    line: Line
    grade: str | None
    confidence: Annotated[float | None, _about("The chance that the grade is right")]
    reason: Annotated[str | None, _about("Why there is no grade, or why it does not pass")]
    features: Annotated[dict[str, float | None], _about("null stands for undefined")]
    valid_fraction: Annotated[float, _about("Share of the surface that was measured")]
    recipe: Annotated[str, _about("Its name; empty in a regrade that could not measure")]
    model: Annotated[str | None, _about("SHA-256 of the content of the model that was asked")]
    simulated: Annotated[bool, _about("The raw data says that a simulator made it")]
    fields: Annotated[list[FieldGrade], _about("Of a stitch; otherwise empty")] = []
    dropped_photos: Annotated[
        dict[str, str], _about("Photos that the reconstruction left out, each with its fault")
    ] = {}
    score: Annotated[float | None, _about("Between the grades, or a model's estimate")] = None
    passed: Annotated[bool | None, _about("null without limits, or if it could not be judged")] = (
        None
    )
    recipe_digest: Annotated[str | None, _about("SHA-256 of the recipe's settings")] = None
    reason_code: Annotated[str | None, _about("A stable name for the kind of `reason`")] = None
    possible_grades: Annotated[
        list[str], _about("With `grade`; the true grade is among them 19 times in 20")
    ] = []
    deciding_features: Annotated[list[str], _about("Up to three, the strongest first")] = []
    explanation: Annotated[str | None, _about("A sentence with the values of those features")] = (
        None
    )
    dose_g: Annotated[float | None, _about("The stated mass of a heap")] = None
    mat_scale: Annotated[MatScale | None, _about("Of a heap that was photographed on a mat")] = None

    why: Annotated[str | None, _about("Why the sample fails, or has no verdict")] = None
    violations: Annotated[list[Violation], _about("The limits that it does not meet")] = []
    limits: Annotated[dict[str, Limit], _about("All that were in force, by feature or score")] = {}
    product_version: Annotated[int | None, _about("null if the product is not stored")] = None
    sampling_um: Annotated[
        tuple[float, float] | None, _about("The spacing (dy, dx) at which it was measured")
    ] = None
    side_mm: Annotated[float | None, _about("Of a square with the height map's area")] = None
    unsound: Annotated[str | None, _about("Why the features must not be graded")] = None
    resolution_um: Annotated[
        float | None, _about("The shortest wavelength in a heap's photos, from recipe version 2 on")
    ] = None
    uncertainty: Annotated[
        dict[str, float], _about("By feature: 19 times in 20, the error is smaller than this")
    ] = {}
    score_range: Annotated[
        tuple[float, float] | None, _about("The scores that this uncertainty allows")
    ] = None
    near_limits: Annotated[
        list[str], _about("The limits that are so near that the pass or fail is not certain")
    ] = []
    caution: Annotated[str | None, _about("The same as `near_limits`, in a sentence")] = None

    @property
    def has_verdict(self) -> bool:
        """Whether the sample got a grade, a score, or a pass or fail."""
        return self.grade is not None or self.score is not None or self.passed is not None


class GradeEvent(_Judged, frozen=True, kw_only=True, tag="grade"):
    """A sample was measured. It has a grade, or else a reason."""


class RegradeEvent(_Judged, frozen=True, kw_only=True, tag="regrade"):
    """A sample was regraded, retried or corrected. Its earlier events stay in the log."""

    by: Annotated[str | None, _about("Who asked for the regrade or the correction")] = None
    change_reason: Annotated[str | None, _about("The reason that they gave")] = None
    correction: Annotated[
        Correction | None, _about("Is set if the id, lot or product was corrected")
    ] = None


class FailedEvent(_SampleEvent, frozen=True, kw_only=True, tag="failed"):
    """A sample could not be measured. Whatever raw data arrived is in the archive."""

    line: Annotated[Line | None, _about("null for a file that nobody triggered")]
    code: Annotated[str, _about("A stable name for the kind of cause")]
    reason: str
    detail: Annotated[str | None, _about("The error as a library or a program gave it")] = None
    taken_on: Annotated[
        Line | None, _about("The line that took the sample, triggered or not; null for 0.2.0")
    ] = None


class Head(Struct, frozen=True):
    """The signed end of the chain of records. A copy of it shows any later change to them."""

    log_id: str
    records: Annotated[int, _about("How many records it covers: events, labels, commands and more")]
    sha256: Annotated[str, _about("The hash of the last record and, through it, of all others")]
    key: Annotated[str, _about("The station's public Ed25519 key, in hexadecimal")]
    signature: Annotated[str, _about("Of the text `surfgrade head 1 LOG_ID RECORDS:SHA256`")]

    def __str__(self) -> str:
        """As reports print it, and as `verify --head` takes it."""
        return f"{self.records}:{self.sha256}"


class Heartbeat(Struct, frozen=True, tag_field="type", tag="heartbeat"):
    """Published every second, so that a lost last event shows. Not an event, and not stored."""

    log_id: str
    last_seq: int
    alarms: Annotated[list[Alarm], _about("All that are active")] = []
    head: Annotated[Head | None, _about("Null from release 0.2.0")] = None


Event = GradeEvent | FailedEvent | RegradeEvent
_decoder: msgspec.json.Decoder[Event] = msgspec.json.Decoder(Event)


def decode_event(data: bytes | msgspec.Raw) -> Event:
    """Read an event from its JSON."""
    return _decoder.decode(data)


def event_schema() -> dict[str, Any]:
    """The JSON Schema of everything that the station publishes."""
    schema = msgspec.json.schema(Event | Heartbeat)
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
