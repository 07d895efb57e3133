"""What the chain of records costs: for each event, at an upgrade, and in `verify`.

.venv/bin/python benchmarks/records.py [EVENTS]

The events are copies of one from a simulated tile. A million take 5 GB in the temporary folder.
"""

import resource
import statistics
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import msgspec
from long_log import chain_all, fill_log

import surfgrade
from station import command, new_station, running
from surfgrade.daemon.store.database import Database
from surfgrade.daemon.store.eventlog import EventLog
from surfgrade.simulators.tiles import tile_field

APPENDED = 2000


def time_verify():
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    took_s = command("verify")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu_s = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(f"`verify`: {took_s:.1f} s, {cpu_s:.1f} s CPU")


def append_ms(database, event):
    """The median time to store an event, with its commit to the disk."""
    log = EventLog(database)
    times_s = []
    for _ in range(APPENDED):
        started = time.perf_counter()
        with database.transaction():
            log.append(msgspec.structs.replace(event, seq=log.last_seq + 1, acquisition=None))
        times_s.append(time.perf_counter() - started)
    return 1000 * statistics.median(times_s)


def main(count):
    new_station()
    with running() as (client, _):
        surfgrade.write("inbox/first.datx", tile_field(5, 0))
        first = next(client.events())
    fill_log(first, count)
    print(f"{count} events of {len(msgspec.json.encode(first))} bytes")
    print("chaining at an upgrade: {:.1f} s, {:.1f} s CPU".format(*chain_all()))
    time_verify()
    with Database(Path("data")) as database:
        print(f"storing an event: {append_ms(database, first):.2f} ms")
        database.run("DROP TRIGGER chain_events")
        print(f"storing an event without the chain: {append_ms(database, first):.2f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
