"""A subscriber that copies every event into a file: subscriber.py KEY_FILE COPY."""

import json
import sys
from pathlib import Path

import msgspec

from surfgrade import Client, Cursor


def subscribe(config, path):
    """Its file is its cursor, so that a kill cannot come between the two."""
    with path.open("ab+") as file, Client(config) as client:
        file.seek(0)
        whole, line_end, _ = file.read().rpartition(b"\n")
        file.truncate(len(whole + line_end))
        last = json.loads(whole.rpartition(b"\n")[2]) if whole else {"log_id": None, "seq": 0}
        for event in client.events(Cursor(last["log_id"], last["seq"])):
            file.write(msgspec.json.encode(event) + b"\n")
            file.flush()


if __name__ == "__main__":
    subscribe(*map(Path, sys.argv[1:]))
