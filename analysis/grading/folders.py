"""Finds the samples in a folder with a subfolder for each grade, and names what is no sample.

A file that may be a surface is always kept, so that a damaged one stops the training.
"""

import logging
import re
from collections.abc import Iterator
from pathlib import Path

from surfgrade.analysis.errors import InputError, naming_file
from surfgrade.analysis.formats.mitutoyo import is_surftest_workbook
from surfgrade.analysis.photos.photo_sets import LEAST_VIEWS, is_photo, is_photo_set
from surfgrade.analysis.tables.cells import is_number
from surfgrade.analysis.text import decode_text

_OTHER_ENDINGS = {
    *(".pdf", ".md", ".rst", ".rtf", ".doc", ".docx", ".odt", ".htm", ".html", ".ppt", ".pptx"),
    *(".xls", ".xlsx", ".xlsm", ".ods", ".eml", ".msg", ".log"),
    *(".bmp", ".gif", ".svg", ".webp", ".heic", ".emf", ".ico", ".mp4", ".mov", ".avi"),
    *(".db", ".ini", ".lnk", ".url", ".json", ".toml", ".yaml", ".yml", ".xml", ".xmp", ".mtl"),
    *(".md5", ".sha256", ".py", ".sh", ".bat"),
}
_TEXT_ENDINGS = ("", ".txt", ".csv", ".tsv")
_NAME_OF_A_NOTE = re.compile(r"(?i)read.?me|notes?|licen[cs]e|sha256sums|md5sums")
_SURFACE_HEADER = re.compile(
    r"(?im)^\W*(channel|width|height|pitch|units?|xy ?calibration)\s*[:=,]"
    r"|^(zygo \w+ data|[ab](iso|bcr)-|ply$|solid\b|v\s+-?\d)"
)
_CONTROL_CHARACTER = re.compile("[\x00-\x08\x0e-\x19\ufffd]")
_TOP_BYTES = 1 << 16

_log = logging.getLogger(__name__)


def graded_inputs(folder: Path) -> list[Path]:
    """The surface files and the folders of photos in the subfolders, in name order."""
    inputs: list[Path] = []
    with naming_file(folder):
        for entry in _visible_entries(folder):
            if entry.is_dir():
                inputs += _inputs_in(entry)
            else:
                _report_left_out(entry, "it is not in the folder of a grade")
        inputs = _without_screenshots(inputs)
    if not inputs:
        raise InputError(
            f"{folder}: has no subfolder with files or photo folders in it: make one for each grade"
        )
    return inputs


def _visible_entries(folder: Path) -> list[Path]:
    return sorted(each for each in folder.iterdir() if not each.name.startswith((".", "__MACOSX")))


def _inputs_in(folder: Path) -> Iterator[Path]:
    for entry in _visible_entries(folder):
        if not entry.is_dir():
            if _may_be_surface(entry):
                yield entry
            else:
                _report_left_out(entry, "it is not a surface")
        elif entry.resolve() in (each.resolve() for each in entry.parents):
            _report_left_out(entry, "it links to a folder above it")
        elif _is_heap(entry):
            yield entry
        else:
            yield from _inputs_in(entry)


def _is_heap(folder: Path) -> bool:
    """Whether the folder holds the photos of one heap, and not scans with their screenshots."""
    entries = _visible_entries(folder)
    photos = list(filter(is_photo, entries))
    others = [each for each in entries if each.is_dir() or _may_be_surface(each)]
    if others and len(photos) < LEAST_VIEWS:
        return False
    return is_photo_set([*photos, *others])


def _without_screenshots(inputs: list[Path]) -> list[Path]:
    """Among surface files, a folder with a few pictures is no heap. Among heaps, it is a fault."""
    if all(each.is_dir() for each in inputs):
        return inputs
    kept = []
    for each in inputs:
        if each.is_dir() and sum(map(is_photo, each.iterdir())) < LEAST_VIEWS:
            _report_left_out(each, f"it holds fewer than the {LEAST_VIEWS} photos of a heap")
        else:
            kept.append(each)
    return kept


def _may_be_surface(file: Path) -> bool:
    ending = file.suffix.lower()
    if ending == ".xlsx" and file.is_file() and is_surftest_workbook(file):
        return True
    if is_photo(file) or ending in _OTHER_ENDINGS or file.name.startswith("~"):
        return False
    if ending in _TEXT_ENDINGS and file.is_file():
        return not _NAME_OF_A_NOTE.fullmatch(file.stem) and not _is_prose(file)
    return True


def _is_prose(file: Path) -> bool:
    """Whether a file is plain text with neither rows of numbers nor the header of a surface."""
    with naming_file(file), file.open("rb") as opened:
        top = decode_text(opened.read(_TOP_BYTES))
    if not top.strip() or _CONTROL_CHARACTER.search(top) or _SURFACE_HEADER.search(top):
        return False
    lines = [re.findall(r'[^\s,;"]+', line) for line in top.splitlines()]
    rows_of_numbers = [cells for cells in lines if sum(map(is_number, cells)) > 0.9 * len(cells)]
    return sum(map(len, rows_of_numbers)) < 4


def _report_left_out(path: Path, why: str) -> None:
    _log.warning("%s: left out: %s", path, why)
