"""What workers ask the station: MessagePack, framed as commands are.

Workers share no disk with the station. They claim a job, fetch its files in chunks, and renew their
lease while they work. Every request can be repeated without harm.

A job ends in one of five reports, one for each class of outcome:

    Measured     it worked
    Failed       the sample is bad, and no worker could measure it
    Postponed    the worker lacks something, such as a licence or disk space: the sample waits
    Errored      a bug of ours: the sample gets a few more tries
    GivenBack    the worker was told to stop
"""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from surfgrade.protocols.commands import Message, Refused

CHUNK_BYTES = 1 << 22
MAX_MESSAGE_BYTES = 2 * CHUNK_BYTES
LEASE_S = 30.0
RENEW_S = 2.0

Offset = Annotated[int, Meta(ge=0, le=1 << 40)]
Name = Annotated[str, Meta(max_length=200)]


class StoredFile(Struct, frozen=True):
    """One of a sample's files in the archive."""

    name: str  # chosen by the station; safe as a file name
    size: int
    sha256: str


class Claim(Message, frozen=True):
    """Asks for a job. The defaults let the station read, and refuse, a claim from release 0.2.0."""

    worker: Name
    release: Name = ""  # must be the station's, or results would depend on who measured
    engines: Annotated[list[Name], Meta(max_length=100)] = field(default_factory=list)
    photos_only: bool = False


class Job(Message, frozen=True, kw_only=True):
    """One sample, lent to one worker. If it is a photo set, more files may be yet to come."""

    lease: str
    files: list[StoredFile]
    input: bytes  # JSON of the sample's `SampleInput`
    height_map_recipe: bytes  # JSON
    heap_recipe: bytes  # JSON; for a mesh or photos
    expected_files: int = 0  # how many there will be in the end, if that is known


class Renew(Message, frozen=True):
    """Keeps the lease, and says how far the work has come."""

    lease: str
    progress: Name = ""


class Look(Message, frozen=True):
    """Asks which photos there are by now."""

    lease: str


class Photos(Message, frozen=True):
    """The photos so far. A job that is withdrawn has ended."""

    files: list[StoredFile]
    state: Literal["growing", "whole", "withdrawn"]


class Fetch(Message, frozen=True):
    """Asks for a piece of one of the job's files."""

    lease: str
    name: str
    offset: Offset


class Chunk(Message, frozen=True):
    """A piece of a file. It is empty at the file's end."""

    data: bytes


class Upload(Message, frozen=True):
    """A piece of the surface that was made from the job's photos."""

    lease: str
    offset: Offset
    data: bytes


class Measured(Message, frozen=True, kw_only=True):
    """The job's result."""

    lease: str
    measurement: bytes  # JSON
    is_heap: bool = False
    upload_sha256: str | None = None
    dropped_photos: dict[str, str] = field(default_factory=dict)
    fields: bytes = b"[]"  # JSON; of a stitch


class Failed(Message, frozen=True):
    """The sample cannot be measured, by any worker."""

    lease: str
    code: str
    cause: str
    detail: str | None = None  # a library's or a program's own words


class Postponed(Message, frozen=True):
    """The worker lacks a resource. This is not counted against the sample."""

    lease: str
    code: str
    cause: str
    detail: str | None = None  # a library's or a program's own words


class Errored(Message, frozen=True):
    """The worker met an error that it did not expect. Another worker should try."""

    lease: str
    detail: str


class GivenBack(Message, frozen=True):
    """The worker is stopping. This is not counted against the sample."""

    lease: str


class Ok(Message, frozen=True):
    """The request was noted. To a claim, this means that there is no work."""


Report = Measured | Failed | Postponed | Errored | GivenBack
WorkerRequest = Claim | Renew | Look | Fetch | Upload | Report
WorkerAnswer = Job | Photos | Chunk | Ok | Refused
