"""One line's handshake with a PLC. This module does no input or output.

    Ready --Request rises--> Busy --the sample's own event--> Done or Error
      ^                                                             |
      +------------------- Request falls, at any time --------------+

Only a rise triggers, so a bit that is held or written again does nothing. A result is tied to its
request by the station's acquisition number, never by the sample's id or by coming next.

These structs are stored in data/opcua.json, so the names of their fields must not change.
"""

from typing import Self

from msgspec import UNSET, Struct, UnsetType, field
from msgspec.structs import replace

from surfgrade.protocols.events import Event, FailedEvent, GradeEvent, Line


class Names(Struct, frozen=True):
    """What the PLC calls its sample. An empty text stands for none."""

    sample_id: str = ""
    lot: str = ""
    product: str = ""


class Result(Struct, frozen=True):
    """A result as a PLC reads it. It has a grade or a verdict, or else a code and a reason."""

    names: Names = field(default_factory=Names)
    grade: str | None = None
    code: str = ""
    reason: str = ""
    confidence: float | None = None
    score: float | None = None
    passed: bool | None = None
    simulated: bool = False
    time: str | None = None
    acquisition: int = 0
    seq: int = 0
    product_version: int | UnsetType = UNSET  # so it is stored only where there is one
    caution: str | UnsetType = UNSET

    @classmethod
    def of(cls, event: GradeEvent | FailedEvent) -> Self:
        """The result that an event gives."""
        names = Names(event.sample_id, event.lot or "", event.product or "")
        result = cls(names, time=event.time, acquisition=event.acquisition, seq=event.seq)
        if isinstance(event, FailedEvent):
            return replace(result, code=event.code, reason=event.reason)
        is_judged_by_limits = event.product_version is not None and event.passed is not None
        return replace(
            result,
            grade=event.grade,
            code="" if event.grade is not None or is_judged_by_limits else "no_grade",
            reason=event.why or event.reason or "",
            product_version=event.product_version or UNSET,
            caution=event.caution or UNSET,
            confidence=event.confidence,
            score=event.score,
            passed=event.passed,
            simulated=event.simulated,
        )


class Handshake(Struct, frozen=True):
    """The state of one line's handshake. Each method returns the next state."""

    names: Names = field(default_factory=Names)  # as last written
    asked: Names | None = None  # as they were when Request rose; None while it is low
    rises: int = 0  # how often Request has risen
    acquisition: int | None = None  # of the sample whose event is awaited
    result: Result | None = None  # of the request
    last: Result | None = None  # of the sample that the line took last, whoever triggered it

    @property
    def is_busy(self) -> bool:
        """Whether there is a request that has no result yet."""
        return self.asked is not None and self.result is None

    def written(self, names: dict[str, str], request: bool | None) -> Self | None:
        """A client has written names, or Request, or both.

        Returns None for a request for another sample while the first is still held, because its
        writer would take the first sample's result for its own.
        """
        named = replace(self, names=replace(self.names, **names))
        if request is None:
            return named
        if not request:
            return replace(named, asked=None, acquisition=None, result=None)
        if self.asked is None:
            return replace(named, asked=named.names, rises=self.rises + 1)
        return named if named.names == self.asked else None

    def accepted(self, acquisition: int) -> Self:
        """The station has accepted the trigger."""
        return replace(self, acquisition=acquisition)

    def unconfirmed(self) -> Self:
        """If the station has not answered the trigger yet, it will not do so any more.

        The trigger is not repeated, because another sample may be on the table by now.
        """
        if not self.is_busy or self.acquisition is not None:
            return self
        reason = "the station did not confirm the trigger: a sample may or may not have been taken"
        return self.ended("unconfirmed", reason)

    def answered(self, answer: Self) -> Self:
        """`answer` is the state after the station's reply. The PLC may have moved on meanwhile."""
        if not self.is_busy or answer.rises != self.rises:
            return self
        return replace(self, acquisition=answer.acquisition, result=answer.result)

    def ended(self, code: str, reason: str) -> Self:
        """The request ends in an error, without an event."""
        result = Result(self.asked or Names(), code=code, reason=reason)
        return replace(self, acquisition=None, result=result)

    def after(self, event: Event, line: Line) -> Self:
        """An event of any line has come. Only that of the awaited sample changes anything."""
        if not isinstance(event, GradeEvent | FailedEvent):
            return self
        if not self.asked or event.acquisition != self.acquisition:
            return self
        if event.reference or self.asked.sample_id not in ("", event.sample_id):
            return self.log_replaced()
        if event.line not in (None, line):
            reason = f"the file that arrived was measured as a sample of the line {event.line}"
            return self.ended("other_line", reason)
        return replace(self, acquisition=None, result=Result.of(event))

    def log_replaced(self) -> Self:
        """The log does not know the sample, and may give its number to another."""
        if not self.asked:
            return self
        return self.ended("interrupted", "the station's log was replaced during this request")

    def sample_lost(self) -> Self:
        """The station has nothing left to do, so no event will come for the awaited sample."""
        if not self.is_busy:
            return self
        return self.ended("interrupted", "the station no longer has this request's sample")
