"""Gets the pictures of samples from a child process, because a raw file may crash its reader.

No request waits long for a picture: a browser has few connections, and the live view needs one.
"""

import math
import threading
import time
from typing import Annotated, Literal, NamedTuple

import msgspec
import structlog
from msgspec import Meta, Struct

from surfgrade.analysis.report.picture import Picture, Solid
from surfgrade.processes import ChildEnded, DeadlinePassed, ModuleChild

Kind = Literal["photos", "surface", "solid", "faults"]
DRAWING_MODULE = "surfgrade.daemon.web.drawing"
MOST_BYTES = 32 << 20  # of pictures in memory
_BYTES_PER_ENTRY = 100_000  # counted for each sample, so that their number is limited too
_REQUEST_WAITS_S = 1.0
_RETRY_AFTER_S = 30.0  # if something could not be drawn
_CHILD_FAILED = "the reader of the raw data crashed, hung or ran out of memory"
log = structlog.get_logger()


class PictureRequest(Struct, frozen=True, kw_only=True):
    """All that the child needs to draw one kind of picture of one sample."""

    kind: Kind
    files: tuple[str, ...]  # several surfaces are the fields of a stitch
    is_heap: bool = False
    recipe: bytes = b"null"  # as JSON, so that the request can be a key
    pitch_um: float | None = None
    unit: str | None = None
    spans_um: tuple[tuple[str, float], ...] = ()  # for a band, what its colours must span
    mat: bytes = b"null"  # as JSON

    @property
    def child(self) -> str:
        """Which child draws it. Photos and surfaces need different libraries."""
        return "photos" if self.kind in ("photos", "faults") else "surfaces"


class Pictures(Struct, frozen=True):
    """A sample's pictures of one kind, and the reason for each that could not be drawn."""

    is_ready: Annotated[bool, Meta(description="If it is false, ask again")]
    pictures: list[Picture] = []
    problems: list[str] = []
    solid: Solid | None = None


class _Cached(NamedTuple):
    pictures: Pictures
    expires: float


class PictureCache:
    """Keeps the latest pictures in memory, and has missing ones drawn. Any thread may call it.

    There is one child for photos and one for surfaces. Each stays for `idle_s` after its last
    request, because starting it takes longer than drawing.
    """

    def __init__(self, *, deadline_s: float = 120, idle_s: float = 120) -> None:
        self._deadline_s = deadline_s
        self._idle_s = idle_s
        self._changed = threading.Condition()
        self._cache: dict[PictureRequest, _Cached] = {}  # the one used last comes last
        self._task_of_child: dict[str, PictureRequest | None] = {}  # None while it is idle

    def get(self, request: PictureRequest) -> Pictures:
        """The pictures, if they are ready within a second. The drawing goes on if they are not."""
        deadline = time.monotonic() + _REQUEST_WAITS_S
        with self._changed:
            while True:
                cached = self._cache.pop(request, None)
                if cached and time.monotonic() < cached.expires:
                    self._cache[request] = cached
                    return cached.pictures
                self._start_if_idle(request)
                if not self._changed.wait(deadline - time.monotonic()):
                    return Pictures(is_ready=False)

    def _start_if_idle(self, request: PictureRequest) -> None:
        if request.child not in self._task_of_child:
            threading.Thread(target=self._run_child, args=[request], daemon=True).start()
        if not self._task_of_child.get(request.child):
            self._task_of_child[request.child] = request
            self._changed.notify_all()

    def _run_child(self, request: PictureRequest) -> None:
        try:
            with ModuleChild(DRAWING_MODULE) as child:
                while True:
                    child.send(msgspec.json.encode(request))
                    drawn = msgspec.json.decode(child.receive(self._deadline_s), type=Pictures)
                    following = self._store_and_await_next(request, drawn)
                    if not following:
                        return
                    request = following
        except (OSError, ChildEnded, DeadlinePassed, msgspec.DecodeError) as error:
            log.warning("not drawn", file=request.files[0], reason=repr(error))
            with self._changed:
                self._store(request, Pictures(is_ready=True, problems=[_CHILD_FAILED]))
                del self._task_of_child[request.child]

    def _store_and_await_next(self, done: PictureRequest, drawn: Pictures) -> PictureRequest | None:
        """Returns None if no further request comes. The child then no longer counts as running."""
        with self._changed:
            self._store(done, drawn)
            self._task_of_child[done.child] = None
            following = self._changed.wait_for(
                lambda: self._task_of_child[done.child], self._idle_s
            )
            if not following:
                del self._task_of_child[done.child]
            return following

    def _store(self, request: PictureRequest, drawn: Pictures) -> None:
        expires = time.monotonic() + _RETRY_AFTER_S if drawn.problems else math.inf
        self._cache[request] = _Cached(drawn, expires)
        while len(self._cache) > 1 and self._size() > MOST_BYTES:
            del self._cache[next(iter(self._cache))]
        self._changed.notify_all()

    def _size(self) -> int:
        pictures = [
            picture for cached in self._cache.values() for picture in cached.pictures.pictures
        ]
        solids = [cached.pictures.solid for cached in self._cache.values()]
        size = sum(len(picture.url) for picture in pictures)
        size += sum(len(solid.levels) for solid in solids if solid)
        return size + _BYTES_PER_ENTRY * len(self._cache)
