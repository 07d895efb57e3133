"""One sample as its page and the API show it: its events, panel grades and raw files."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from surfgrade.daemon.store.panel import PanellistEntry
from surfgrade.daemon.store.records import PanelEntry, SampleRecord, sample_record
from surfgrade.daemon.store.results import Result
from surfgrade.daemon.web.problems import Problem
from surfgrade.protocols.events import Event


class RawFile(Struct, frozen=True):
    """A file in the sample's folder in the archive."""

    name: str
    size: int


class Detail(Struct, frozen=True):
    """All that is known about one sample."""

    result: Result
    events: Annotated[list[Event], Meta(description="Its first event, then any regrades")]
    labels: list[PanelEntry]
    panellist_entries: list[PanellistEntry]
    files: list[RawFile]
    files_missing: Annotated[str | None, Meta(description="Why there are no files")]


def record_of(data: Path, acquisition: int) -> SampleRecord:
    """Read a sample from the database. Raises Problem if it has no result."""
    record = sample_record(data, acquisition)
    if not record:
        raise Problem(404, f"no sample with the number {acquisition} has a result")
    return record


def detail_of(record: SampleRecord) -> Detail:
    """Add the list of raw files to a sample's record."""
    files = _files_in(record.folder) if record.folder else []
    return Detail(
        result=record.result,
        events=record.events,
        labels=record.labels,
        panellist_entries=record.panellist_entries,
        files=files,
        files_missing=None if files else _why_no_files(record),
    )


def _why_no_files(record: SampleRecord) -> str:
    if not record.folder:
        return "no raw data arrived"
    if record.were_files_removed:
        return "the raw files were removed, as the station's retention settings ask"
    return "the raw files are no longer in the archive, or their volume is not mounted"


def _files_in(folder: Path) -> list[RawFile]:
    try:
        paths = [*sorted(folder.iterdir()), *sorted(folder.glob("mesh/*"))]
        plain = [path for path in paths if path.is_file() and not path.is_symlink()]
        return [RawFile(str(path.relative_to(folder)), path.stat().st_size) for path in plain]
    except OSError:
        return []
