"""The record of every command that changes something, with its sender and its answer."""

import os
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Struct

from surfgrade.daemon.store.database import FILE_NAME, Database, reading
from surfgrade.protocols.commands import Accepted, AnyChange, LineSetting, Noted, Refused

Outcome = Accepted | Noted | Refused
_LAST_SETTINGS = (
    "SELECT command, max(number) FROM commands "
    "WHERE json_extract(command, '$.type') IN ('set_schedule', 'set_mat_bars') "
    "AND json_extract(answer, '$.type') = 'noted' "
    "GROUP BY json_extract(command, '$.type'), json_extract(command, '$.line')"
)


class Record(Struct, frozen=True):
    """One command, as `surfgrade keys log` shows it."""

    time: str
    key: str | None
    address: str
    command: AnyChange
    answer: Outcome


def add_record(database: Database, request_id: bytes, record: Record) -> None:
    """Call this in the transaction that carries the command out."""
    database.run(
        "INSERT INTO commands (time, key, address, request_id, command, answer) "
        "VALUES (?, ?, ?, ?, ?, ?)",
        record.time,
        record.key,
        record.address,
        request_id,
        msgspec.json.encode(record.command).decode(),
        msgspec.json.encode(record.answer).decode(),
    )


def earlier_answer(database: Database, request_id: bytes, command: AnyChange) -> Noted | None:
    """The answer with which the same request has already been carried out, if it has."""
    sql = "SELECT answer FROM commands WHERE request_id = ? AND command = ?"
    rows = database.run(sql, request_id, msgspec.json.encode(command).decode())
    answers = (msgspec.json.decode(row[0], type=Outcome) for row in rows)
    return next((answer for answer in answers if isinstance(answer, Noted)), None)


def first_accepted(database: Database, request_id: bytes) -> AnyChange | None:
    """The command with this id that started a sample, if there was one."""
    sql = "SELECT command FROM commands WHERE request_id = ? AND json_extract(answer, '$.type') = ?"
    rows = database.run(f"{sql} ORDER BY number LIMIT 1", request_id, "accepted")
    return msgspec.json.decode(rows[0][0], type=AnyChange) if rows else None


def line_settings(database: Database) -> list[LineSetting]:
    """The last command that was carried out for each setting of each line."""
    return [msgspec.json.decode(row[0], type=LineSetting) for row in database.run(_LAST_SETTINGS)]


def read_line_settings(data: Path) -> list[LineSetting]:
    """As `line_settings`, from outside the station. One that has never run has none."""
    if not os.path.isfile(data / FILE_NAME):  # noqa: PTH113 - a closed folder raises no error
        return []
    with reading(data, is_brief=True) as database:
        rows = database.execute(_LAST_SETTINGS)
        return [msgspec.json.decode(row[0], type=LineSetting) for row in rows]


def recorded(data: Path) -> Iterator[Record]:
    """All records of the station with that data folder, oldest first."""
    with reading(data) as database:
        for row in database.execute("SELECT * FROM commands ORDER BY number"):
            command = msgspec.json.decode(row["command"], type=AnyChange)
            answer = msgspec.json.decode(row["answer"], type=Outcome)
            yield Record(row["time"], row["key"], row["address"], command, answer)
