"""The endings that each kind of output may have, so that no file is other than its name says."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from surfgrade.analysis.errors import InputError


@dataclass(frozen=True, slots=True)
class OutputKind:
    """A kind of file that is written. A name without an ending gets the first format."""

    description: str
    endings: tuple[str, ...]

    def check(self, path: str | PathLike[str] | None) -> None:
        """Refuse a name with any other ending. Call this before the work starts."""
        if path is None:
            return
        ending = Path(path).suffix.lower()
        if ending and ending not in self.endings:
            raise InputError(
                f"{path}: {self.description} cannot be written as {ending}: "
                f"use {' or '.join(self.endings)}"
            )


TABLE = OutputKind("a table", (".csv", ".tsv", ".txt", ".xlsx"))
REPORT = OutputKind("a report", (".html", ".htm"))
CUSTOMER_REPORT = OutputKind("a report", (*REPORT.endings, ".pdf"))
MODEL = OutputKind("a model", (".json",))
KEY_FILE = OutputKind("a key file", (".toml",))
