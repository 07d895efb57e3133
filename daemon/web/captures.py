"""Starting a capture only once, although a browser may send its request twice."""

import threading
from collections.abc import Callable
from typing import Annotated

from msgspec import Meta, Struct

from surfgrade.protocols.commands import Label

_MOST_REMEMBERED = 1000
_REQUEST_ID = "A random text. If the same request is sent again, it starts no second sample"


class Capture(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A request to trigger a line."""

    line: Label
    sample_id: Label | None = None
    lot: Label | None = None
    product: Label | None = None
    reference: Annotated[bool, Meta(description="The reference artefact is in place")] = False
    request_id: Annotated[Label | None, Meta(description=_REQUEST_ID)] = None


class Started(Struct, frozen=True):
    """The sample that the station has accepted."""

    acquisition: int
    sample_id: str


class CaptureHistory:
    """Remembers the answers to the latest requests that had a `request_id`."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._answers: dict[Capture, Started] = {}

    def start_once(self, capture: Capture, start: Callable[[], Started]) -> Started:
        """Call `start`, unless this very request has been answered before."""
        if not capture.request_id:
            return start()
        with self._lock:
            if capture not in self._answers:
                self._answers[capture] = start()
            if len(self._answers) > _MOST_REMEMBERED:
                del self._answers[next(iter(self._answers))]
            return self._answers[capture]
