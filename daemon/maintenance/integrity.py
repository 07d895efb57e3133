"""Checking stored data against itself: the database, the log's promises, and every checksum."""

import contextlib
import errno
import sqlite3
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from surfgrade.daemon.store.archive import LISTING, safe_name, sha256_of
from surfgrade.daemon.store.database import FILE_NAME, reading
from surfgrade.daemon.store.queries import HAS_FILES
from surfgrade.daemon.store.samples import Sample

Expected = dict[str, str | None]  # checksums by name within a folder; None where there is none
_ARCHIVED = f"folder IS NOT NULL AND {HAS_FILES}"
_PAGE = 200
_FATAL = (errno.ENOSPC, errno.EDQUOT, errno.EROFS)  # where the copies go, so all would fail
_PROMISES = {
    "the log has a gap": "SELECT count(*) != coalesce(max(seq), 0) FROM events",
    "a sample has ended without its event": (
        "SELECT count(*) FROM samples WHERE state = 'done' AND NOT EXISTS (SELECT 1 FROM events "
        "WHERE acquisition = samples.acquisition AND type IN ('grade', 'failed'))"
    ),
    "an event is damaged": (
        "SELECT count(*) FROM events WHERE iif(json_valid(body), json_extract(body, '$.seq'), 0) "
        "IS NOT seq"
    ),
}


@dataclass(slots=True)
class Tally:
    events: int = 0
    samples: int = 0  # that have raw files
    files: int = 0  # that were read
    bytes: int = 0
    faults: list[str] = field(default_factory=list)


def check_log(data: Path) -> Tally:
    with reading(data, as_stored=True) as database:
        faults = [row[0] for row in database.execute("PRAGMA integrity_check(5)") if row[0] != "ok"]
        faults += [text for text, sql in _PROMISES.items() if database.execute(sql).fetchone()[0]]
        count = database.execute("SELECT count(*) FROM events").fetchone()[0]
    return Tally(events=count, faults=[f"{data / FILE_NAME}: {fault}" for fault in faults])


def verify(data: Path, archive: Path) -> Tally:
    """The station may be running."""

    def read(row: sqlite3.Row, name: str, sha256: str | None) -> int:
        path = Path(archive, row["folder"], name)
        if sha256 not in (sha256_of(path), None):
            raise OSError(0, "does not match its checksum", str(path))
        return path.stat().st_size

    return for_each_file(data, archive, read, check_log(data))


def for_each_file(
    data: Path,
    archive: Path,
    act: Callable[[sqlite3.Row, str, str | None], int | None],
    tally: Tally,
    live: Path | None = None,
) -> Tally:
    """Of every sample in the database in `data`. `act` returns the bytes it read, if it did.

    A file that fails is a fault, unless the `live` database has let go of it meanwhile.
    """

    def visit(row: sqlite3.Row) -> Tally:
        found, place = Tally(samples=1), archive / row["folder"]
        sample = Sample.from_row(row)
        for name, sha256 in _expected(sample, place).items():
            try:
                if (size := act(row, name, sha256)) is not None:
                    found.files, found.bytes = found.files + 1, found.bytes + size
            except OSError as error:
                if error.errno in _FATAL:
                    raise
                who = f"sample {sample.sample_id}"
                found.faults.append(f"{error.filename or place / name}: {error.strerror} ({who})")
        return Tally() if found.faults and _was_let_go(live or data, row) else found

    with reading(data) as database, ThreadPoolExecutor(4) as pool:
        rows = database.execute(f"SELECT * FROM samples WHERE {_ARCHIVED} ORDER BY acquisition")
        while page := list(islice(rows, _PAGE)):
            for found in pool.map(visit, page):
                tally.samples += found.samples
                tally.files += found.files
                tally.bytes += found.bytes
                tally.faults += found.faults
    return tally


def _expected(sample: Sample, place: Path) -> Expected:
    """What is in its folder, what the listings there name, and above all what the database does."""
    expected: Expected = {}
    for path in _files_in(place):
        expected.setdefault(name := path.relative_to(place).as_posix(), None)
        with contextlib.suppress(OSError):
            for line in (
                path.read_text(errors="replace").splitlines() if path.name == LISTING else ()
            ):
                sha256, _, listed = line.partition("  ")
                if listed and safe_name(listed) == listed:
                    expected[name.removesuffix(LISTING) + listed] = sha256
    if sample.source.sha256:
        expected[LISTING] = sample.source.sha256 if sample.is_photos or sample.is_stitch else None
    return expected | {file.name: file.sha256 for file in sample.files}


def _files_in(place: Path) -> Iterator[Path]:
    with contextlib.suppress(OSError):  # then the files that the database names are missed
        paths = sorted(place.rglob("*"))
        yield from (path for path in paths if path.is_file() and not path.name.startswith("."))


def _was_let_go(data: Path, row: sqlite3.Row) -> bool:
    """Retention has removed its folder, a longer copy has replaced it, or it is being filled."""
    with reading(data, as_stored=True) as database:
        sql = "SELECT * FROM samples WHERE acquisition = ?"
        now = dict(database.execute(sql, [row["acquisition"]]).fetchone())
    is_gone = now.get("raw") in ("removing", "removed") or now["folder"] != row["folder"]
    return is_gone or row["state"] == "capturing"
