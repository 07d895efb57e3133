"""Each line's latest result, in the order of sampling."""

from collections.abc import Iterable

from surfgrade.daemon.store.results import line_of
from surfgrade.protocols.events import Event, FailedEvent, GradeEvent, Line


class LatestResults:
    """Keeps the event of the sample that each line took last.

    Workers finish in any order, so the newest event is often not that of the newest sample. A
    regrade is no new sample, and a check of the reference artefact is no product. A sample that
    could not be measured does count, so that an earlier pass is not left in its place.
    """

    def __init__(self, events: Iterable[Event] = ()) -> None:
        self._events: dict[Line, GradeEvent | FailedEvent] = {}
        for event in events:
            self.note(event)

    def note(self, event: Event) -> None:
        """Take the event into account. Events may come in any order, and more than once."""
        if not isinstance(event, GradeEvent | FailedEvent) or event.reference:
            return
        line = line_of(event)
        known = self._events.get(line)
        if not known or (event.order, event.seq) > (known.order, known.seq):
            self._events[line] = event

    def of(self, line: Line) -> GradeEvent | FailedEvent | None:
        """None if the line has no result yet."""
        return self._events.get(line)
