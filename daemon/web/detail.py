"""All that is known of one sample: its events, labels and files, and the model that judged it."""

import contextlib
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
from msgspec import Meta, Struct

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.report.explanation import Explanation, explain
from surfgrade.daemon.config.station import Config
from surfgrade.daemon.store.database import reading
from surfgrade.daemon.web.problems import Problem
from surfgrade.daemon.web.results import Result, result_of
from surfgrade.protocols.events import Event, FailedEvent, RegradeEvent, decode_event

if TYPE_CHECKING:
    from surfgrade.analysis.grading.model import Model

_ENDING = "SELECT body FROM events WHERE acquisition = ? AND type IN ('grade', 'failed')"
_REGRADES = "SELECT body FROM events WHERE acquisition = ? AND type = 'regrade' ORDER BY seq"


class PanelEntry(Struct, frozen=True):
    entered: str
    grade: Annotated[str | None, Meta(description="null withdrew the one before")]
    specimen: str | None


class RawFile(Struct, frozen=True):
    name: str
    size: int


class Detail(Struct, frozen=True):
    result: Result
    events: Annotated[list[Event], Meta(description="Its first event, then any regrades")]
    labels: list[PanelEntry]
    files: list[RawFile]
    files_missing: Annotated[str | None, Meta(description="Why there are none")]

    @property
    def current(self) -> Event:
        return _current(self.events)


def detail_of(data: Path, acquisition: int) -> Detail:
    with reading(data) as database:
        events = [
            decode_event(body)
            for sql in (_ENDING, _REGRADES)
            for (body,) in database.execute(sql, [acquisition])
        ]
        if not events:
            raise Problem(404, f"no sample with the number {acquisition} has a result")
        sql = "SELECT entered, grade, specimen FROM labels WHERE acquisition = ? ORDER BY rowid"
        labels = [PanelEntry(*row) for row in database.execute(sql, [acquisition])]
        sql = "SELECT raw FROM samples WHERE acquisition = ?"
        (raw,) = database.execute(sql, [acquisition]).fetchone()
    result = result_of(events[0], _current(events))
    result = msgspec.structs.replace(result, panel_grade=labels[-1].grade if labels else None)
    files = _files(folder) if (folder := folder_of(data, events[0])) else []
    if not folder:
        missing = "no raw data arrived"
    elif raw in ("removing", "removed"):
        missing = "the raw files were removed, as the station's retention settings ask"
    else:
        missing = "the raw files are no longer in the archive, or their volume is not mounted"
    return Detail(result, events, labels, files, None if files else missing)


def folder_of(data: Path, event: Event) -> Path | None:
    return data / "archive" / event.archive if event.archive else None


def model_of(config: Config, digest: str | None) -> "Model | None":
    if not digest or not re.fullmatch("[0-9a-f]{64}", digest):
        return None
    from surfgrade.analysis.grading.model import load_model

    lines = config.lines.values()
    configured = (Path(name) for line in lines for name in (line.model, *line.models.values()))
    for path in (Path(config.data, "models", f"{digest}.json"), *configured):
        with contextlib.suppress(InputError):
            if (model := load_model(path)).digest == digest:
                return model
    return None


def explanation_of(config: Config, event: Event) -> Explanation | None:
    """A stitch that was graded by its fields has the outcome of one of them."""
    if isinstance(event, FailedEvent) or not (model := model_of(config, event.model)):
        return None
    outcome = event.grade, event.confidence
    field = next((f for f in event.fields if f.grade and (f.grade, f.confidence) == outcome), None)
    return explain(model, (field or event).features, event.grade, field.file if field else None)


def _current(events: list[Event]) -> Event:
    """A regrade that could not measure has no recipe, and leaves the earlier result standing."""
    return next(e for e in reversed(events) if not isinstance(e, RegradeEvent) or e.recipe)


def _files(folder: Path) -> list[RawFile]:
    try:
        paths = [*sorted(folder.iterdir()), *sorted(folder.glob("mesh/*"))]
        plain = (path for path in paths if path.is_file() and not path.is_symlink())
        return [RawFile(str(path.relative_to(folder)), path.stat().st_size) for path in plain]
    except OSError:
        return []
