"""How much longer a 33-photo set takes than its devices need, on simulators with realistic delays.

.venv/bin/python benchmarks/capture.py [grbl|zaber [MB/s]]

The critical path is worked out from the delays alone: per photo the exposure, then the longer of
(move and settle) and (processing and download). The station's time runs from the trigger until
the set is sealed in the archive. The delays are estimates for a D810.
"""

import io
import math
import random
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from PIL import Image

import surfgrade
from surfgrade.demo import free_ports
from surfgrade.simulators import nikon
from surfgrade.simulators.heaps import Heap
from surfgrade.simulators.photos import Studio
from surfgrade.simulators.raw_files import raw_from
from surfgrade.simulators.rig import CONTROLLERS

PHOTOS, STEP_DEG, SPEED_DEG_S, ACCELERATION_DEG_S2, SETTLE_S = 33, 11, 15, 60, 0.5
EXPOSURES_S = (0.15, 0.35)  # lag, mirror and shutter; it varies, so that no polling rate is lucky
PROCESSING_S, SERIAL_LATENCY_S = 0.3, 0.004
DOWNLOADS_MB_S = (70, 35)  # USB 3; and USB 2, where a download takes as long as move and settling
SIZE_PX = (5400, 3600)  # which makes a raw file of 40 MB, as a compressed NEF is


def raw_files():
    """Made beforehand: a camera does that work on its own processor."""
    studio, files = Studio(Heap(5, 1)), {}
    for step in range(PHOTOS):
        picture = Image.fromarray(studio.picture(step * STEP_DEG)).resize(SIZE_PX)
        picture.save(jpeg := io.BytesIO(), "JPEG", quality=85)
        files[step] = raw_from(jpeg.getvalue())
    return files


def time_a_set(folder, protocol, mb_s, files):
    exposures_s = [random.uniform(*EXPOSURES_S) for _ in range(PHOTOS)]
    coming = iter(exposures_s[1:])

    def angle_deg():
        body.exposure_s = next(coming, 0)
        return table.true_angle_deg

    def step_at(angle_deg):
        return bytes([round(angle_deg / STEP_DEG)])

    with (
        CONTROLLERS[protocol](folder / "tty") as table,
        nikon.NikonSimulator(step_at, angle_deg, raw=lambda step: files[step[0]]) as body,
    ):
        table.latency_s, body.exposure_s = SERIAL_LATENCY_S, exposures_s[0]
        body.processing_s, body.seconds_per_byte = PROCESSING_S, 1e-6 / mb_s
        (folder / "inbox").mkdir()
        (folder / "station.toml").write_text(
            f'port = {free_ports()}\nworkers = 0\ncamera.port = "{body.port}"\n'
            f'turntable = {{ port = "tty", protocol = "{protocol}" }}\n'
        )
        command = [sys.executable, "-m", "surfgrade", "run"]
        with (
            subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as station,
            surfgrade.Client(folder / "station.toml", timeout_s=60) as client,
        ):
            try:
                client.status()
                time.sleep(3)  # a station has been up for a while when a trigger comes
                with closing(sqlite3.connect(folder / "data" / "station.sqlite")) as database:
                    started = time.perf_counter()
                    client.trigger("powder")
                    state = ""
                    while state not in ("queued", "done"):
                        time.sleep(0.01)
                        (state,) = database.execute("SELECT state FROM samples").fetchone()
                    took_s = time.perf_counter() - started
                assert state == "queued", next(client.events()).reason
            finally:
                station.terminate()
    move_s = STEP_DEG / SPEED_DEG_S + SPEED_DEG_S / ACCELERATION_DEG_S2
    assert math.isclose(table.motor.busy_s, (PHOTOS - 1) * move_s, rel_tol=0.01)
    fetches_s = [PROCESSING_S + len(data) / 1e6 / mb_s for data in files.values()]
    between_s = sum(max(move_s + SETTLE_S, fetch_s) for fetch_s in fetches_s[:-1])
    critical_s = SETTLE_S + sum(exposures_s) + between_s + fetches_s[-1]
    serial_s = PHOTOS * SETTLE_S + sum(exposures_s) + (PHOTOS - 1) * move_s + sum(fetches_s)
    over = took_s / critical_s - 1
    figures = f"{critical_s:.1f} | {took_s:.1f} | {over:+.1%} | {serial_s:.1f}"
    print(f"| {protocol}, {mb_s} MB/s | {figures} |", flush=True)


if __name__ == "__main__":
    made = raw_files()
    print("| rig | critical path s | station s | over | no overlap s |\n|---|---|---|---|---|")
    for name in sys.argv[1:2] or CONTROLLERS:
        for speed in map(int, sys.argv[2:] or DOWNLOADS_MB_S):
            with tempfile.TemporaryDirectory() as scratch:
                time_a_set(Path(scratch), name, speed, made)
