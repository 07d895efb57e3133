"""Opens the data of a study: a table, or the samples that a station has stored."""

import difflib
import itertools
from collections.abc import Collection
from dataclasses import asdict, dataclass
from datetime import date
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.quality.study_tables import StudyTable, read_study_table
from surfgrade.analysis.tables.reading import Table
from surfgrade.analysis.tables.rows import Row
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    from surfgrade.daemon.config import station as configs
    from surfgrade.daemon.maintenance import export
else:
    configs = lazy_module("surfgrade.daemon.config.station")
    export = lazy_module("surfgrade.daemon.maintenance.export")


@dataclass(frozen=True, slots=True, kw_only=True)
class SampleSelection:
    """Which samples a study uses. A field that is None does not narrow the choice."""

    line: str | None = None
    product: str | None = None
    lot: str | None = None
    since: date | None = None  # of when the sample was taken; local time if it has no zone
    until: date | None = None  # a day is included; a time is the first that is left out
    artefact: str | None = None  # the checks of this reference are taken, in place of products

    def describe(self) -> str:
        """Such as "line coating, lot 17". It is empty if nothing is narrowed."""
        return ", ".join(f"{name} {value}" for name, value in asdict(self).items() if value)


def is_station(path: Path) -> bool:
    """Whether a source is a station's config."""
    return path.suffix.lower() == ".toml"


def open_study(
    path: Path,
    only: SampleSelection | None,
    columns: Collection[str],
    group: str | None = None,
    *,
    are_grades: bool = False,
) -> StudyTable:
    """Open a source for a study of these `columns`. A station gives its order of sampling."""
    only = only or SampleSelection()
    if is_station(path):
        return StudyTable(_station_table(path, only, columns), artefact=only.artefact)
    if only.since or only.until:
        raise InputError("--since and --until choose among a station's samples, and not a table's")
    grades = list(columns) if are_grades else []
    table = StudyTable(read_study_table(path), group=group, grades=grades, artefact=only.artefact)
    for heading, value in (("line", only.line), ("product", only.product), ("lot", only.lot)):
        if value:
            table.keep_only(heading, value)
    return table


def _station_table(path: Path, only: SampleSelection, columns: Collection[str]) -> Table:
    """The table that `export` writes. To save time and memory, it lacks most features."""
    selection = export.Selection(
        line=only.line, product=only.product, lot=only.lot, since=only.since, until=only.until
    )
    data = Path(configs.load_own_config(path).data)
    lines = export.study_rows(data, selection, partial(_features_for, columns))
    header = next(lines)
    rows = list(map(Row, itertools.count(2), lines))
    if not rows:
        raise InputError(f"the station has no samples of {only.describe() or 'any kind'}")
    return Table(path, header, [""] * len(header), rows)


def _features_for(columns: Collection[str], features: list[str]) -> list[str]:
    """The wanted features, and those that a message can offer in place of a misspelt one."""
    known = {name.casefold(): name for name in features}
    kept = set()
    for name in map(str.casefold, columns):
        kept.update([name] if name in known else difflib.get_close_matches(name, known))
    return [name for name in features if name.casefold() in kept or "." not in name]
