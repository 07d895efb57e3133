"""A sample as lists show it: its first event, with the result of its last regrade."""

from pathlib import PurePath
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from surfgrade.protocols.events import Event, FailedEvent, Line

Outcome = Literal["pass", "fail", "graded", "ungraded", "unmeasured", "reference"]
_MESH_SUFFIXES = (".ply", ".obj", ".stl", ".glb")


class Result(Struct, frozen=True):
    """One sample and the result that counts for it now."""

    seq: Annotated[int, Meta(description="Of the sample's first event")]
    acquisition: int
    sampling_order: Annotated[int, Meta(description="Is higher for a sample that was taken later")]
    time: Annotated[str, Meta(description="Of the sample's first event: RFC 3339, UTC")]
    sampled: Annotated[str, Meta(description="When the sample was taken: RFC 3339, UTC")]
    line: Line
    sample_id: str
    lot: str | None
    product: str | None
    source: str
    outcome: Annotated[Outcome, Meta(description="`graded` means that there are no pass limits")]
    reason: str | None
    regraded: bool
    grade: str | None = None
    score: float | None = None
    confidence: float | None = None
    simulated: bool = False
    model: Annotated[str | None, Meta(description="The digest of the model that was asked")] = None
    panel_grade: str | None = None


def result_of(first: Event, current: Event, *, accepted: str, product: str | None) -> Result:
    """Combine a sample's first event with the one that counts now, which may be the same.

    `accepted` and `product` come from the sample's record. They are used where an event that was
    stored by release 0.2.0 does not give the time of sampling or the product.
    """
    result = Result(
        seq=first.seq,
        acquisition=first.acquisition,
        sampling_order=first.order,
        time=first.time,
        sampled=first.sampled or accepted,
        line=line_of(current),
        sample_id=first.sample_id,
        lot=(first.lot or "").strip() or None,
        product=current.product or product,
        source=first.source.name,
        outcome=outcome_of(current),
        reason=current.reason,
        regraded=current is not first,
    )
    if isinstance(current, FailedEvent):
        return result
    return replace(
        result,
        grade=current.grade,
        score=current.score,
        confidence=current.confidence,
        simulated=current.simulated,
        model=current.model,
    )


def line_of(event: Event) -> Line:
    """The line that a sample belongs to, also if it is a file that nobody triggered."""
    if not isinstance(event, FailedEvent):
        return event.line
    if line := event.line or event.taken_on:
        return line
    # Release 0.2.0 stored no line for such a file. It had only these two lines.
    is_mesh = PurePath(event.source.name).suffix.lower() in _MESH_SUFFIXES
    return "powder" if is_mesh else "coating"


def outcome_of(event: Event) -> Outcome:
    """How an event is counted. A sample can fail without a grade, and a reference never passes."""
    if event.reference:
        return "reference"
    if isinstance(event, FailedEvent):
        return "unmeasured"
    if event.passed is not None:
        return "pass" if event.passed else "fail"
    if event.grade is None and event.score is None:
        return "ungraded"
    if event.reason_code == "defects_not_judged":  # the limits could not be applied
        return "ungraded"
    return "graded"
