"""A sample as lists show it: its first event, with the result of its last regrade."""

from pathlib import PurePath
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, Struct
from msgspec.structs import replace

from surfgrade.protocols.events import Event, FailedEvent, Line, RegradeEvent

Outcome = Literal["pass", "fail", "graded", "ungraded", "unmeasured", "reference"]
NAMES = "accepted, samples.sample_id, samples.lot, samples.product"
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
    first_outcome: Annotated[Outcome, Meta(description="Before any regrade")]
    grade: str | None = None
    score: float | None = None
    confidence: float | None = None
    simulated: bool = False
    model: Annotated[str | None, Meta(description="The digest of the model that was asked")] = None
    product_version: int | None = None
    caution: Annotated[str | None, Meta(description="Why the pass or fail is not certain")] = None
    panel_grade: str | None = None


class Names(NamedTuple):
    """The columns `NAMES` of a sample's row, which holds them as they were last corrected."""

    accepted: str
    sample_id: str | None
    lot: str | None
    product: str | None


def result_of(first: Event, current: Event, names: Names) -> Result:
    """Combine a sample's first event with the one that counts now, which may be the same.

    A verdict is shown under the product that it was given for. An event that was stored by
    release 0.2.0 may not give the product or the time of sampling, so these come from `names`.
    """
    is_failed = isinstance(current, FailedEvent)
    result = Result(
        seq=first.seq,
        acquisition=first.acquisition,
        sampling_order=first.order,
        time=first.time,
        sampled=first.sampled or names.accepted,
        line=line_of(current),
        sample_id=names.sample_id or first.sample_id,
        lot=(names.lot or "").strip() or None,
        product=names.product if is_failed else current.product or names.product,
        source=first.source.name,
        outcome=outcome_of(current),
        reason=getattr(current, "why", None) or current.reason,
        regraded=result_seq(current) != first.seq,
        first_outcome=outcome_of(first),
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
        product_version=current.product_version,
        caution=current.caution,
    )


def result_seq(event: Event) -> int:
    """The event that gave this one's result. That is an earlier one if this is a correction."""
    if isinstance(event, RegradeEvent) and event.correction:
        return event.correction.result_seq
    return event.seq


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
