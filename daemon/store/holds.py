"""Which lines are on hold. A hold is stored, so that it lasts through a restart."""

from surfgrade.daemon.store.database import Database
from surfgrade.protocols.commands import LineHold


def hold_of(database: Database, line: str) -> LineHold | None:
    """Return the line's hold, or None if it has none."""
    for row in database.run("SELECT * FROM line_holds WHERE line = ?", line):
        return LineHold(since=row["since"], by=row["held_by"], reason=row["reason"])
    return None


def store_hold(database: Database, line: str, hold: LineHold) -> None:
    """Put the line on hold, in place of any earlier hold."""
    database.run(
        "INSERT OR REPLACE INTO line_holds (line, since, held_by, reason) VALUES (?, ?, ?, ?)",
        line,
        hold.since,
        hold.by,
        hold.reason,
    )


def remove_hold(database: Database, line: str) -> None:
    """End the line's hold, if it has one."""
    database.run("DELETE FROM line_holds WHERE line = ?", line)
