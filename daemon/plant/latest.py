"""Each line's latest result, in the order of sampling."""

from collections.abc import Iterable

from msgspec.structs import replace

from surfgrade.daemon.store.results import line_of
from surfgrade.protocols.events import Event, FailedEvent, GradeEvent, Line, RegradeEvent


class LatestResults:
    """Keeps the event of the sample that each line took last.

    Workers finish in any order, so the newest event is often not that of the newest sample. A
    regrade is no new sample, and a check of the reference artefact is no product. A sample that
    could not be measured does count, so that an earlier pass is not left in its place.

    A correction gives the kept event its new names. A verdict stays under the product that it was
    given for, so a corrected product appears together with the verdict of the regrade that follows.
    """

    def __init__(self, events: Iterable[Event] = ()) -> None:
        self._events: dict[Line, GradeEvent | FailedEvent] = {}
        self._corrected: set[Line] = set()  # the lines whose kept sample has been corrected
        for event in events:
            self.note(event)

    def note(self, event: Event) -> None:
        """Take the event into account. Samples may come in any order, and more than once."""
        if event.reference:
            return
        if isinstance(event, RegradeEvent):
            self._note_regrade(event)
            return
        line = line_of(event)
        known = self._events.get(line)
        if not known or (event.order, event.seq) > (known.order, known.seq):
            self._events[line] = event
            self._corrected.discard(line)

    def of(self, line: Line) -> GradeEvent | FailedEvent | None:
        """None if the line has no result yet."""
        return self._events.get(line)

    def _note_regrade(self, event: RegradeEvent) -> None:
        known = self._events.get(event.line)
        if not known or known.acquisition != event.acquisition or event.seq <= known.seq:
            return
        if event.correction:
            product = event.product if isinstance(known, FailedEvent) else known.product
            self._events[event.line] = replace(
                known, seq=event.seq, sample_id=event.sample_id, lot=event.lot, product=product
            )
            self._corrected.add(event.line)
        elif event.line in self._corrected and event.recipe and event.product != known.product:
            fields = {name: getattr(event, name) for name in GradeEvent.__struct_fields__}
            self._events[event.line] = GradeEvent(**fields)
