"""Stage positions from a table, for fields whose files store none."""

import re
from pathlib import Path

from surfgrade.analysis.errors import InputError, blaming
from surfgrade.analysis.tables.reading import read_table


def read_positions(path: Path) -> dict[str, tuple[float, float]]:
    """(y, x) in µm, by file name without its folder and in lower case."""
    with blaming(path):
        table = read_table(path)
        file, y, x = (table.find(name) for name in ("file", "y_mm", "x_mm"))
        if file is None or y is None or x is None:
            raise InputError("needs the columns file, x_mm and y_mm")
        positions: dict[str, tuple[float, float]] = {}
        columns = table.line_numbers, table.texts(file), table.numbers(y), table.numbers(x)
        for line, text, y_mm, x_mm in zip(*columns, strict=True):
            name = re.split(r"[/\\]", text)[-1].casefold()
            if y_mm is None or x_mm is None or name in positions:
                raise InputError(f"line {line} lacks a position, or repeats a file's name")
            positions[name] = (y_mm * 1e3, x_mm * 1e3)
        return positions
