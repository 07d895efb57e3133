"""The grades of single panellists, and the one grade of the panel that they give together."""

import re
import sqlite3
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean

import msgspec

from surfgrade.daemon.store.database import Database, reading
from surfgrade.daemon.store.queries import HAS_FILES, folded

_NUMBER = re.compile(r"[+-]?[0-9]+([.,][0-9]+)?")
_ENTRIES = "SELECT acquisition, entered, panellist, grade FROM panellist_entries"
_AMONG = "acquisition IN (SELECT value FROM json_each(?))"


class PanellistEntry(msgspec.Struct, frozen=True):
    """One person's grade for one sample. A grade of None withdraws that person's earlier one."""

    acquisition: int
    entered: str
    panellist: str
    grade: str | None


def number_in(grade: str) -> float | None:
    """The value of a grade such as "07" or "4,5". None for a word."""
    return float(grade.replace(",", ".")) if _NUMBER.fullmatch(grade) else None


def votes_of(entries: Iterable[PanellistEntry]) -> dict[str, str]:
    """Each panellist's last grade for one sample, by the folded name."""
    last = {str(folded(entry.panellist)): entry.grade for entry in entries}
    return {name: grade for name, grade in last.items() if grade}


def combined_grade(grades: Sequence[str]) -> str | None:
    """The median of numbers, or the commonest word. None if the panel is divided.

    Two middle numbers must be at most 1 apart. The one nearer to the mean is taken, or else the one
    that was entered first, since always taking the lower one would shift the scale.
    """
    if not grades:
        return None
    numbers = {grade: number for grade in grades if (number := number_in(grade)) is not None}
    if len(numbers) < len(set(grades)):
        (commonest, most), *others = Counter(grades).most_common(2)
        return None if others and others[0][1] == most else commonest
    ordered = sorted(numbers[grade] for grade in grades)
    low = ordered[(len(ordered) - 1) // 2]
    high = ordered[len(ordered) // 2]
    if high - low > 1:
        return None
    middle = [grade for grade in grades if numbers[grade] in (low, high)]
    return min(middle, key=lambda grade: round(abs(numbers[grade] - fmean(ordered)), 9))


def grade_of(entries: Iterable[PanellistEntry]) -> str | None:
    """What the entries for one sample give together."""
    return combined_grade(list(votes_of(entries).values()))


def add_entry(database: Database, entry: PanellistEntry) -> tuple[str | None, str | None]:
    """Store an entry. Returns the panellists' combined grade before it, and after it."""
    rows = database.run(f"{_ENTRIES} WHERE acquisition = ? ORDER BY number", entry.acquisition)
    earlier = [PanellistEntry(*row) for row in rows]
    database.run(
        "INSERT INTO panellist_entries (acquisition, entered, panellist, grade) "
        "VALUES (?, ?, ?, ?)",
        *msgspec.structs.astuple(entry),
    )
    return grade_of(earlier), grade_of([*earlier, entry])


def entries_of(database: sqlite3.Connection, acquisitions: Sequence[int]) -> list[PanellistEntry]:
    """All entries for these samples, oldest first."""
    rows = _among(database, f"{_ENTRIES} WHERE {_AMONG} ORDER BY number", acquisitions)
    return [PanellistEntry(*row) for row in rows]


def entries_by_sample(data: Path, acquisitions: Sequence[int]) -> dict[int, list[PanellistEntry]]:
    """The same, for each sample that has any."""
    entries: dict[int, list[PanellistEntry]] = {}
    with reading(data) as database:
        for entry in entries_of(database, acquisitions):
            entries.setdefault(entry.acquisition, []).append(entry)
    return entries


def able_to_train(data: Path, acquisitions: Sequence[int]) -> set[int]:
    """Those of the samples that still have their raw files."""
    sql = f"SELECT acquisition FROM samples WHERE {_AMONG} AND +{HAS_FILES}"
    with reading(data) as database:
        return {acquisition for (acquisition,) in _among(database, sql, acquisitions)}


def last_graded(data: Path, line: str, count: int) -> list[int]:
    """The last samples of a line that panellists have graded, newest first."""
    sql = (
        "SELECT DISTINCT acquisition FROM panellist_entries CROSS JOIN samples USING (acquisition) "
        "WHERE line = ? ORDER BY acquisition DESC LIMIT ?"
    )
    with reading(data) as database:
        return [acquisition for (acquisition,) in database.execute(sql, [line, count])]


def _among(database: sqlite3.Connection, sql: str, acquisitions: Sequence[int]) -> sqlite3.Cursor:
    return database.execute(sql, [msgspec.json.encode(acquisitions).decode()])
