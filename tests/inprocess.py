"""A station within the test's process: all its logic, with no socket, child process or real time.

The lines run on their real threads, but only while the test moves the clock, and one at a time. The
test plays the workers. A file's content says what measuring it gives:

    station.drop("a.dat", "rough")       # or "smooth", "mesh", "cut" or "junk"; more words are free
    station.run(3)                       # seconds
    station.work()                       # one worker does all that is queued
    station.events()[0].grade == "rough"
"""

import hashlib
import json
import re
import shutil
import threading
import uuid
from concurrent.futures import Future
from contextlib import ExitStack, nullcontext
from datetime import UTC, datetime
from types import SimpleNamespace
from unittest import mock

import msgspec

import inline
from harness import ROOT, configure
from surfgrade import Client, Measurement, StationError
from surfgrade.analysis.recipes import Recipe
from surfgrade.analysis.sample_input import PhotoSet, SampleInput
from surfgrade.daemon.client.links import LinkPool
from surfgrade.daemon.commands import Commands
from surfgrade.daemon.config.lines import LineConfig
from surfgrade.daemon.config.station import load_config
from surfgrade.daemon.jobs.dispatcher import Threads
from surfgrade.daemon.parts import Parts
from surfgrade.daemon.process.alarms import Alarms
from surfgrade.daemon.process.clock import Clock
from surfgrade.daemon.store.archive import Deposit
from surfgrade.daemon.store.database import Database
from surfgrade.daemon.store.samples import RELEASE
from surfgrade.daemon.transport.access import Caller
from surfgrade.protocols import commands, jobs
from surfgrade.protocols.events import Source, decode_event, distinct_alarms

_OLD_STATION = ROOT / "tests" / "released" / "station-2"
MODEL = _OLD_STATION / "models" / "coating.json"  # for the recipe raw; grades rough and smooth
FEATURES = {
    grade: json.loads(features)
    for grade, features in re.findall(
        r'"grade":"(\w+)".*?"features":(\{.*?\})', (_OLD_STATION / "data/station.sql").read_text()
    )
}
_ANYONE = Caller(None, "test", frozenset({"status", "events", "orders", "products", "concerns"}))
_FAILURES = {"cut": "unfinished_file", "junk": "unknown_format", "bad": "bad_input"}


class FakeClock(Clock):
    """Stands still. `advance` wakes each thread that is due, and waits until it sleeps again."""

    def __init__(self):
        self.wall_s = datetime(2027, 3, 1, 8, tzinfo=UTC).timestamp()  # a test may set this
        self._elapsed_s = 1000.0
        self._sleepers = {}
        self._changed = threading.Condition()
        self._is_released = False

    def time(self):
        return self.wall_s

    def monotonic(self):
        return self._elapsed_s

    def wait(self, event, duration_s):
        thread = threading.current_thread()
        with self._changed:
            self._sleepers[thread] = self._elapsed_s + duration_s
            self._changed.notify_all()
            self._changed.wait_for(lambda: thread not in self._sleepers or self._is_released)
        if self._is_released:
            event.wait(duration_s)

    def await_sleepers(self, count):
        with self._changed:
            assert self._changed.wait_for(lambda: len(self._sleepers) >= count, 60)

    def advance(self, seconds):
        self.wall_s += seconds
        self._elapsed_s += seconds
        count = len(self._sleepers)
        for thread, due in sorted(self._sleepers.items(), key=lambda item: item[0].name):
            if due <= self._elapsed_s:
                with self._changed:
                    del self._sleepers[thread]
                    self._changed.notify_all()
                self.await_sleepers(count)

    def release(self, is_released=True):
        """Let the threads run in real time, so that they can stop."""
        with self._changed:
            self._is_released = is_released
            self._sleepers.clear()
            self._changed.notify_all()


class Immediately:
    """A `TaskRunner` that runs each task as it is submitted, unless it is `stuck`."""

    busy_for_s = 0.0
    stuck = False

    def submit(self, task):
        future = Future()
        try:
            if not self.stuck:
                future.set_result(task())
        except Exception as error:
            future.set_exception(error)
        return future


class SnapshotConfig(LineConfig, kw_only=True, tag="snapshot"):
    """A kind of line that only the tests have. Each trigger gives a photo set at once."""

    recipe: str = "raw"
    engine: str = "builtin"

    @property
    def can_repeat(self):
        return True

    def sample_input(self, *, file_count=1):
        return PhotoSet(engine=self.engine)

    def build(self, context):
        return SnapshotLine(self, context)


class SnapshotLine:
    """Its one photo holds the sample's id, so an id such as "rough 1" says what is measured."""

    devices = ("camera",)

    def __init__(self, config, context):
        self.config, self.context = config, context

    def capture(self, sample):
        archive = self.context.archive
        with archive.depositing() as folder:
            (archive.root / folder / "000.jpg").write_text(sample.sample_id)
            files = archive.seal(folder)
            deposit = Deposit(Source("photos", files[0].sha256), folder, files)
            self.context.samples.queue(sample, deposit, self.config.sample_input())

    def refusal(self, trigger, waiting):
        return None

    def idle(self):
        pass

    def close(self):
        pass


