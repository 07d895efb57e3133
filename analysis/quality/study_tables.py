"""The table that a study is made from: a person's own, or the export of a station's samples."""

import difflib
import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.grading.versions import MIXED_METHODS
from surfgrade.analysis.parameter_names import unit_of
from surfgrade.analysis.quality.agreement import Rating
from surfgrade.analysis.quality.criteria import why_too_sparse
from surfgrade.analysis.tables.cells import is_number
from surfgrade.analysis.tables.columns import columns_of
from surfgrade.analysis.tables.features import are_simulated, reasons_against, valid_fractions
from surfgrade.analysis.tables.reading import Table, table_of
from surfgrade.analysis.tables.rows import Row, read_rows, report_left_out
from surfgrade.analysis.tables.samples import is_export, sample_column, sample_rows
from surfgrade.analysis.tables.uncertainties import RESOLUTION

_MOST_NAMES_SHOWN = 12
_LARGEST_VALUE = 1e100  # squares and their sums must stay finite
_NOT_RATED = ("", "n/a", "#n/a", "na", "nan")  # but None, Bad and a minus sign can be grades
_YES = ("1", "true", "yes", "x")
_NO = ("", "0", "false", "no")

_log = logging.getLogger(__name__)


def read_study_table(path: Path) -> Table:
    """Read a table. Here it may also be a single column under a heading."""
    rows = read_rows(path)
    cells = [",".join(row.cells) for row in rows]  # a lone 1,5 was taken for two cells
    first_value = next((place for place, cell in enumerate(cells) if is_number(cell)), 0)
    is_one_column = all(len(row.cells) == 1 or is_number(",".join(row.cells)) for row in rows)
    if not first_value or not is_one_column:
        if rows and is_one_column:
            raise InputError("has one column, which needs a heading with numbers below it")
        return table_of(path, rows)
    report_left_out(path, rows[: first_value - 1], "above the header")
    # A second column keeps a row with a word in it from being taken for a remark.
    values = [Row(row.line, [cell, str(row.line)]) for row, cell in zip(rows, cells, strict=True)]
    return Table(path, [cells[first_value - 1], ""], ["", ""], values[first_value:])


