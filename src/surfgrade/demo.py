"""The demonstration: a station in a temporary folder, which grades simulated samples."""

import random
import re
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import IO

from surfgrade import api
from surfgrade.analysis.cores import cores
from surfgrade.analysis.formats import zygo_datx
from surfgrade.daemon.client.client import Client
from surfgrade.daemon.process.link import NoAnswer, StationError
from surfgrade.processes import Child, ChildOptions, python_module
from surfgrade.progress import tracked
from surfgrade.protocols.endpoints import HOST
from surfgrade.protocols.events import FailedEvent, GradeEvent, Line
from surfgrade.simulators.heaps import CLASS_LEVELS, Heap
from surfgrade.simulators.optics import Optics
from surfgrade.simulators.photos import Studio
from surfgrade.simulators.tiles import GRADES, tile_field
from surfgrade.station import init_station

_SPECIMENS_PER_GRADE = 4
# The photos are few and small, so that the demonstration is quick.
_PHOTOS = 12
_PHOTO_WIDTH_PX = 720
_RESULT_TIMEOUT_S = 300


def run_demo(serve: bool, as_json: bool) -> None:
    """Train two models, start a station and grade new samples. With `serve`, it keeps running."""
    with tempfile.TemporaryDirectory(prefix="surfgrade-demo-") as scratch, ExitStack() as stack:
        folder = Path(scratch, "demo")
        config = init_station(folder, simulated=True, port=free_ports())
        _take_small_photos(config)
        _tell("Everything here is simulated: samples, turntable, camera and CSI.")
        # After a new install, this compiles the heap's kernels while the tiles are measured.
        stack.enter_context(Child(python_module("surfgrade.analysis.heap.warm_up")))
        _train_models(folder)
        log = stack.enter_context((folder / "station.log").open("wb"))
        station = stack.enter_context(_started("run", "--config", str(config), log=log))
        client = stack.enter_context(Client(config, timeout_s=60))
        try:
            dashboard = client.status().dashboard
        except NoAnswer as error:
            raise StationError(
                f"the station did not start: {Path(log.name).read_text()}"
            ) from error
        _tell(f"The station's dashboard is at {dashboard}")
        _tell("Grading new samples through the station. A second process prints its events:")
        watch = ["watch", "--config", str(config), "--cursor", str(folder / "cursor.json")]
        if as_json:
            watch.append("--json")
        with _started(*watch):
            summary = _grade_new_samples(client)
            if serve:
                _tell(f"Still serving, until Ctrl-C. Open {dashboard}, or try:")
                _tell(f"surfgrade status --config {config}")
                station.wait()
        subprocess.run([*python_module("surfgrade"), *watch, "--no-follow"], check=True)
        _tell(summary)


def free_ports() -> int:
    """The first of ten free ports, below those that the system hands to outgoing connections."""
    while True:
        first = random.SystemRandom().randrange(20_000, 32_000, 10)
        try:
            for port in range(first, first + 10):
                socket.create_server((HOST, port)).close()
        except OSError:
            continue
        return first


def _take_small_photos(config: Path) -> None:
    text = config.read_text(encoding="utf-8")
    wanted = {"photos": _PHOTOS, "step_deg": 360 / _PHOTOS, "photo_width_px": _PHOTO_WIDTH_PX}
    for key, value in wanted.items():
        text = re.sub(rf"(?m)^# {key} = .*", f"{key} = {value}", text)
    config.write_text(text, encoding="utf-8")


def _write_tile(grade: int, seed: int, path: Path) -> None:
    zygo_datx.write(path.with_suffix(".datx"), tile_field(grade, seed))


def _write_heap_photos(grade: str, seed: int, path: Path) -> None:
    studio = Studio(Heap.of_class(grade, 100 * int(grade) + seed), Optics(_PHOTO_WIDTH_PX))
    path.mkdir()
    for step in range(_PHOTOS):
        (path / f"{step}.jpg").write_bytes(studio.photo(step * 360 / _PHOTOS))


def _train_models(folder: Path) -> None:
    tile_writers = {f"{grade:02d}": partial(_write_tile, grade) for grade in GRADES}
    _train_model(folder, "coating", tile_writers)
    heap_writers = {grade: partial(_write_heap_photos, grade) for grade in CLASS_LEVELS}
    _train_model(folder, "powder", heap_writers)


def _train_model(
    folder: Path, line: Line, writers: Mapping[str, Callable[[int, Path], None]]
) -> None:
    """Each grade has a writer, which simulates one specimen from a seed and saves it at a path."""
    with tempfile.TemporaryDirectory(dir=folder) as data, ThreadPoolExecutor(cores()) as pool:
        jobs = []
        for grade, write in writers.items():
            Path(data, grade).mkdir()
            for seed in range(_SPECIMENS_PER_GRADE):
                jobs.append(pool.submit(write, seed, Path(data, grade, str(seed))))
        for job in tracked(jobs, len(jobs), f"Simulating {line} samples"):
            job.result()
        model = api.train(data, folder / "models" / f"{line}.json", method="auto", progress=True)
    _tell(
        f"Trained the {line} model (auto) on {model.validation.samples} samples: "
        f"{model.validation.accuracy:.0%} cross-validated, "
        f"from {len(model.classifier.features)} features."
    )


def _grade_new_samples(client: Client) -> str:
    """The simulators go through their grades in order, so each sample's id can name its grade."""
    tickets = [(name, client.trigger("powder", f"heap-of-class-{name}")) for name in CLASS_LEVELS]
    for grade in GRADES:
        name = f"{grade:02d}"
        tickets.append((name, client.trigger("coating", f"tile-of-grade-{name}")))
    events = [(true_grade, ticket.wait(_RESULT_TIMEOUT_S)) for true_grade, ticket in tickets]
    failures = [event.reason for _, event in events if isinstance(event, FailedEvent)]
    if failures:
        raise StationError(f"{len(failures)} samples failed; the first: {failures[0]}")
    right = [
        event
        for true_grade, event in events
        if isinstance(event, GradeEvent) and event.grade == true_grade
    ]
    return f"{len(right)} of {len(events)} simulated samples got their true grade."


@contextmanager
def _started(*arguments: str, log: IO[bytes] | None = None) -> Iterator[subprocess.Popen[bytes]]:
    options = ChildOptions(stdout=None, stderr=log)
    with Child([*python_module("surfgrade"), *arguments], options) as child:
        try:
            yield child.process
        finally:
            child.process.terminate()
            child.wait(15)


def _tell(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
