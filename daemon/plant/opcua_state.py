"""What the OPC UA link stores in data/opcua.json."""

from collections.abc import Callable, Iterable
from typing import Self

from msgspec import Struct, field
from msgspec.structs import replace

from surfgrade.daemon.client.client import Client
from surfgrade.daemon.plant.following import Place, resume
from surfgrade.daemon.plant.handshake import Handshake, Result
from surfgrade.daemon.plant.latest import LatestResults
from surfgrade.protocols.commands import Status
from surfgrade.protocols.events import Event, Line


class LinkState(Struct, frozen=True):
    """Each line's handshake, as it was at one place in the log. Methods return a new state."""

    place: Place = field(default_factory=Place)
    lines: dict[Line, Handshake] = field(default_factory=dict)

    def for_lines(self, names: Iterable[Line]) -> Self:
        """With exactly these lines. A line that is new starts as Ready."""
        return replace(self, lines={name: self.lines.get(name, Handshake()) for name in names})

    def with_handshake(self, line: Line, handshake: Handshake) -> Self:
        """With one line's handshake replaced."""
        return replace(self, lines={**self.lines, line: handshake})

    def with_latest(self, latest: LatestResults) -> Self:
        """With each line's `last` result taken from `latest`."""
        lines = {}
        for line, handshake in self.lines.items():
            event = latest.of(line)
            lines[line] = replace(handshake, last=Result.of(event) if event else None)
        return replace(self, lines=lines)

    def after(self, event: Event) -> Self:
        """One event further on in the log."""
        lines = {line: handshake.after(event, line) for line, handshake in self.lines.items()}
        return replace(self, place=Place.of(event), lines=lines)

    def caught_up(self, client: Client) -> Self:
        """At the end of the log. Call it before any PLC connects, so that none sees old results."""
        state = self._on_each_line(Handshake.unconfirmed)
        place = resume(client, self.place)
        if place != self.place:  # then even a result may be from a backup, and not this request's
            state = replace(state, place=place)._on_each_line(Handshake.log_replaced)
        status = client.status()
        for event in client.events(place.seq, follow=False):
            state = state.after(event)
        return state.without_lost_samples(status, before=state)

    def without_lost_samples(self, status: Status, before: Self) -> Self:
        """End each request for which no event can come any more, so that Busy never stays on.

        `before` is the state from before the status was asked for. A sample that was accepted
        later than that may be missing from the status.
        """
        if status.pending or self.place.seq < status.last_seq:
            return self
        state = self
        for line, handshake in self.lines.items():
            awaited = handshake.acquisition
            if awaited is not None and awaited == before.lines[line].acquisition:
                state = state.with_handshake(line, handshake.sample_lost())
        return state

    def _on_each_line(self, change: Callable[[Handshake], Handshake]) -> Self:
        return replace(self, lines={line: change(old) for line, old in self.lines.items()})