class StudyTable:
    """The rows that a study uses, in their order. `notes` tell a reader what was left out."""

    def __init__(
        self,
        table: Table,
        *,
        group: str | None = None,
        grades: Sequence[str] = (),
        artefact: str | None = None,
    ) -> None:
        """An empty cell in the column `group` continues the group above.

        In the columns `grades`, a word such as Average is a grade, and marks no row of statistics.
        Of a station's samples, products are taken, or else the checks of one `artefact`.
        """
        self.notes: list[str] = []
        self.is_export = is_export(table)
        grouped_by = table.find(group) if group else None
        graded = [place for place in map(table.find, grades) if place is not None]
        self._table = sample_rows(table, grouped_by, 0 if 0 in graded else None)
        if artefact:
            self.keep_only("reference", artefact)
        elif self.is_export:
            self._leave_out([bool(name) for name in self._names("reference")], "reference checks")
        self._leave_out_unsound()

    def has(self, name: str) -> bool:
        """Whether the table has a column of this name."""
        return bool(columns_of(self._table, [name]))

    def keep_only(self, heading: str, value: str) -> None:
        """Keep the rows that have this value in a column."""
        names = self._table.names(self._place(heading))
        rows = zip(self._table.rows, names, strict=True)
        kept = [row for row, name in rows if name.casefold() == value.strip().casefold()]
        if not kept:
            known = _some(list(dict.fromkeys(filter(None, names)))) or "none"
            raise InputError(f"has no row of {heading} {value}; it has {known}")
        self._table = replace(self._table, rows=kept)

    def leave_out_failing(self) -> None:
        """Leave out the samples that did not pass their limits."""
        fails = [text.casefold() == "false" for text in self._names("passed")]
        self._leave_out(fails, "samples that failed their limits")

    def check_comparable(self, *headings: str) -> None:
        """Refuse to mix samples whose values mean different things. Call this after `values`."""
        if len(set(map(bool, self._names(RESOLUTION)))) > 1:
            raise InputError(f"{MIXED_METHODS}: narrow it with --line, --lot or dates")
        for heading in ("recipe", "recipe_digest", "simulated", *headings):
            if heading in headings and not self.is_export:
                continue
            names = list(dict.fromkeys(_in_one_spelling(self._names(heading))))
            if heading == "recipe_digest":  # samples of release 0.2.0 have none
                names = [name for name in names if name]
            if len(names) > 1:
                choice = f"--{heading}" if heading in headings else "--line, --lot or dates"
                raise InputError(
                    f"mixes samples that differ in {heading} "
                    f"({_some([name or 'none' for name in names])}): narrow it with {choice}"
                )
        self.note_if_simulated()

    def check_distinct(self, **columns: str | None) -> None:
        """Refuse one column for two purposes. The keywords are the names of the options."""
        purposes: dict[int, str] = {}
        for option, name in columns.items():
            if name and purposes.setdefault(self._place(name), option) != option:
                raise InputError(f"--{purposes[self._place(name)]} and --{option} name one column")

    def note_if_simulated(self) -> None:
        """A report must not pass simulated samples off as real ones."""
        if any(are_simulated(self._table)):
            self.notes.append("These samples are simulated.")

    def values(self, name: str) -> list[float]:
        """The numbers of a column, in our unit if it is a feature. Rows without one are dropped."""
        self._leave_out([value is None for value in self.numbers(name)], f"rows without {name}")
        if name.casefold() == "score" and len(set(self._names("model"))) > 1:
            self._note("The scores come from more than one model, or version of a model.")
        return [value for value in self.numbers(name) if value is not None]

    def numbers(self, name: str) -> list[float | None]:
        """As `values`, with None for a row that has no number."""
        self._place(name)
        column = columns_of(self._table, [name])[name]
        numbers = self._table.numbers(column.place)
        if any(number and abs(number) > _LARGEST_VALUE for number in numbers):
            raise InputError(f"column {name} has a value beyond ±{_LARGEST_VALUE:g}")
        return [None if number is None else number * column.factor for number in numbers]

    def describe(self, name: str) -> str:
        """A column's name with the unit of its `values`."""
        unit = unit_of(name) or self._table.units[self._place(name)].strip("()[]<>")
        return f"{name} ({unit})" if unit else name

    def groups(self, name: str) -> list[str]:
        """Each row's part, operator or subgroup. An empty cell is a merged one, as above it."""
        groups: list[str] = []
        for row, text in zip(self._table.rows, self._table.names(self._place(name)), strict=True):
            if not text and (self.is_export or not groups):
                raise InputError(f"{self._row_name(row)} has no {name}")
            groups.append(text or groups[-1])
        return _in_one_spelling(groups)

    def marks(self, name: str) -> list[bool]:
        """Which rows are marked with 1 or yes in a column."""
        texts = [text.casefold() for text in self._table.names(self._place(name))]
        for row, text in zip(self._table.rows, texts, strict=True):
            if text not in _YES + _NO:
                raise InputError(f"{self._row_name(row)}: write 1 or 0 under {name}, not {text}")
        return [text in _YES for text in texts]

    def labels(self) -> list[str]:
        """What a person calls each row: its sample, or else its line."""
        names = self._table.names(sample_column(self._table))
        rows = zip(self._table.rows, names, strict=True)
        return [name or f"line {row.line}" for row, name in rows]

    def ratings_in_rows(
        self, part: str, rater: str, rating: str, reference: str | None
    ) -> tuple[list[Rating], dict[str, str]]:
        """The ratings and references of a table with a row for each rating."""
        self._leave_out_without([rating])
        parts = self.groups(part)
        grades, references = self._grades([rating], parts, reference)
        ratings = list(map(Rating, parts, self.groups(rater), grades[0]))
        trials = _in_one_spelling(self._names("trial"))
        order = sorted(range(len(ratings)), key=lambda row: (len(trials[row]), trials[row]))
        return [ratings[row] for row in order], references

    def ratings_in_columns(
        self, raters: Sequence[str], reference: str | None
    ) -> tuple[list[Rating], dict[str, str]]:
        """The ratings and references of a table with a row for each part."""
        if len(set(map(self._place, raters))) < len(raters):
            raise InputError("--raters names one column twice")
        self._leave_out_without(raters)
        parts = [self._row_name(row) for row in self._table.rows]
        grades, references = self._grades(raters, parts, reference)
        ratings = [
            Rating(part, rater, grade)
            for rater, column in zip(raters, grades, strict=True)
            for part, grade in zip(parts, column, strict=True)
        ]
        return ratings, references

    def _grades(
        self, headings: Sequence[str], parts: list[str], reference: str | None
    ) -> tuple[list[list[str]], dict[str, str]]:
        """Good and good are one grade, and so are 01 and 1, in whichever column they are."""
        spellings: dict[str, str] = {}

        def column(heading: str) -> list[str]:
            texts = self._table.names(self._place(heading))
            keys = [str(int(text)) if text.isdecimal() else text.casefold() for text in texts]
            return list(map(spellings.setdefault, keys, texts))

        grades = list(map(column, headings))
        if not reference:
            return grades, {}
        references: dict[str, str] = {}
        for part, grade in zip(parts, column(reference), strict=True):
            if grade and references.setdefault(part, grade) != grade:
                raise InputError(f"part {part} has two references: {references[part]} and {grade}")
        for part in parts:
            if part not in references:
                raise InputError(f"part {part} has no {reference}")
        return grades, references

    def _place(self, name: str) -> int:
        column = columns_of(self._table, [name]).get(name)
        if column:
            return column.place
        header = [heading for heading in self._table.header if heading]
        if len(header) > _MOST_NAMES_SHOWN:
            header.sort(key=lambda each: -difflib.SequenceMatcher(None, name, each).ratio())
        raise InputError(f"has no column {name}; it has {_some(header)}")

    def _names(self, heading: str) -> list[str]:
        return self._table.names(self._table.find(heading))

    def _row_name(self, row: Row) -> str:
        if self.is_export:
            return f"acquisition {row.cells[self._place('acquisition')]}"
        return f"line {row.line}"

    def _leave_out_unsound(self) -> None:
        failed = [self.is_export and kind == "failed" for kind in self._names("type")]
        self._leave_out(failed, "samples that were not measured")
        reasons = self._names("unsound") if self.is_export else reasons_against(self._table)
        stated = zip(reasons, valid_fractions(self._table), strict=True)
        is_unsound = [bool(reason or why_too_sparse(fraction)) for reason, fraction in stated]
        self._leave_out(is_unsound, "unsound measurements")

    def _leave_out_without(self, headings: Sequence[str]) -> None:
        for heading in headings:
            texts = self._table.names(self._place(heading))
            self._leave_out(
                [text.casefold() in _NOT_RATED for text in texts], f"rows without {heading}"
            )

    def _leave_out(self, is_unwanted: Sequence[bool], what: str) -> None:
        if not any(is_unwanted):
            return
        rows = list(zip(self._table.rows, is_unwanted, strict=True))
        dropped = [row for row, unwanted in rows if unwanted]
        if len(dropped) == len(rows):
            raise InputError(f"has nothing to study, only {what}")
        names = _some([self._row_name(row) for row in dropped[: _MOST_NAMES_SHOWN + 1]])
        self._note(f"Left out {what}, {len(dropped)} of {len(rows)}: {names}.")
        self._table = replace(self._table, rows=[row for row, unwanted in rows if not unwanted])

    def _note(self, text: str) -> None:
        self.notes.append(text)
        _log.warning("%s: %s", self._table.path, text)


def _in_one_spelling(names: Sequence[str]) -> list[str]:
    """Names that differ only in letter case are one name, spelt as it first is."""
    spellings: dict[str, str] = {}
    return [spellings.setdefault(name.casefold(), name) for name in names]


def _some(names: Sequence[str]) -> str:
    shown = ", ".join(names[:_MOST_NAMES_SHOWN])
    return f"{shown} and more" if len(names) > _MOST_NAMES_SHOWN else shown
