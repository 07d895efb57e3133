"""A sample as its row in the database describes it."""

import sqlite3
from dataclasses import dataclass

import msgspec
from msgspec import Struct

from surfgrade.analysis.sample_input import PhotoSet, SampleInput, StitchFields
from surfgrade.daemon.store.queries import default_id
from surfgrade.daemon.store.states import State
from surfgrade.protocols.events import (
    Source,
)
from surfgrade.protocols.jobs import StoredFile

_inputs: msgspec.json.Decoder[SampleInput] = msgspec.json.Decoder(SampleInput)
_files = msgspec.json.Decoder(list[StoredFile])


class RegradeRequest(Struct, frozen=True):
    """Who asked for a sample's regrade, and why. Without a reason, its verdict must stay."""

    by: str | None
    reason: str | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Sample:
    """A sample's row, as it was when it was read."""

    acquisition: int
    after_seq: int
    state: State
    line: str
    is_triggered: bool  # false for a file that simply arrived
    sample_id: str
    lot: str | None
    product: str | None
    reference: str | None  # the artefact, if it is no product
    repeat: int | None  # its place in the repeatability study that `reference` names
    dose_g: float | None  # the mass that its trigger stated
    sampled: str | None  # when it was taken; these three are None until then
    sampling_order: int | None
    input: SampleInput | None
    is_input_complete: bool  # see upgrade.py
    source: Source
    folder: str | None
    files: list[StoredFile]
    is_moved: bool  # its files are on the volume that storage.move_to names
    workers_lost: int
    held_for: str | None
    regrading: bool  # it has ended before, and was queued again
    regrade_request: RegradeRequest | None
    was_measured: bool  # one of its events has a measurement

    @classmethod
    def from_row(cls, row: sqlite3.Row) -> "Sample":
        """Read a row that has all columns of the table `samples`."""
        return cls(
            acquisition=row["acquisition"],
            after_seq=row["after_seq"],
            state=row["state"],
            line=row["line"],
            is_triggered=bool(row["triggered"]),
            sample_id=row["sample_id"] or default_id(row["acquisition"]),
            lot=row["lot"],
            product=row["product"],
            reference=row["reference"],
            repeat=row["repeat"],
            dose_g=row["dose_g"],
            sampled=row["sampled"],
            sampling_order=row["sampling_order"],
            input=_inputs.decode(row["input"]) if row["input"] else None,
            is_input_complete=not row["input_incomplete"],
            source=Source(row["source_name"], row["source_sha256"]),
            folder=row["folder"],
            files=_files.decode(row["files"]),
            is_moved=row["raw"] == "moved",
            workers_lost=row["workers_lost"],
            held_for=row["held_for"],
            regrading=bool(row["regrading"]),
            regrade_request=msgspec.json.decode(
                row["regrade_request"] or "null", type=RegradeRequest | None
            ),
            was_measured=row["measured_on"] is not None,
        )

    @property
    def is_photos(self) -> bool:
        """Whether it is a set of photos."""
        return isinstance(self.input, PhotoSet)

    @property
    def is_stitch(self) -> bool:
        """Whether it is several fields of one specimen."""
        return isinstance(self.input, StitchFields)

    @property
    def engine(self) -> str | None:
        """The engine that reconstructs it, if it is a photo set."""
        return self.input.engine if isinstance(self.input, PhotoSet) else None
