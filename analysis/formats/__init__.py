"""Reads and writes surface files. `registry` lists the formats, and says how to add one."""

from surfgrade.analysis.formats.files import completed, read_surface, write_surface
from surfgrade.analysis.formats.registry import Format, format_of, writer_for

__all__ = ["Format", "completed", "format_of", "read_surface", "write_surface", "writer_for"]
