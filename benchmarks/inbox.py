"""How long a new file waits for its event, in an empty inbox and in full ones.

.venv/bin/python benchmarks/inbox.py [FILES]

The station has taken the old files before. They are empty, since it never opens them again.
"""

import sqlite3
import statistics
import sys
import tempfile
import time
from contextlib import chdir, closing
from pathlib import Path

import psutil
from long_log import DATABASE

import surfgrade
from station import running
from surfgrade.demo import free_ports
from surfgrade.simulators.tiles import tile_field

NEW_FILES = 7
CONFIG = """format_version = 2
name = "inbox"
port = {port}
workers = 1
web.enabled = false
[lines.coating]
kind = "inbox"
recipe = "coating"
inbox = {{ path = "inbox", settle_s = 0.5 }}
"""


def add_old_files(names):
    rows = []
    for name in names:
        path = Path("inbox", name)
        path.parent.mkdir(exist_ok=True)
        path.touch()
        rows.append((name.encode(), path.stat().st_mtime_ns, f"{len(rows):064x}"))
    with closing(sqlite3.connect(DATABASE)) as database, database:
        database.executemany("INSERT INTO imports VALUES ('coating', ?, 0, ?, ?, 1)", rows)


def wait_s(client, name):
    since = client.status().last_seq
    Path("inbox", name).parent.mkdir(exist_ok=True)
    surfgrade.write(f"inbox/{name}", tile_field(5, since, 256))
    started = time.perf_counter()
    assert next(client.events(since)).source.name == name
    return time.perf_counter() - started


def time_layout(label, count, name_of):
    Path("inbox").mkdir()
    Path("station.toml").write_text(CONFIG.format(port=free_ports()))
    with running() as (client, _):
        wait_s(client, "first.datx")
    add_old_files(map(name_of, range(count)))
    with running() as (client, _):
        first_s, *waits_s = (wait_s(client, name_of(count + n)) for n in range(1 + NEW_FILES))
        (station,) = psutil.Process().children()
        time.sleep(3)
        idle_share = station.cpu_percent(2)
        memory_mib = station.memory_info().rss >> 20
    print(
        f"| {label} | {statistics.median(waits_s):.2f} | {max(waits_s):.2f} | {first_s:.1f} | "
        f"{idle_share:.0f}% | {memory_mib} |",
        flush=True,
    )


if __name__ == "__main__":
    files = int(sys.argv[1]) if sys.argv[1:] else 50_000
    layouts = [
        ("Empty", 0, lambda number: f"{number}.datx"),
        (f"{files:,} files in one folder", files, lambda number: f"{number}.datx"),
        ("The same, in folders of 50", files, lambda number: f"L{number // 50}/{number}.datx"),
        ("The same, each in a folder of its own", files, lambda number: f"S{number}/tile.datx"),
    ]
    print("| inbox | median s | worst s | just after a start, s | idle, of a core | MiB |")
    print("|---|---|---|---|---|---|")
    for layout in layouts:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            time_layout(*layout)
