"""Reading the tables of config format 1, in which a station had exactly two lines.

Those tables are moved onto the lines `powder` and `coating`, whichever version the file states.
So a script that runs `surfgrade init` and then sets `[inbox]` or `[turntable]` still has its
effect: where a key is given in both ways, the old one wins.
"""

import copy
from typing import Any

from surfgrade.daemon.config.values import SettingError

Document = dict[str, Any]

_NEW_PLACES = {
    "inbox": "lines.coating.inbox",
    "turntable": "lines.powder.turntable",
    "camera": "lines.powder.camera",
    "simulators": "lines.powder.simulators",
    "coating": "lines.coating",
    "powder": "lines.powder",
}
_DEFAULT_LINES: Document = {"powder": {"kind": "rig"}, "coating": {"kind": "instrument"}}


def upgraded(written: Document) -> Document:
    """The same settings in format 2."""
    document = copy.deepcopy(written)
    assumed_version = 2 if "lines" in document else 1
    if document.get("format_version", assumed_version) == 1:
        document.pop("format_version", None)
        lines = _subtable(document, "lines", {})
        _subtable(lines, "powder", _DEFAULT_LINES["powder"])
        _subtable(lines, "coating", _DEFAULT_LINES["coating"]).setdefault("meshes_to", "powder")
    for old, new in _NEW_PLACES.items():
        if old not in document:
            continue
        settings = document.pop(old)
        if not isinstance(settings, dict):
            raise SettingError(old, "must be a table")
        _, line, *inner = new.split(".")
        table = _subtable(document, "lines", {})
        table = _subtable(table, line, _DEFAULT_LINES[line])
        for name in inner:
            table = _subtable(table, name, {})
        table.update(settings)
    return document


def moved_tables(written: Document) -> dict[str, str]:
    """The new name of each table of format 1 that the file has."""
    return {old: new for old, new in _NEW_PLACES.items() if old in written}


def key_as_written(key: str, written: Document) -> str:
    """The name that the file uses for a dotted key of format 2."""
    for old, new in moved_tables(written).items():
        if key == new or key.startswith(f"{new}."):
            old_key = old + key.removeprefix(new)
            if _has(written, old_key) or not _has(written, key):
                return old_key
    return key


def _subtable(table: Document, name: str, default: Document) -> Document:
    found = table.setdefault(name, dict(default))
    if not isinstance(found, dict):
        raise SettingError(name, "must be a table")
    return found


def _has(table: object, dotted_key: str) -> bool:
    for name in dotted_key.split("."):
        if not isinstance(table, dict) or name not in table:
            return False
        table = table[name]
    return True
