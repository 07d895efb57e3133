"""Trains a product's model in a child process, and keeps the result until someone decides on it.

The child is `surfgrade.api.product_training`. It leaves the new model and its `Candidate` in the
cache folder, so that both outlast a restart.
"""

import contextlib
import hashlib
import shutil
import threading
from pathlib import Path

import msgspec
import structlog
from msgspec import Struct

from surfgrade.analysis.documents import load_json
from surfgrade.analysis.errors import InputError
from surfgrade.daemon.config.station import Config
from surfgrade.daemon.store.queries import folded
from surfgrade.daemon.web.problems import Problem
from surfgrade.processes import ChildEnded, DeadlinePassed, ModuleChild

TRAINING_MODULE = "surfgrade.api.product_training"
MODEL_FILE = "model.json"
CANDIDATE_FILE = "candidate.json"
_CHILD_FAILED = "the training crashed, hung or ran out of memory. Nothing has changed"
log = structlog.get_logger()


class TrainingRequest(Struct, frozen=True, kw_only=True):
    """What the child is to train, and what it is to compare the result with."""

    line: str
    product: str
    order: list[str]  # of the grades, if their names do not show it
    present_model: str | None  # its file
    by: str


class TrainingJob(Struct, frozen=True, kw_only=True):
    """The one message that the child is sent."""

    request: TrainingRequest
    config: msgspec.Raw
    folder: str


class Progress(Struct, frozen=True):
    """How far a training has come. The last message has `is_over`, and the reason if it failed."""

    step: str
    share: float | None = None
    is_over: bool = False
    failure: str | None = None


class GradeTally(Struct, frozen=True, kw_only=True):
    """How many samples of one panel grade each model gave that grade."""

    grade: str
    samples: int
    present_right: int | None  # None if there is no present model
    new_right: int  # while the sample's specimen was held out


class Difference(Struct, frozen=True, kw_only=True):
    """A sample to which the two models give different grades."""

    sample_id: str
    panel: str
    present: str | None
    new: str | None


class Candidate(Struct, frozen=True, kw_only=True):
    """A trained model that is not in force, beside the model that is."""

    digest: str
    recipe_digest: str
    time: str
    by: str
    summary: list[str]
    tallies: list[GradeTally]
    differences: list[Difference]  # the first of them
    difference_count: int
    scores: dict[str, float]  # of each grade; empty if the grades have no order
    is_usable: bool  # it does better than guessing
    keeps_scale: bool  # a score means what it means under the present model
    present_digest: str | None
    present_file: str | None  # a product's own model has its digest in its file's name
    own_limits: tuple[float | None, float | None]  # those within the present model's file


class Trainings:
    """One training at a time, so that grading keeps its cores. Any thread may call it."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._lock = threading.Lock()
        self._progress: dict[Path, Progress] = {}  # by folder
        self._stop = threading.Event()

    def folder(self, line: str, product: str) -> Path:
        """Where the product's new model is kept."""
        key = hashlib.sha256(f"{line}/{folded(product)}".encode()).hexdigest()[:16]
        return Path(self._config.data, ".surfgrade-cache", "trainings", key)

    def progress(self, line: str, product: str) -> Progress | None:
        """Of the product's last training since the dashboard started."""
        return self._progress.get(self.folder(line, product))

    def candidate(self, line: str, product: str) -> Candidate | None:
        """The result of the product's last training, unless it was activated or discarded."""
        with contextlib.suppress(InputError):
            return load_json(self.folder(line, product) / CANDIDATE_FILE, Candidate)
        return None

    def start(self, request: TrainingRequest) -> None:
        """Raises Problem if a training is running."""
        folder = self.folder(request.line, request.product)
        with self._lock:
            if not all(each.is_over for each in self._progress.values()):
                raise Problem(409, "a training is already running: wait until it has ended")
            shutil.rmtree(folder, ignore_errors=True)
            self._progress[folder] = Progress("starting")
            self._stop.clear()
        log.info("training started", line=request.line, product=request.product, by=request.by)
        threading.Thread(target=self._run, args=[request, folder], daemon=True).start()

    def discard(self, line: str, product: str) -> None:
        """Stop the product's training if it is running, and delete its result."""
        folder = self.folder(line, product)
        with self._lock:
            progress = self._progress.get(folder)
            if progress and not progress.is_over:
                self._stop.set()
            else:
                self._progress.pop(folder, None)
                shutil.rmtree(folder, ignore_errors=True)

    def _run(self, request: TrainingRequest, folder: Path) -> None:
        config = msgspec.Raw(msgspec.json.encode(self._config))
        job = TrainingJob(request=request, config=config, folder=str(folder))
        last = Progress("failed", is_over=True, failure=_CHILD_FAILED)
        try:
            with ModuleChild(TRAINING_MODULE) as child:
                child.send(msgspec.json.encode(job))
                last = self._follow(child, folder)
        except _Stopped:
            shutil.rmtree(folder, ignore_errors=True)
            last = Progress("stopped", is_over=True)
        except (OSError, ChildEnded, DeadlinePassed, msgspec.DecodeError) as error:
            log.error("training failed", product=request.product, reason=repr(error))
        finally:
            with self._lock:
                self._progress[folder] = last

    def _follow(self, child: ModuleChild, folder: Path) -> Progress:
        while True:
            message = child.receive(self._config.job_timeout_s, self._raise_if_stopped)
            progress = msgspec.json.decode(message, type=Progress)
            if progress.is_over:
                return progress
            with self._lock:
                self._progress[folder] = progress

    def _raise_if_stopped(self) -> None:
        if self._stop.is_set():
            raise _Stopped


class _Stopped(Exception):
    """Someone has asked to stop the training."""
