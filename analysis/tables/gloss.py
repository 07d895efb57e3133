"""A gloss meter's readings, such as a Rhopoint IQ's, found by the names of their quantities.

No real export was at hand, so nothing here depends on a layout.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

from surfgrade.analysis.tables.reading import Table, read_grid, table_in

_SPELLINGS = {
    **{
        f"Gloss{angle}": rf"(gloss|g){angle}(°|deg)?|{angle}(°|deg)(gloss)?"
        for angle in (20, 60, 85)
    },
    "Haze": "haze",
    "LogHaze": "logh(aze)?",
    "LogHazeC": "logh(aze)?c",  # compensated for colour, so not the same quantity
    "DOI": "doi",
    "RIQ": "riq",
    "Rspec": "rspec",
}
_LEAST_QUANTITIES = 3
_SUMMARY = re.compile(
    r"(?i)(total|average|avg|mean|min(imum)?|max(imum)?|sd|st(an)?d(ard)?\W*dev\w*)\W*"
)


def gloss_name(heading: str) -> str | None:
    """The feature that a heading such as `Gloss 20° (GU)` stands for."""
    bare = re.sub(r"^gloss\.|[(\[].*[)\]]|[\s_-]", "", heading.casefold()).replace("º", "°")
    found = (name for name, pattern in _SPELLINGS.items() if re.fullmatch(pattern, bare))
    return next((f"gloss.{name}" for name in found), None)


def names_gloss(headings: Iterable[str]) -> bool:
    return len(set(map(gloss_name, headings)) - {None}) >= _LEAST_QUANTITIES


def read_readings(path: Path) -> Table:
    """Any table. One of gloss may lie on its side, and loses its units, statistics and repeats."""
    grid = read_grid(path)
    if names_gloss(row[0] for _, row in grid):
        half = max(sum(map(bool, row)) for _, row in grid) / 2
        rows = (row for _, row in grid if sum(map(bool, row)) > half or gloss_name(row[0]))
        turned = enumerate(map(list, zip_longest(*rows, fillvalue="")), 1)
        grid = [(column, cells) for column, cells in turned if any(cells)]
    table = table_in(grid)
    if not names_gloss(table.header):
        return table
    grades = table.find("grade", "label", "class")  # a grade may well be called Average
    names = list(map(gloss_name, table.header))
    lines: dict[tuple[str, ...], int] = {}
    for line, row in zip(table.line_numbers, table.rows, strict=True):
        readings = (cell for cell, name in zip(row, names, strict=True) if name)
        is_units = not lines and not re.search(r"\d", "".join(readings))
        if not is_units and not any(
            _SUMMARY.fullmatch(cell) for n, cell in enumerate(row[:2]) if n != grades
        ):
            lines.setdefault(tuple(row), line)  # a later export repeats the earlier readings
    return replace(table, rows=list(map(list, lines)), line_numbers=list(lines.values()))
