"""Typed TOML and JSON documents, and files that are replaced whole or not at all."""

import hashlib
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec

from surfgrade.analysis.errors import InputError, naming_file
from surfgrade.analysis.text import decode_text, read_text

T = TypeVar("T")

_MOST_TOML_MIB = 4


def load_toml(path: Path, shape: type[T]) -> T:
    """Read a TOML file as a `shape`. An InputError names the file and the key that is wrong."""
    with naming_file(path), naming_the_key("TOML"):
        return msgspec.toml.decode(read_text(path, _MOST_TOML_MIB), type=shape)


def load_json(path: Path, shape: type[T]) -> T:
    """Read a JSON file as a `shape`. An InputError names the file and the key that is wrong."""
    with naming_file(path), naming_the_key("JSON"):
        return msgspec.json.decode(decode_text(path.read_bytes()), type=shape)


def save_json(path: Path, document: object) -> None:
    """Write indented JSON. A reader sees the old file or the new one, never a part."""
    with replacing(path) as draft:
        draft.write_bytes(msgspec.json.format(msgspec.json.encode(document), indent=1) + b"\n")


def digest(document: object) -> str:
    """SHA-256 of a document's content, whatever the order or layout that it was saved in."""
    return hashlib.sha256(msgspec.json.encode(document, order="deterministic")).hexdigest()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a hidden draft beside `path`, which takes its place once the block succeeds."""
    draft = path.with_name(f".{secrets.token_hex(6)}{path.suffix}")
    with naming_file(path):
        draft.touch()
        try:
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def naming_the_key(syntax: str) -> Iterator[None]:
    """Reword msgspec's errors for the person who typed the document."""
    try:
        yield
    except msgspec.ValidationError as error:
        problem = re.sub(r"^(.*) - at `\$\.?(.*)`$", r"\2: \1", str(error))
        raise InputError(
            problem.replace("Object contains unknown field", "unknown key")
            .replace("Object missing required field", "missing key")
            .replace(" | null", "")
        ) from error
    except msgspec.DecodeError as error:
        raise InputError(f"not valid {syntax}: {error}") from error
