"""Stage positions from a table, for fields whose files store none."""

import re
from pathlib import Path

from surfgrade.analysis.errors import InputError, naming_file
from surfgrade.analysis.tables.reading import read_table


def read_positions(path: Path) -> dict[str, tuple[float, float]]:
    """Return (y, x) in µm for each file, by its name in lower case and without its folder."""
    with naming_file(path):
        table = read_table(path)
        file_column = table.find("file")
        y_column = table.find("y_mm")
        x_column = table.find("x_mm")
        if file_column is None or y_column is None or x_column is None:
            raise InputError("needs the columns file, x_mm and y_mm")
        rows = zip(
            table.line_numbers,
            table.texts(file_column),
            table.numbers(y_column),
            table.numbers(x_column),
            strict=True,
        )
        positions: dict[str, tuple[float, float]] = {}
        for line, file, y_mm, x_mm in rows:
            name = re.split(r"[/\\]", file)[-1].casefold()
            if y_mm is None or x_mm is None:
                raise InputError(f"line {line} lacks a position")
            if name in positions:
                raise InputError(f"line {line} repeats a file's name, {name}")
            positions[name] = (y_mm * 1e3, x_mm * 1e3)
        return positions
