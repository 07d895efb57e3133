"""The commands and Python calls of a station with keys, on a short log and on a long one.

.venv/bin/python benchmarks/station_commands.py [--samples 100000] [--only WORD ...]

It ends with the slowest rows. 100,000 simulated samples take 3 GB in the temporary folder.
"""

import argparse
import os
import re
import shutil
import statistics
import subprocess
import tempfile
import threading
import time
from contextlib import chdir, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import NamedTuple

from long_log import LONG_LOT, add_moistures, chain_all, fill_log

import surfgrade
from station import COMMAND, new_station, running
from surfgrade.analysis.errors import InputError
from surfgrade.protocols.commands import MOST_ENTRIES
from surfgrade.simulators.tiles import tile_field

SHORT_LOG = 60
COATING = "station.toml --line coating"
STUDY = f"{COATING} --value WA.Sq"
ONLY_COATING = surfgrade.SampleSelection(line="coating")
# `{}` is a word that differs from run to run.
WITHOUT_STATION = {
    "`audit`": "audit",
    "`export`": "export --out all.csv",
    "`export` of a lot to `.xlsx`": "export --lot L0 --out lot.xlsx",
    "`verify`": "verify",
    "`backup`": "backup ../backup-{}",
    "`backup` again": "backup ../backup-{}",
    "`restore`": "restore ../backup-{0} ../restored-{0}",
    "`lot` of 50 or fewer": "lot L0",
    "`lot` of half of all samples": f"lot {LONG_LOT}",
    "Python: `lot` of half of all samples": lambda _: surfgrade.lot(LONG_LOT),
    "`chart` of a lot": f"chart {STUDY} --lot L0",
    "`chart`": f"chart {STUDY}",
    "`chart --report`": f"chart {STUDY} --report chart.html",
    "Python: `chart`": lambda _: surfgrade.chart("station.toml", value="WA.Sq", only=ONLY_COATING),
    "`capability`": f"capability {STUDY} --max 1",
    "`correlate`": f"correlate {COATING} --x process.moisture --y WA.Sq",
    "`propose`": f"propose {COATING}",
}
WITH_STATION = {
    "`status`": "status",
    "Python: `status`": lambda client: client.status(),
    "`label`": "label S000001 5",
    "Python: `label`": lambda client: client.label("S000001", "5"),
    "`watch --no-follow`": "watch --no-follow",
    "Python: `events`": lambda client: sum(1 for _ in client.events(follow=False)),
    "`regrade` of one sample": "regrade --line coating --sample-id S000001",
    "`retry`": "retry",
    "`correct`": "correct S000002 --lot L{} --reason mistyped",
    "`changeover`": "changeover --line coating --lot next-{}",
    "`hold`": "hold --line coating",
    "`release`": "release --line coating",
    "`products set`": "products set matt-{} --line coating --max WA.Sq=0.2 --reason new",
    "`products list`": "products list",
    "`import-table` of up to 10,000 rows": "import-table values.csv --skip-unknown",
    "`notices test`": "notices test",
}
ON_A_NEW_STATION = {
    "`init`": "init ../plant-{}",
    "`check`": "check",
    "`keys issue`": "keys issue key-{} --role watch",
    "`users add`": "users add user-{} --role watch",
}
WITH_DEVICES = {
    "A field from the inbox to its event, with `settle_s` 0.5": lambda client: drop_field(client),
    "`trigger --wait`, coating": "trigger --line coating --wait",
    "`trigger --wait`, powder": "trigger --line powder --wait",
}


class Figure(NamedTuple):
    wall_s: float
    cpu_s: float  # of the command's own process
    peak_mib: int | None = None


class Webhook(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def with_webhook():
    with HTTPServer(("127.0.0.1", 0), Webhook) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        surfgrade.Notices().add("hook", f"http://127.0.0.1:{server.server_port}/")
        yield
        server.shutdown()


def drop_field(client):
    since = client.status().last_seq
    shutil.copyfile(f"field-{since % 4}.datx", f"inbox/{since}.datx")
    assert next(client.events(since)).features


def peak_until_end(pid):
    """The peak that `wait4` gives would include the memory of this process."""
    peak_mib = 0
    while found := re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text()):
        peak_mib = int(found[1]) >> 10
        time.sleep(0.005)
    return peak_mib


def once(step, word, client):
    started = time.perf_counter()
    if callable(step):
        started_cpu = time.process_time()
        try:
            step(client)
        except InputError as error:
            print(f"refused: {error}")
        return Figure(time.perf_counter() - started, time.process_time() - started_cpu)
    with tempfile.TemporaryFile() as errors, Path("password").open() as password:
        words = [COMMAND, *step.format(word).split()]
        child = subprocess.Popen(words, stdin=password, stdout=subprocess.DEVNULL, stderr=errors)
        peak_mib = peak_until_end(child.pid)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        errors.seek(0)
        if child.returncode:
            print(f"{step} ended with {child.returncode}: {errors.read().decode()[-300:].strip()}")
    wall_s = time.perf_counter() - started
    return Figure(wall_s, usage.ru_utime + usage.ru_stime, peak_mib)


def timed(steps, options, size, client=None):
    """The figure of each wanted step, which is the median of its runs."""
    runs = options.runs if size == "small" else 1
    return {
        label: statistics.median_low(once(step, f"{size}{run}", client) for run in range(runs))
        for label, step in steps.items()
        if not options.only or any(word in label for word in options.only)
    }


def time_log(first, count, options, size):
    fill_log(first, count)
    add_moistures()
    chain_all()
    rows = (f"S{number:06d},{number % 50}\n" for number in range(1, min(count, MOST_ENTRIES) + 1))
    Path("values.csv").write_text("sample_id,humidity\n" + "".join(rows))
    figures = timed(WITHOUT_STATION, options, size)
    with with_webhook(), running() as (client, start_s):
        time.sleep(3)  # the workers are loading
        figures["`run`, to its first answer"] = Figure(start_s, 0)
        return figures | timed(WITH_STATION, options, size, client)


def main(options):
    new_station(with_keys=True)
    Path("password").write_text("a long password\n" * 2)
    for number in range(4):
        surfgrade.write(f"field-{number}.datx", tile_field(8, number))
    small = timed(ON_A_NEW_STATION, options, "small")
    with running() as (client, _):
        client.changeover("coating", lot="L0", product="satin")
        drop_field(client)
        first = next(client.events())
        client.changeover("coating", lot="first")
        small |= timed(WITH_DEVICES, options, "small", client)
    with Path("station.toml").open("a") as config:  # which would be indexing the long log
        config.write("\n[web]\nenabled = false\n")
    small |= time_log(first, SHORT_LOG, options, "small")
    large = time_log(first, options.samples, options, "large")
    print("| what | small, s | large, s | large: CPU s | peak MiB |\n|---|---|---|---|---|")
    for label, figure in small.items():
        cells = ["", "", ""]
        if its := large.get(label):
            cells = [f"{its.wall_s:.2g}", f"{its.cpu_s:.2g}", its.peak_mib or ""]
        print(f"| {label} | {figure.wall_s:.2g} | {' | '.join(map(str, cells))} |")
    slowest = sorted(large, key=large.get, reverse=True)[:8]
    print("\nslowest:", ", ".join(f"{label} {large[label].wall_s:.1f} s" for label in slowest))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=100_000, help="in the long log")
    parser.add_argument("--runs", type=int, default=1, help="of each step on the short log")
    parser.add_argument("--only", nargs="+", help="take the rows that have one of these words")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "station").mkdir()
        with chdir(Path(folder, "station")):
            main(parser.parse_args())
