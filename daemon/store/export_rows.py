"""Selecting samples with their latest results, for an export."""

import sqlite3
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

import msgspec

from surfgrade.daemon.process.clock import timestamp
from surfgrade.daemon.store.queries import LAST_LABEL, LAST_REGRADE, where

_SAMPLED = "coalesce(sampled, accepted)"
_QUERY = f"""
SELECT accepted, {_SAMPLED}, CAST(coalesce({LAST_REGRADE}, ending.body) AS BLOB), {LAST_LABEL}
FROM samples CROSS JOIN events AS ending USING (acquisition)
"""


@dataclass(frozen=True, slots=True)
class Selection:
    """Which samples to export. A field that is None does not narrow the choice."""

    line: str | None = None
    lot: str | None = None
    product: str | None = None
    since: datetime | None = None  # of when the sample was taken; local time if it has no zone
    until: datetime | None = None  # exclusive
    acquisitions: Sequence[int] | None = None


def latest_results(
    database: sqlite3.Connection, only: Selection
) -> Iterator[tuple[str, str, bytes, str | None]]:
    """Return when each sample was accepted and taken, its latest event and its label, in order."""
    numbers = None if only.acquisitions is None else msgspec.json.encode(only.acquisitions).decode()
    conditions: dict[str, object] = {
        "coalesce(measured_on, line) = ?": only.line,
        "reference IS NULL AND trim(lot) = trim(?)": only.lot,
        "reference IS NULL AND product = ? COLLATE NOCASE": only.product,
        f"{_SAMPLED} >= ?": only.since and timestamp(only.since),
        f"{_SAMPLED} < ?": only.until and timestamp(only.until),
        "acquisition IN (SELECT value FROM json_each(?))": numbers,
    }
    sql, values = where(conditions, "ending.type IN ('grade', 'failed')")
    return database.execute(f"{_QUERY} WHERE {sql} ORDER BY sampling_order", values)
