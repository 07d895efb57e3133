"""Reads copies of a station's head, as people keep them, for `verify --head`."""

import re
from pathlib import Path

import msgspec

from surfgrade.analysis.errors import InputError, naming_file
from surfgrade.analysis.text import decode_text
from surfgrade.daemon.config.signing_key import is_signed
from surfgrade.daemon.maintenance.snapshots import MANIFEST, Snapshot
from surfgrade.daemon.store.chain_check import KeptHead
from surfgrade.protocols.events import Head

_AS_PRINTED = re.compile(r"([0-9]{1,18}):([0-9a-f]{64})")


class _WithHead(msgspec.Struct):
    head: Head | None = None


def kept_heads(given: str) -> list[KeptHead]:
    """Read a head as a report prints it, or those in a backup, or those in a JSON file.

    The file may hold any number of heartbeats, answers of `status`, or MQTT status messages.
    """
    if printed := _AS_PRINTED.fullmatch("".join(given.split()).lower()):
        return [KeptHead(int(printed[1]), printed[2], origin="that was given")]
    path = Path(given)
    with naming_file(path):
        if not path.exists():
            raise InputError(
                "is neither a file nor a head, which is a number, a colon and 64 hexadecimal digits"
            )
        if path.is_dir():
            path = Snapshot.newest_in(path).path / MANIFEST
        try:
            messages = msgspec.json.Decoder(_WithHead).decode_lines(decode_text(path.read_bytes()))
        except (msgspec.DecodeError, RecursionError) as error:
            raise InputError(f"must be JSON with a field `head` ({error})") from error
        heads = {message.head for message in messages if message.head}
        if not heads:
            raise InputError("holds no head")
        if not all(map(is_signed, heads)):
            raise InputError("holds a head whose signature is not valid, so this copy was changed")
    return [KeptHead(head.records, head.sha256, origin=f"in {path}") for head in heads]
