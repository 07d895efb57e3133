"""Results go to stdout, as JSON Lines or as text for people. Everything else goes to stderr."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, TypeVar

import msgspec
import typer

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.parameter_names import PARAMETER_UNITS, tabulated, with_uncertainties
from surfgrade.protocols.events import Event, FailedEvent, GradeEvent, RegradeEvent

if TYPE_CHECKING:
    from surfgrade.analysis.surfaces.fields import Field

T = TypeVar("T")
Json = Annotated[
    bool, typer.Option("--json", help="Print the results as JSON Lines, and nothing else.")
]


def emit(result: object) -> None:
    """Print one line of JSON."""
    sys.stdout.buffer.write(msgspec.json.encode(result) + b"\n")
    sys.stdout.buffer.flush()


def say(text: str) -> None:
    """Print a result for people."""
    print(_printable(text), flush=True)


def complain(problem: object) -> None:
    """Print an error, to stderr."""
    print(_printable(f"surfgrade: {problem}"), file=sys.stderr, flush=True)


def show_each(
    results: Iterable[T | InputError], describe: Callable[[list[T]], None] | None
) -> list[T | InputError]:
    """Print results as they come, and return them all.

    `describe` gets one result, or all the fields of one map. Without it, JSON is printed.
    """
    seen: list[T | InputError] = []
    fields: list[T] = []
    for result in results:
        seen.append(result)
        if isinstance(result, InputError):
            complain(result)
        elif describe is None:
            emit(result)
        else:
            fields.append(result)
            field = getattr(result, "field", None)
            if field is None or len(fields) == field.count:
                describe(fields)
                fields = []
    return seen


def exit_status(results: Sequence[object]) -> int:
    """Return 1 if any input was bad, and otherwise 0."""
    return 1 if any(isinstance(result, InputError) for result in results) else 0


def field_map(values: Sequence[tuple["Field | None", object]]) -> str:
    """Lay one value for each field out as the fields lie in their map."""
    rows: dict[int, list[object]] = {}
    for field, value in values:
        rows.setdefault(field.row if field else 0, []).append(value)
    return aligned(list(rows.values()))


def aligned(rows: Sequence[Sequence[object]]) -> str:
    """Lay rows out as text in aligned columns."""
    cells = [[_cell(value) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)) for row in cells)
    return "\n".join(line.rstrip() for line in lines)


def feature_table(features: Mapping[str, float | None], uncertainty: Mapping[str, float]) -> str:
    """Lay features out with a column for each band that has values, and a row per parameter."""
    tables = tabulated(with_uncertainties(features, uncertainty, _cell))
    texts = []
    for table in tables:
        rows: list[list[object]] = [["", *table, ""]]
        for name in next(iter(table.values())):
            rows.append(
                [name, *(each.get(name) for each in table.values()), PARAMETER_UNITS.get(name, "")]
            )
        texts.append(aligned(rows))
    bands = dict.fromkeys(name.rpartition(".")[0] for name in features)
    empty = [band for band in bands if not any(band in table for table in tables)]
    empty = [band for band in empty if band != "normals"]
    text = "\n\n".join(texts)
    if empty:
        text += f"\nbeyond this field or its sampling: {', '.join(empty)}"
    return text


def outcome(grade: str | None, confidence: float | None, reason: str | None) -> str:
    """Describe a grade, or say why there is none."""
    if grade is None:
        return f"no grade: {reason}"
    return f"grade {grade} (confidence {confidence:.2f})"


def show_event(event: Event, as_json: bool, with_station: bool = False) -> None:
    """Print one of a station's events on one line."""
    if as_json:
        emit(event)
        return
    columns = [event.station] if with_station else []
    columns += [
        f"{event.seq:>4}",
        f"{event.time[:19]}Z",
        f"{event.line or 'inbox':<7}",
        f"{event.sample_id} lot {event.lot}" if event.lot else event.sample_id,
    ]
    if isinstance(event, FailedEvent):
        columns.append(f"FAILED: {event.reason}")
    else:
        columns += [_verdict(event), _notes(event)]
        if event.caution:
            columns.append(f"caution: {event.caution}")
    say("  ".join(columns))


def _verdict(event: GradeEvent | RegradeEvent) -> str:
    if event.reference:
        return str(event.reason)
    if isinstance(event, RegradeEvent) and event.correction:
        return f"corrected; it {event.correction.describe()}: {event.change_reason}"
    if event.grade is None and event.score is None and event.passed is not None:
        return f"{'PASS' if event.passed else 'FAIL'}: {event.why or event.reason}"
    if event.grade is None and event.score is not None:  # from a model of a quantity
        text = f"score {event.score:.4g}"
    elif event.grade is None:
        return outcome(None, None, event.reason)
    else:
        text = outcome(event.grade, event.confidence, None)
    why = event.why or event.reason
    return f"{text}: {why}" if why else text


def _notes(event: GradeEvent | RegradeEvent) -> str:
    notes = [event.source.name]
    if event.product_version:
        notes.append(f"{event.product} version {event.product_version}")
    if event.simulated:
        notes.append("simulated")
    if isinstance(event, RegradeEvent) and not event.correction:
        notes.append("regraded")
    if event.passed is not None:
        notes.append("pass" if event.passed else "FAIL")
    if event.fields:
        tally = Counter(field.grade or "no grade" for field in event.fields).most_common()
        notes.append("fields: " + ", ".join(f"{count} × {grade}" for grade, count in tally))
    if event.dropped_photos:
        notes.append(f"{len(event.dropped_photos)} photos left out")
    return f"[{', '.join(notes)}]"


def _cell(value: object) -> str:
    if value is None:
        return "-"
    return f"{value:.5g}" if isinstance(value, float) else str(value)


def _printable(text: str) -> str:
    """A file name must not be able to send the terminal a control sequence."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\n" else "?" for c in text)
