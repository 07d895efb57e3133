"""What clients ask the station: JSON, in the two frames [request id, message], DEALER to ROUTER.

A client that retries keeps its request id, and the station then answers without acting again.
"""

from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Raw, Struct, UnsetType

from surfgrade.protocols.events import Alarm, Head, Line
from surfgrade.protocols.products import Limit, Product

MAX_REQUEST_BYTES = 1 << 16
MAX_UPLOAD_BYTES = 32 << 20
UPLOAD_PART_BYTES = 40_000  # which fit into a request as Base64
MOST_ENTRIES = 10_000  # in one command
LEAST_TRIGGER_ID_BYTES = 16
Label = Annotated[str, Meta(min_length=1, max_length=200, pattern=r"\A[^\x00-\x1f\x7f-\x9f]*\Z")]
Sha256 = Annotated[str, Meta(pattern=r"\A[0-9a-f]{64}\Z")]
Acquisition = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Reason = Annotated[str, Meta(max_length=1000, pattern=r"\A(?=.*\S)[^\x00-\x1f\x7f-\x9f]*\Z")]
ValueName = Annotated[str, Meta(max_length=80, pattern=r"\A(?=.*\S)[^\x00-\x1f\x7f-\x9f]*\Z")]
Values = Annotated[dict[ValueName, float | None], Meta(max_length=100)]  # None is no value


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
    values: Values = {}  # process values, such as the dryer's temperature
    key: Label | None = None  # a trigger that is repeated with the same key gets the same sample


class RepeatabilityStudy(Change, frozen=True, tag="repeatability"):
    """Has a rig photograph one heap several times. These samples belong to no lot."""

    line: Label
    count: Annotated[int, Meta(ge=2, le=50)] = 10
    product: Label | None = None


class Changeover(Change, frozen=True):
    """Sets the lot and the product of a line's next samples, unless their triggers name others."""

    line: Label
    lot: Label | None = None
    product: Label | UnsetType | None = UNSET  # unset keeps it; None is that in station.toml


class Correct(Change, frozen=True):
    """Corrects a finished sample's id, lot or product. It ends in a `regrade` event."""

    sample_id: Label
    reason: Reason
    acquisition: Acquisition | None = None
    new_sample_id: Label | None = None
    lot: Label | UnsetType | None = UNSET  # None takes the sample out of its lot
    product: Label | None = None


