"""What clients ask the station: JSON, in the two frames [request id, message], DEALER to ROUTER.

A client that retries keeps its request id, and the station then answers without acting again.
"""

from typing import Annotated, Literal

from msgspec import Meta, Raw, Struct

from surfgrade.protocols.events import Alarm, Head, Line

MAX_REQUEST_BYTES = 1 << 16
LEAST_TRIGGER_ID_BYTES = 16
Label = Annotated[str, Meta(min_length=1, max_length=200, pattern=r"\A[^\x00-\x1f\x7f-\x9f]*\Z")]


class Message(Struct, frozen=True, tag_field="type", tag=str.lower):
    """A request or an answer. Its `type` is the name of its class in lower case."""


class Refused(Message, frozen=True):
    """The answer to any request that the station does not carry out."""

    reason: str


class Change(Message, frozen=True, forbid_unknown_fields=True, kw_only=True, omit_defaults=True):
    """A command that changes something. It is recorded, with the key that sent it."""

    by: Label | None = None  # on whose behalf, in the sender's own words


class Trigger(Change, frozen=True):
    """Asks a line to take one sample."""

    line: Label
    sample_id: Label | None = None
    lot: Label | None = None
    product: Label | None = None
    reference: bool = False  # the line's reference artefact is in place, and no product
    dose_g: Annotated[float, Meta(gt=0, le=1e6)] | None = None  # the mass of this heap


class EnterLabel(Change, frozen=True, tag="label"):
    """Enters the panel's grade for a sample that was measured."""

    sample_id: Label
    grade: Label | None  # None withdraws it
    specimen: Label | None = None
    acquisition: Annotated[int, Meta(ge=0, le=2**63 - 1)] | None = None


class Regrade(Change, frozen=True):
    """Has a line's measured samples graded again, by today's recipe and models."""

    line: Label
    sample_id: Label | None = None
    lot: Label | None = None
    product: Label | None = None


class Retry(Change, frozen=True):
    """Has those samples measured that failed through no fault of their own."""

    line: Label | None = None
    sample_id: Label | None = None
    lot: Label | None = None


class Hold(Change, frozen=True):
    """Has a line refuse product triggers until it is released, also after a restart."""

    line: Label
    reason: Label | None = None


class Release(Change, frozen=True):
    """Ends a line's hold."""

    line: Label


class Cancel(Change, frozen=True):
    """Ends a line's capture and its waiting triggers, or only those with that sample id."""

    line: Label
    sample_id: Label | None = None


class ServiceAlarm(Message, frozen=True, forbid_unknown_fields=True, tag="concern"):
    """From one of the station's own services: raises its alarm, or without a reason clears it."""

    source: Literal["web", "opcua", "mqtt"]
    reason: Annotated[str, Meta(max_length=2000)] | None
    detail: Annotated[str, Meta(max_length=2000)] | None = None  # a library's own error


class Noted(Message, frozen=True):
    """The command was carried out, on so many samples."""

    samples: int


class Accepted(Message, frozen=True):
    """The trigger was stored, and its sample will end in one event."""

    acquisition: int
    sample_id: str
    log_id: str
    after_seq: int  # the sample's event comes after this one


class Replay(Message, frozen=True):
    """Asks for the events after `since`."""

    since: Annotated[int, Meta(ge=0, le=2**63 - 1)]


class Events(Message, frozen=True):
    """One page of the event log."""

    log_id: str
    last_seq: int
    events: list[Raw]  # the first of those after `since`: ask again until `last_seq` is reached


class Health(Message, frozen=True):
    """Asks for the station's `Status`."""


class LineHold(Struct, frozen=True, kw_only=True):
    """Since when a line is on hold, by whom, and why."""

    since: str
    by: str | None = None
    reason: str | None = None


class LineStatus(Struct, frozen=True, kw_only=True):
    """What one line is doing."""

    activity: str
    model: str | None  # the digest of the model for its default product
    progress: float | None = None  # of the capture, from 0 to 1, where that is known
    kind: str = ""
    can_trigger: bool = True
    hold: LineHold | None = None
    notes: list[str] = []  # for people: what is no fault but matters, such as files passed over


class Status(Message, frozen=True):
    """The station's state at this moment."""

    station: str
    version: str
    log_id: str
    last_seq: int
    uptime_s: float
    workers: int
    pending: int  # samples accepted that have no event yet
    disk_free_bytes: int
    lines: dict[Line, LineStatus]
    alarms: list[Alarm] = []
    jobs: dict[str, str] = {}  # what workers are doing, by sample id
    disk_days_left: float | None = None  # until capture pauses; None if it is not filling
    dashboard: str | None = None  # its address
    steps: dict[int, str] = {}  # each job's step, by acquisition
    head: Head | None = None  # of the chain of records


AnyChange = Trigger | EnterLabel | Regrade | Retry | Hold | Release | Cancel
Command = AnyChange | Replay | Health | ServiceAlarm
Answer = Accepted | Events | Status | Noted | Refused
