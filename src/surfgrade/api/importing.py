"""Importing process values and panel grades into a station."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import msgspec

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.tables.entries import read_entries
from surfgrade.api.files import Name
from surfgrade.daemon.client.client import Client, RequestRefused
from surfgrade.protocols.commands import Entry, Noted

_ANSWER_S = 60


def import_table(
    table: Name,
    config: Name = "station.toml",
    *,
    columns: Sequence[str] = (),
    skip_unknown: bool = False,
    by: str | None = None,
) -> Noted:
    """Give a running station the process values and panel grades in a table, by sample or lot.

    All rows are stored, or none. The result says for how many samples, and what was skipped.
    """
    entries = []
    for entry in read_entries(Path(table), columns):
        try:
            entries.append(msgspec.convert(asdict(entry), Entry))
        except msgspec.ValidationError as error:
            raise InputError(
                f"{table}: line {entry.row} cannot be stored: a name has at most 200 characters, "
                f"a heading 80, and a row 100 values ({error})"
            ) from error
    with Client(config, timeout_s=_ANSWER_S, by=by) as client:
        try:
            return client.enter(entries, skip_unknown=skip_unknown)
        except RequestRefused as error:
            raise RequestRefused(f"{table}: {error}") from error
