"""How other threads watch a line's thread, and interrupt its capture."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from surfgrade.daemon.process.clock import Clock
from surfgrade.daemon.process.threads import ThreadControl


class CaptureEnded(Exception):
    """Raised within a line's thread, because another thread has ended the sample in hand."""


class LineControl(ThreadControl):
    """A `ThreadControl` that can also interrupt one capture, and carries the line's notes."""

    def __init__(self, clock: Clock) -> None:
        super().__init__(clock)
        self.notes: dict[str, str] = {}  # for the status, by topic: what is no fault but matters
        self.is_reading_inbox = False
        self.trial_photo_wanted: Path | None = None  # the folder for it: see trial_photos.py
        self._capturing: int | None = None
        self._interrupted: int | None = None

    def interrupt(self, acquisition: int) -> None:
        """If that sample is being captured, make the thread's next `tick` raise CaptureEnded."""
        if acquisition == self._capturing:
            self._interrupted = acquisition

    def tick(self) -> None:
        """Also raises CaptureEnded, but only once, so that the line can make its devices safe."""
        super().tick()
        if self._capturing is not None and self._capturing == self._interrupted:
            self._capturing = None
            raise CaptureEnded

    @contextmanager
    def capturing(self, acquisition: int) -> Iterator[None]:
        """Mark the block in which that sample is captured."""
        self._capturing = acquisition
        try:
            yield
        finally:
            self._capturing = None

    @contextmanager
    def reading_inbox(self) -> Iterator[None]:
        """Mark a block that a dead network share can hang. A restart would not cure that."""
        was_reading = self.is_reading_inbox
        self.is_reading_inbox = True
        try:
            yield
        finally:
            self.is_reading_inbox = was_reading
