"""Whatever workers and restarts do, each sample ends in one event, and the log has no gap."""

import json
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import msgspec
import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from surfgrade import Measurement, StationError
from surfgrade.daemon.config.station import CoatingConfig, Config
from surfgrade.daemon.jobs.dispatcher import Dispatcher
from surfgrade.daemon.process.alarms import Alarms
from surfgrade.daemon.products.drift import Drift
from surfgrade.daemon.products.grader import LineGraders
from surfgrade.daemon.store.archive import Archive, Deposit, safe_name
from surfgrade.daemon.store.database import Database
from surfgrade.daemon.store.eventlog import EventLog
from surfgrade.daemon.store.samples import Samples
from surfgrade.protocols import jobs
from surfgrade.protocols.events import Source

WORKERS = st.sampled_from("ab")
RESULT = msgspec.json.encode(Measurement(recipe="raw", features={}))


class Queue(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.scratch, self.accepted, self.leases = tempfile.TemporaryDirectory(), 0, ["none"]
        self.open()

    def open(self):
        folder = Path(self.scratch.name)
        self.database = Database(folder)
        self.database.run("PRAGMA synchronous=OFF")
        self.log = EventLog(self.database)
        self.samples = Samples(self.database, self.log, "test")
        graders = {"coating": LineGraders(CoatingConfig("raw", str(folder / "none.json")))}
        config, alarms = Config(), Alarms()
        rest = graders, None, Drift(config, self.database, alarms), alarms
        self.dispatcher = Dispatcher(config, self.samples, Archive(folder), *rest)

    @rule()
    def restart(self):
        self.database.__exit__()
        self.open()

    @rule()
    def accept(self):
        self.accepted += 1
        self.samples.queue(self.samples.accept(), Deposit(Source("a", "0"), "a", []))

    @rule(worker=WORKERS)
    def claim(self, worker):
        if isinstance(job := self.dispatcher.answer(jobs.Claim(worker, True)), jobs.Job):
            self.leases.append(job.lease)
        return

    @rule(age=st.integers(0, 3), works=st.booleans())
    def report(self, age, works):
        lease = self.leases[max(0, len(self.leases) - 1 - age)]
        result = jobs.Measured(lease, "coating", RESULT) if works else jobs.Failed(lease, "x", "y")
        self.dispatcher.answer(result)

    @rule()
    def falter(self):
        self.dispatcher.answer(jobs.Faltered(self.leases[-1], "a full disk"))

    @rule(worker=WORKERS)
    def lose(self, worker):
        self.dispatcher.lose(worker, "died")

    @invariant()
    def each_sample_is_pending_or_has_one_event(self):
        events = [json.loads(event.body) for event in self.log.after(0)]
        assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
        assert len({event["acquisition"] for event in events}) == len(events)
        assert len(events) + self.samples.count_pending() == self.accepted

    def teardown(self):
        for _ in range(self.accepted):
            self.claim("a"), self.report(0, True), self.claim("b"), self.report(0, True)
        assert self.log.last_seq == self.accepted
        self.database.__exit__()
        self.scratch.cleanup()


TestQueue = Queue.TestCase


def test_a_database_from_a_later_release_is_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / "station.sqlite")) as newer:
        newer.execute("PRAGMA user_version=99")
    with pytest.raises(StationError, match="format 99, which needs a newer surfgrade"):
        Database(tmp_path)


@pytest.mark.parametrize(
    ("name", "kept"),
    [
        ("lot 7/tile 3.datx", "tile_3.datx"),
        ("..", "_.."),
        ("-rf;$(x).ply", "_-rf___x_.ply"),
        ("SHA256SUMS", "_SHA256SUMS"),
        ("con.dat", "_con.dat"),
    ],
)
def test_no_file_name_becomes_a_path_or_an_option(name, kept):
    assert safe_name(name) == safe_name(kept) == kept
