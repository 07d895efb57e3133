"""Results go to stdout, as JSON Lines or as text for people. Everything else goes to stderr."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, TypeVar

import msgspec
import typer

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.parameter_names import UNITS, tabulated
from surfgrade.protocols.events import Event, FailedEvent, RegradeEvent

if TYPE_CHECKING:
    from surfgrade.analysis.surfaces.fields import Field

T = TypeVar("T")
Json = Annotated[bool, typer.Option("--json", help="Print JSON Lines, and nothing else.")]


def emit(result: object) -> None:
    sys.stdout.buffer.write(msgspec.json.encode(result) + b"\n")
    sys.stdout.buffer.flush()


def say(text: str) -> None:
    print(_printable(text), flush=True)


def complain(problem: object) -> None:
    print(_printable(f"surfgrade: {problem}"), file=sys.stderr, flush=True)


def show_each(
    results: Iterable[T | InputError], describe: Callable[[list[T]], None] | None
) -> list[T | InputError]:
    """Print results as they come, as JSON if there is no `describe`; and return them.

    `describe` gets one result, or all the fields of one map.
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
            if not (field := getattr(result, "field", None)) or len(fields) == field.count:
                describe(fields)
                fields = []
    return seen


def exit_status(results: Sequence[object]) -> int:
    return int(any(isinstance(result, InputError) for result in results))


def field_map(values: Sequence[tuple["Field | None", object]]) -> str:
    rows: dict[int, list[object]] = {}
    for field, value in values:
        rows.setdefault(field.row if field else 0, []).append(value)
    return aligned(list(rows.values()))


def aligned(rows: Sequence[Sequence[object]]) -> str:
    cells = [[_cell(value) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)) for row in cells)
    return "\n".join(line.rstrip() for line in lines)


def feature_table(features: Mapping[str, float | None]) -> str:
    """A column for each band that has any value, and a row for each parameter."""
    tables, texts = tabulated(features), []
    for table in tables:
        rows: list[list[object]] = [["", *table, ""]]
        for name in next(iter(table.values())):
            rows.append([name, *(each.get(name) for each in table.values()), UNITS.get(name, "")])
        texts.append(aligned(rows))
    bands = dict.fromkeys(name.partition(".")[0] for name in features)
    empty = ", ".join(b for b in bands if b != "normals" and not any(b in each for each in tables))
    return "\n\n".join(texts) + f"\nbeyond this field or its sampling: {empty}" * bool(empty)


def outcome(grade: str | None, confidence: float | None, reason: str | None) -> str:
    return (
        f"no grade: {reason}" if grade is None else f"grade {grade} (confidence {confidence:.2f})"
    )


def show_event(event: Event, as_json: bool, with_station: bool = False) -> None:
    if as_json:
        emit(event)
        return
    if isinstance(event, FailedEvent):
        result = f"FAILED: {event.reason}"
    else:
        result = outcome(event.grade, event.confidence, event.reason)
        result = str(event.reason) if event.reference else result
        notes = [event.source.name, *["simulated"] * event.simulated]
        notes += ["regraded"] * isinstance(event, RegradeEvent)
        if event.passed is not None:
            notes += ["pass" if event.passed else "FAIL"]
        if event.fields:
            tally = Counter(field.grade or "no grade" for field in event.fields).most_common()
            notes += [f"fields: {', '.join(f'{count} × {grade}' for grade, count in tally)}"]
        if event.dropped_photos:
            notes += [f"{len(event.dropped_photos)} photos left out"]
        result += f"  [{', '.join(notes)}]"
    who = event.sample_id + (f" lot {event.lot}" if event.lot else "")
    where = f"{event.station}  " * with_station
    say(f"{where}{event.seq:>4}  {event.time[:19]}Z  {event.line or 'inbox':<7}  {who}  {result}")


def _cell(value: object) -> str:
    return "-" if value is None else f"{value:.5g}" if isinstance(value, float) else str(value)


def _printable(text: str) -> str:
    """A file name must not be able to send the terminal a control sequence."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\n" else "?" for c in text)