class Entry(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """Process values or the panel's grade for one sample or, if only `lot` is given, for a lot."""

    sample_id: Label | None = None
    acquisition: Acquisition | None = None
    lot: Label | None = None
    values: Values = {}  # None withdraws a value
    grade: Label | None = None
    specimen: Label | None = None
    row: int | None = None  # its line in a table, for messages


class Enter(Change, frozen=True):
    """Stores all the entries, or none of them."""

    entries: list[Entry] = []
    upload: Sha256 | None = None  # of further entries, as a JSON list
    skip_unknown: bool = False  # leave out the samples and lots that the station does not have


class _OfProduct(Change, frozen=True):
    line: Label
    name: Label
    reason: Reason
    after_version: int | None = None  # refused if the last version is another; 0 if it is new


class SetProduct(_OfProduct, frozen=True, tag="set_product"):
    """Adds a product, or stores its next version. All that the version holds must be given."""

    limits: dict[Label, Limit] = {}
    good: dict[str, Any] | None = None
    recipe: dict[str, Any] | None = None  # by default the model's, or else the line's
    model: Sha256 | None = None  # the digest of a model that the station has
    model_upload: Sha256 | None = None  # or of a model's file that was uploaded


class RollBackProduct(_OfProduct, frozen=True, tag="roll_back_product"):
    """Stores an earlier version of a product again, as its next version."""

    version: int | None = None  # by default the one before the last


class RetireProduct(_OfProduct, frozen=True, tag="retire_product"):
    """Has a line refuse new samples of a product."""


class ListProducts(Message, frozen=True, forbid_unknown_fields=True, tag="list_products"):
    """Asks for the last version of each stored product, or with `name` for all its versions."""

    line: Label | None = None
    name: Label | None = None


class Products(Message, frozen=True):
    """The answer to `ListProducts`."""

    products: list[Product]


class Upload(Message, frozen=True, forbid_unknown_fields=True):
    """One part of a document that is too large for a request. Send the parts in order."""

    sha256: Sha256  # of the whole document
    offset: Annotated[int, Meta(ge=0)]
    data: bytes


class Readings(Message, frozen=True, forbid_unknown_fields=True):
    """The plant's present process values. Only the samples that take them record them."""

    line: Label
    values: Values


class EnterLabel(Change, frozen=True, tag="label"):
    """Enters the panel's grade for a sample that was measured."""

    sample_id: Label
    grade: Label | None  # None withdraws it
    specimen: Label | None = None
    acquisition: Acquisition | None = None
    panellist: Label | None = None  # the grade is then one person's, and is combined with others'


class Regrade(Change, frozen=True):
    """Has a line's measured samples graded again, by today's recipe and models."""

    line: Label
    sample_id: Label | None = None
    lot: Label | None = None
    product: Label | None = None
    reason: Reason | None = None  # without it, no pass or fail is changed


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


class SendTestNotice(Change, frozen=True, tag="test_notices"):
    """Has a test sent to one destination of notices, or to all. `Noted` counts them."""

    destination: Label | None = None


class SetSchedule(Change, frozen=True, tag="set_schedule"):
    """Sets a line's `every_min`, unless station.toml does. It stays after a restart."""

    line: Label
    every_min: float | None  # None ends the schedule


class SetMatBars(Change, frozen=True, tag="set_mat_bars"):
    """Sets a rig's `mat_bars_mm`, unless station.toml does. It stays after a restart."""

    line: Label
    mat_bars_mm: tuple[float, float] | None


class NoteDestination(Change, frozen=True, tag="note_destination"):
    """Only records that the dashboard has added or removed a destination of notices."""

    destination: Label
    action: Literal["added", "removed"]


class TakeTrialPhoto(Message, frozen=True, forbid_unknown_fields=True, tag="trial_photo"):
    """From the dashboard: has an idle rig take one photo, which is no sample."""

    line: Label
    name: Annotated[str, Meta(pattern=r"\A[0-9a-f]{16}\Z")]  # of the folder that will hold it


class ServiceAlarm(Message, frozen=True, forbid_unknown_fields=True, tag="concern"):
    """From one of the station's own services: raises its alarm, or without a reason clears it."""

    source: Literal["web", "opcua", "mqtt", "notices"]
    reason: Annotated[str, Meta(max_length=2000)] | None
    detail: Annotated[str, Meta(max_length=2000)] | None = None  # a library's own error


class Noted(Message, frozen=True, omit_defaults=True):
    """The command was carried out, on so many samples."""

    samples: int
    version: int | None = None  # of the product that was changed
    skipped: list[str] = []  # the entries that were left out, each with why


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
    lot: str | None = None  # the current ones, which a sample takes if its trigger names none
    product: str | None = None
    product_version: int | None = None  # None if that product is not stored
    has_limits: bool = False  # whether a sample of that product can pass or fail
    hold: LineHold | None = None
    every_min: float | None = None  # the time between scheduled triggers
    mat_bars_mm: tuple[float, float] | None = None  # the measured bars of a rig's mat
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


ProductChange = SetProduct | RollBackProduct | RetireProduct
LineSetting = SetSchedule | SetMatBars
_LineChange = Trigger | RepeatabilityStudy | Changeover | Hold | Release | Cancel | LineSetting
_NoticeChange = SendTestNotice | NoteDestination
AnyChange = (
    _LineChange | _NoticeChange | ProductChange | EnterLabel | Enter | Correct | Regrade | Retry
)
Command = (
    AnyChange | TakeTrialPhoto | ListProducts | Upload | Readings | Replay | Health | ServiceAlarm
)
Answer = Accepted | Products | Events | Status | Noted | Refused
