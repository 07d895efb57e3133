"""Writes limits as a spec.toml that a person can edit."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec
import tomlkit

from surfgrade.analysis.documents import replacing
from surfgrade.analysis.quality.limits import Spec


def save_spec(path: Path, spec: Spec, comments: Sequence[str] = ()) -> None:
    """Write a file that `load_spec` reads, with these lines of comment at its top."""
    document = tomlkit.document()
    for comment in comments:
        document.add(tomlkit.comment(" ".join(comment.split())))
    document["limits"] = {
        name: _inline(msgspec.to_builtins(each)) for name, each in spec.limits.items()
    }
    if spec.good:
        document["good"] = msgspec.to_builtins(spec.good)
    with replacing(path) as draft:
        draft.write_text(tomlkit.dumps(document), encoding="utf-8")


def _inline(ends: Mapping[str, float]) -> object:
    table = tomlkit.inline_table()
    table.update(ends)
    return table
