"""Height maps and profiles in text files, as instruments, spreadsheets and scripts write them.

A file has one or more sections, each a header above a block of numbers (`blocks`). The header says
what the numbers mean (`header`, `columns`). One section holds the heights, either as a grid
(`grids`), as a list of points, or as a profile (`profiles`).
"""

from surfgrade.analysis.formats.text.reader import read

__all__ = ["read"]