class InProcessStation:
    """By default it has one line, `coating`, with a model. `tables` are as for `configure`."""

    def __init__(self, folder, model=True, doubts_text=False, **tables):
        self._doubts_text = doubts_text  # or else the short texts that stand for samples wait
        self.folder, self.config, self.clock = folder, folder / "station.toml", FakeClock()
        self.model = folder / "models" / "coating.json"
        self.model.parent.mkdir(parents=True, exist_ok=True)
        if model:
            shutil.copy(MODEL, self.model)
        if not self.config.exists():
            line = 'kind = "instrument"\nrecipe = "raw"'
            self.config.write_text(f"workers = 0\n[lines.coating]\n{line}")
        configure(self.config, storage={"reserve_gb": 0.001})
        configure(self.config, **tables)
        self._stack = ExitStack()
        self._start()

    def _start(self):
        config = load_config(self.config)
        for line in config.lines.values():
            if line.watched_folder:
                line.watched_folder.mkdir(parents=True, exist_ok=True)
                if not self._doubts_text:
                    line.inbox.text_patience_s = 0
        database = self._stack.enter_context(Database(self.folder / "data"))
        database.run("PRAGMA synchronous=OFF")
        self.parts = Parts(
            config,
            database,
            alarms=Alarms(config.lines, self.clock),
            threads=Threads(grading=Immediately(), moved_files=Immediately()),
            clock=self.clock,
        )
        self._commands = Commands(self.parts, lambda caller, kind: True)
        self.clock.release(False)
        self._stack.enter_context(self.parts.running_lines())
        self.clock.await_sleepers(len(config.lines))

    def close(self):
        self.clock.release()
        self._stack.close()

    def restart(self, **changes):
        self.close()
        configure(self.config, **changes)
        self._start()

    def run(self, seconds=1, steps=None):
        """Let time pass, by default in steps of a second. Every part has a turn in each step."""
        steps = steps or max(1, round(seconds))
        for _ in range(steps):
            self.clock.advance(seconds / steps)
            self.parts.poll_often()
            self.parts.poll_each_second()

    def drop(self, name, content="rough", line="coating"):
        """Write a file into a line's inbox."""
        path = self.parts.config.lines[line].watched_folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def take(self, *contents, line="coating"):
        """Drop a file with each content, and wait until the station has taken it."""
        for content in contents:
            self.drop(f"{uuid.uuid4().hex[:8]}.dat", f"{content} {uuid.uuid4()}", line)
            self.run(6, steps=2)

    def ask(self, command, request_id=None):
        """As a client does: a refusal is raised."""
        answer = _result(self._commands.answer(_ANYONE, request_id or uuid.uuid4().bytes, command))
        if isinstance(answer, commands.Refused):
            raise StationError(answer.reason)
        return answer

    def client(self, by=None, caller=_ANYONE):
        """A real `Client`, whose requests reach the station as JSON but through no socket."""

        def ask(request, timeout_s, decode):
            assert len(request) <= commands.MAX_REQUEST_BYTES
            try:
                command = msgspec.json.decode(request, type=commands.Command)
                answer = _result(self._commands.answer(caller, uuid.uuid4().bytes, command))
            except msgspec.ValidationError as error:
                answer = commands.Refused(f"malformed request: {error}")
            return decode(msgspec.json.encode(answer))

        client = Client(self.config, by=by)
        client.close()
        client._links.borrow = lambda: nullcontext(SimpleNamespace(ask_and_decode=ask))
        return client

    def command(self, *arguments, status=0):
        """Run the command line against this station."""
        borrow = self.client()._links.borrow
        with mock.patch.object(LinkPool, "borrow", lambda _: borrow()):
            return inline.surfgrade(*arguments, "--config", self.config, status=status)

    def trigger(self, line="coating", sample_id=None, **fields):
        accepted = self.ask(commands.Trigger(line, sample_id, **fields))
        self.run(0.1)
        return accepted

    def status(self):
        return self.ask(commands.Health())

    def alarms(self):
        """By code."""
        return {alarm.code: alarm for alarm in distinct_alarms(self.status().alarms)}

    def events(self):
        return [decode_event(event.body) for event in self.parts.events.after(0)]

    def tell(self, request):
        """As a worker does."""
        return _result(self.parts.dispatcher.answer(request))

    def claim(self, worker="worker", engines=("builtin",)):
        """A job, or None."""
        job = self.tell(jobs.Claim(worker, RELEASE, list(engines)))
        return job if isinstance(job, jobs.Job) else None

    def finish(self, job, unsound=None, **features):
        """Report what the job's first file says, with some features changed."""
        chunk = self.tell(jobs.Fetch(job.lease, job.files[0].name, 0))
        if isinstance(chunk, commands.Refused):
            return
        assert hashlib.sha256(chunk.data).hexdigest() == job.files[0].sha256
        word = re.match(rb"[a-z]*", chunk.data)[0].decode()
        if word in _FAILURES:
            self.tell(jobs.Failed(job.lease, _FAILURES[word], f"it is {word}"))
            return
        is_heap = word == "mesh" or isinstance(input_of(job), PhotoSet)
        recipe = job.heap_recipe if is_heap else job.height_map_recipe
        recipe = msgspec.json.decode(recipe, type=Recipe)
        measurement = Measurement(
            recipe=recipe.name,
            recipe_digest=recipe.digest,
            features=FEATURES.get(word, FEATURES["rough"]) | features,
            sampling_um=(5.0, 5.0),
            side_mm=0.12,
            reason=unsound,
        )
        encoded = msgspec.json.encode(measurement)
        self.tell(jobs.Measured(lease=job.lease, measurement=encoded, is_heap=is_heap))

    def work(self, **claim):
        """Do every job that there is now, and return the events that this adds."""
        before = len(self.events())
        while job := self.claim(**claim):
            self.finish(job)
        self.run(0.1)
        return self.events()[before:]


def input_of(job):
    return msgspec.json.decode(job.input, type=SampleInput)


def _result(answer):
    return answer.result(0) if isinstance(answer, Future) else answer
