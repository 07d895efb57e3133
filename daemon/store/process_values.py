"""Named values that belong to a sample or to a lot, such as a dryer's temperature.

Entries are only ever added, and the last one for a name counts. A sample's own value goes before
that of its lot.
"""

import sqlite3
import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import msgspec

from surfgrade.daemon.process.clock import Clock
from surfgrade.daemon.store.database import Database
from surfgrade.protocols.products import value_name

Values = dict[str, float]
MOST_LIVE_VALUES = 100  # of one line
_ENTRIES = "SELECT acquisition, lot, named_values FROM process_values"
_OF_SAMPLE = f"{_ENTRIES} WHERE acquisition = ? OR lot = trim(?) ORDER BY number"
_entries = msgspec.json.Decoder(dict[str, float | None])


@dataclass(frozen=True, slots=True, kw_only=True)
class Entry:
    """Values for one sample or for one lot. A value of None withdraws the earlier one."""

    acquisition: int | None = None
    lot: str | None = None
    values: Mapping[str, float | None]


class ValueBook:
    """The values that count now, for looking up many samples."""

    def __init__(self, rows: Iterable[sqlite3.Row]) -> None:
        self._entered: dict[int | str, dict[str, float | None]] = {}
        for acquisition, lot, named_values in rows:
            owner = lot if acquisition is None else acquisition
            self._entered.setdefault(owner, {}).update(_entries.decode(named_values))

    def names(self) -> list[str]:
        """All the names that were ever given a value, in the order of the alphabet."""
        return sorted({name for values in self._entered.values() for name in values})

    def of(self, acquisition: int, lot: str | None) -> Values:
        """The values of one sample."""
        values = {}
        for owner in ((lot or "").strip(), acquisition):
            for name, value in self._entered.get(owner, {}).items():
                if value is not None:
                    values[name] = value
        return values


def add_entry(database: Database, entry: Entry, *, time: str, by: str | None) -> None:
    """Store values for a sample or a lot."""
    values = {value_name(name): value for name, value in entry.values.items()}
    database.run(
        "INSERT INTO process_values (entered, entered_by, acquisition, lot, named_values) "
        "VALUES (?, ?, ?, ?, ?)",
        time,
        by,
        entry.acquisition,
        entry.lot and entry.lot.strip(),
        msgspec.json.encode(values).decode(),
    )


def values_of(database: Database, acquisition: int, lot: str | None) -> Values:
    """The values that one sample has now."""
    return ValueBook(database.run(_OF_SAMPLE, acquisition, lot)).of(acquisition, lot)


def read_values(database: sqlite3.Connection, acquisition: int, lot: str | None) -> Values:
    """As `values_of`, for a reader of the database."""
    return ValueBook(database.execute(_OF_SAMPLE, [acquisition, lot])).of(acquisition, lot)


def all_values(database: sqlite3.Connection) -> ValueBook:
    """The values of all samples, for a reader of the database."""
    return ValueBook(database.execute(f"{_ENTRIES} ORDER BY number"))


class LiveValues:
    """The latest readings from the plant, which each new sample takes. Any thread may call it.

    They are kept in memory only, since a reading from before a restart may be of any age.
    """

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._readings: dict[str, dict[str, tuple[float, float]]] = {}  # each with its time

    def note(self, line: str, values: Mapping[str, float | None]) -> None:
        """A value of None says that there is no valid reading any more."""
        with self._lock:
            readings = self._readings.setdefault(line, {})
            for typed, value in values.items():
                name = value_name(typed)
                readings.pop(name, None)
                if value is not None:
                    readings[name] = (value, self._clock.monotonic())
            for name in list(readings)[:-MOST_LIVE_VALUES]:
                del readings[name]

    def fresh(self, line: str, max_age_s: float) -> Values:
        """A line's readings that are no older than this."""
        oldest_s = self._clock.monotonic() - max_age_s
        with self._lock:
            readings = self._readings.get(line, {})
            return {name: value for name, (value, at_s) in readings.items() if at_s >= oldest_s}
