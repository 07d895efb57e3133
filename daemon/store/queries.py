"""What all who read the database must agree on. It loads no numerical library."""

import re
import unicodedata

HAS_FILES = "raw IN ('here', 'moved')"
# Of the outer query's event `ending`. A regrade that could not measure has no recipe, and leaves
# the earlier result standing.
LAST_REGRADE = """(
    SELECT body FROM events WHERE acquisition = ending.acquisition AND type = 'regrade'
    AND json_extract(body, '$.recipe') != '' ORDER BY seq DESC LIMIT 1
)"""
# Of the outer query's `samples`.
LAST_LABEL = """(
    SELECT grade FROM labels WHERE acquisition = samples.acquisition ORDER BY rowid DESC LIMIT 1
)"""


def where(conditions: dict[str, object], *always: str) -> tuple[str, list[object]]:
    """The conditions whose value is not None, joined; and those values."""
    given = {sql: value for sql, value in conditions.items() if value is not None}
    return " AND ".join([*given, *always]) or "1", list(given.values())


def folded(text: str | None) -> str | None:
    """The form in which names are compared: letter case and outer spaces do not count."""
    return text and unicodedata.normalize("NFC", text).strip().casefold()


def default_id(acquisition: int) -> str:
    """Of a sample that was given none."""
    return f"S{acquisition:06d}"


def numbered(sample_id: str) -> int | None:
    """The acquisition whose default id this is."""
    return int(sample_id[1:]) if re.fullmatch(r"S([0-9]{6}|[1-9][0-9]{6,15})", sample_id) else None
