"""The demonstration: a station in a temporary folder, which grades simulated samples."""

import random
import re
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import IO

from surfgrade import api
from surfgrade.analysis.cores import cores
from surfgrade.analysis.formats import zygo_datx
from surfgrade.analysis.grading.model import Model
from surfgrade.daemon.client.client import Client, Ticket
from surfgrade.daemon.process.link import NoAnswer, StationError
from surfgrade.processes import Child, ChildOptions, python_module
from surfgrade.protocols.endpoints import HOST
from surfgrade.protocols.events import FailedEvent, GradeEvent, Line, RegradeEvent
from surfgrade.simulators.heaps import CLASS_LEVELS, Heap
from surfgrade.simulators.optics import Optics
from surfgrade.simulators.photos import Studio
from surfgrade.simulators.tiles import GRADES, tile_field
from surfgrade.station import init_station

_TILES_PER_GRADE = 4
_HEAPS_PER_CLASS = 3
_EARLY_TILES = 6  # are graded while the powder model trains, and the others beside the heaps
# The photos are few and small, so that the demonstration is quick.
_PHOTOS = 12
_PHOTO_WIDTH_PX = 720
_RESULT_TIMEOUT_S = 300

_Writer = Callable[[int, Path], None]
"""Simulates one specimen from a seed, and saves it at a path."""


def run_demo(serve: bool, as_json: bool) -> None:
    """Start a station, train two models and grade new samples. With `serve`, it keeps running."""
    with tempfile.TemporaryDirectory(prefix="surfgrade-demo-") as scratch, ExitStack() as stack:
        folder = Path(scratch, "demo")
        config = init_station(folder, simulated=True, port=free_ports())
        _make_quick(config)
        _tell("Everything here is simulated: samples, turntable, camera and CSI.")
        log = stack.enter_context((folder / "station.log").open("wb"))
        station = stack.enter_context(_started("run", "--config", str(config), log=log))
        client = stack.enter_context(Client(config, timeout_s=60))
        try:
            dashboard = client.status().dashboard
        except NoAnswer as error:
            raise StationError(
                f"the station did not start: {Path(log.name).read_text()}"
            ) from error
        _tell(f"A station is running, with its dashboard at {dashboard}")
        _tell("A second process prints its events.")
        watch = ["watch", "--config", str(config), "--cursor", str(folder / "cursor.json")]
        if as_json:
            watch.append("--json")
        with _started(*watch):
            summary = _train_and_grade(folder, client)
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


def _make_quick(config: Path) -> None:
    """Take small photos, and wait less for an export, since the inbox is on a local disk."""
    text = config.read_text(encoding="utf-8")
    wanted = {"photos": _PHOTOS, "step_deg": 360 / _PHOTOS, "photo_width_px": _PHOTO_WIDTH_PX}
    for key, value in wanted.items():
        text = re.sub(rf"(?m)^# {key} = .*", f"{key} = {value}", text)
    text = text.replace("settle_s = 0.5\n", "settle_s = 0.2\n")
    config.write_text(text, encoding="utf-8")


def _write_tile(grade: int, seed: int, path: Path) -> None:
    zygo_datx.write(path.with_suffix(".datx"), tile_field(grade, seed))


def _write_heap_photos(grade: str, seed: int, path: Path) -> None:
    studio = Studio(Heap.of_class(grade, 100 * int(grade) + seed), Optics(_PHOTO_WIDTH_PX))
    path.mkdir()
    for step in range(_PHOTOS):
        (path / f"{step}.jpg").write_bytes(studio.photo(step * 360 / _PHOTOS))


def _train_and_grade(folder: Path, client: Client) -> str:
    """The station works on its samples while this process trains the next model.

    The simulators go through their grades in order, so each sample's id can name its grade.
    """
    tile_grades = {f"{grade:02d}": grade for grade in GRADES}
    _tell("There is no model yet, so the first tile is judged by its product's limits alone.")
    first = client.trigger("coating", "first-tile")
    writers = {name: partial(_write_tile, grade) for name, grade in tile_grades.items()}
    model = _trained_model(folder, "coating", writers, _TILES_PER_GRADE)
    _result(first)
    _put_to_use(model, folder, "coating")
    grade_of_first, *following = tile_grades
    rack = [*following, grade_of_first]
    tickets = _trigger(client, "coating", "tile-of-grade", rack[:_EARLY_TILES])

    writers = {name: partial(_write_heap_photos, name) for name in CLASS_LEVELS}
    _put_to_use(_trained_model(folder, "powder", writers, _HEAPS_PER_CLASS), folder, "powder")
    tickets += _trigger(client, "powder", "heap-of-class", CLASS_LEVELS)
    tickets += _trigger(client, "coating", "tile-of-grade", rack[_EARLY_TILES:])

    right = [grade for grade, ticket in tickets if _result(ticket).grade == grade]
    return f"{len(right)} of {len(tickets)} simulated samples got their true grade."


def _trigger(
    client: Client, line: Line, prefix: str, true_grades: Iterable[str]
) -> list[tuple[str, Ticket]]:
    return [(grade, client.trigger(line, f"{prefix}-{grade}")) for grade in true_grades]


def _trained_model(
    folder: Path, line: Line, writers: Mapping[str, _Writer], specimens: int
) -> Model:
    """Simulate so many specimens of each grade, and train on them."""
    with tempfile.TemporaryDirectory(dir=folder) as data, ThreadPoolExecutor(cores()) as pool:
        jobs = []
        for grade, write in writers.items():
            Path(data, grade).mkdir()
            for seed in range(specimens):
                jobs.append(pool.submit(write, seed, Path(data, grade, str(seed))))
        # A progress bar would be torn by the events, which another process prints.
        _tell(f"Simulating and measuring {len(jobs)} {line} samples, to train a model on.")
        for job in jobs:
            job.result()
        return api.train(data, cache=False)


def _put_to_use(model: Model, folder: Path, line: Line) -> None:
    model.save(folder / "models" / f"{line}.json")
    _tell(
        f"Trained the {line} model on {model.validation.samples} samples: "
        f"{model.validation.accuracy:.0%} cross-validated, "
        f"from {len(model.classifier.features)} features. It now grades new samples."
    )


def _result(ticket: Ticket) -> GradeEvent | RegradeEvent:
    event = ticket.wait(_RESULT_TIMEOUT_S)
    if isinstance(event, FailedEvent):
        raise StationError(f"the sample {event.sample_id} failed: {event.reason}")
    return event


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
