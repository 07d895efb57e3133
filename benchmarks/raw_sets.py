"""How soon 33 compressed raw photos of 36 MP give a result, from a folder and at a station.

.venv/bin/python benchmarks/raw_sets.py FOLDER [folder|station]

The photos are rendered into FOLDER unless they are there already, which takes two minutes of CPU
time and 1.3 GB. At the station, the simulated devices have the delays of capture.py, with USB 3.
The time runs from the last write to the last photo's file, until a subscriber has the event.
"""

import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import capture
from heaps import time_command
from nef_files import nef_from

import surfgrade
from surfgrade.demo import free_ports
from surfgrade.simulators import nikon
from surfgrade.simulators.heaps import Heap
from surfgrade.simulators.optics import Optics
from surfgrade.simulators.photos import Studio
from surfgrade.simulators.rig import CONTROLLERS


def render(folder):
    paths = [folder / f"{step:03}.nef" for step in range(capture.PHOTOS)]
    if all(path.exists() for path in paths):
        return
    folder.mkdir(parents=True, exist_ok=True)
    studio = Studio(Heap.of_class("2", 7102), Optics(3690))

    def write(step):
        paths[step].write_bytes(nef_from(studio.photo(step * capture.STEP_DEG), seed=step))

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(write, range(capture.PHOTOS)))


def at_a_station(photos, scratch):
    """Two sets, since the table turns one way and then the other."""

    def step_at(angle_deg):
        return bytes([round(angle_deg / capture.STEP_DEG)])

    def raw_file(step):
        return (photos / f"{step[0]:03}.nef").read_bytes()

    with (
        CONTROLLERS["grbl"](scratch / "tty") as table,
        nikon.NikonSimulator(step_at, lambda: table.true_angle_deg, raw=raw_file) as body,
    ):
        table.latency_s = capture.SERIAL_LATENCY_S
        body.exposure_s = sum(capture.EXPOSURES_S) / 2
        body.processing_s = capture.PROCESSING_S
        body.seconds_per_byte = 1e-6 / capture.DOWNLOADS_MB_S[0]
        (scratch / "inbox").mkdir()
        (scratch / "station.toml").write_text(
            f'port = {free_ports()}\ncamera.port = "{body.port}"\n'
            'turntable = { port = "tty", protocol = "grbl" }\n'
        )
        command = [sys.executable, "-m", "surfgrade", "run"]
        with (
            subprocess.Popen(command, cwd=scratch, stderr=subprocess.DEVNULL) as station,
            surfgrade.Client(scratch / "station.toml", timeout_s=60) as client,
        ):
            try:
                for which in ("first", "second"):
                    event = client.trigger("powder").wait(900)
                    heard = time.time()
                    assert event.features, event.reason
                    files = (scratch / "data/archive" / event.archive).glob("*.nef")
                    waited_s = heard - max(file.stat().st_mtime for file in files)
                    what = f"At a station, from the last NEF of the {which} set to the event"
                    print(f"| {what} | {waited_s:.1f} | |", flush=True)
            finally:
                station.terminate()


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    steps = sys.argv[2:] or ["folder", "station"]
    render(folder)
    print("| what | wall s | peak MiB |")
    if "folder" in steps:
        time_command(f"measure {folder}", runs=1)
    if "station" in steps:
        with tempfile.TemporaryDirectory() as place:
            at_a_station(folder, Path(place))
