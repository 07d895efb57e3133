"""Whatever workers and restarts do, each sample ends in one event, and the log has no gap."""

import shutil
import sqlite3
import tempfile
from contextlib import closing, suppress
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from inprocess import MODEL, InProcessStation
from surfgrade import GradeEvent, RegradeEvent, StationError
from surfgrade.daemon.store.archive import safe_name
from surfgrade.daemon.store.database import Database
from surfgrade.protocols import jobs
from surfgrade.protocols.commands import Regrade, Retry

WORKERS = st.sampled_from("ab")
SETBACKS = st.sampled_from(
    [
        lambda lease: jobs.Errored(lease, "a bug"),
        lambda lease: jobs.Postponed(lease, "disk_full", "no room"),
        jobs.GivenBack,
    ]
)


class Queue(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.scratch = tempfile.TemporaryDirectory()
        self.station = InProcessStation(Path(self.scratch.name))
        self.contents, self.jobs = [], []

    @rule()
    def restart(self):
        self.station.restart()

    @rule(content=st.sampled_from(["rough", "smooth", "bad"]), worker=WORKERS)
    def take_and_claim(self, content, worker):
        self.contents.append(content)
        self.station.take(content)
        self.claim(worker)

    @rule(worker=WORKERS)
    def claim(self, worker):
        if job := self.station.claim(worker):
            self.jobs.append(job)

    @rule(age=st.integers(1, 3))
    def report(self, age):
        for job in self.jobs[-age:][:1]:
            self.station.finish(job)

    @rule(setback=SETBACKS)
    def suffer(self, setback):
        for job in self.jobs[-1:]:
            self.station.tell(setback(job.lease))

    @rule(worker=WORKERS)
    def lose(self, worker):
        self.station.parts.dispatcher.lose(worker, "died")

    @rule(is_damaged=st.booleans())
    def change_model(self, is_damaged):
        self.station.model.write_bytes(MODEL.read_bytes()[: 100 if is_damaged else None])

    @rule(command=st.sampled_from([Regrade("coating"), Retry()]))
    def requeue(self, command):
        with suppress(StationError):
            self.station.ask(command)

    @invariant()
    def no_sample_ends_twice_or_gets_another_grade(self):
        events = self.station.events()
        assert [event.seq for event in events] == list(range(1, len(events) + 1))
        endings = [event for event in events if not isinstance(event, RegradeEvent)]
        assert len({event.acquisition for event in endings}) == len(endings)
        for event in events:
            if isinstance(event, GradeEvent | RegradeEvent) and event.recipe:
                assert event.grade == self.contents[event.acquisition - 1]

    def teardown(self):
        try:
            shutil.copy(MODEL, self.station.model)
            self.station.restart()
            self.station.work()
            assert not self.station.status().pending
            assert len({event.acquisition for event in self.station.events()}) == len(self.contents)
        finally:
            self.station.close()
            self.scratch.cleanup()


Queue.TestCase.settings = settings(max_examples=15, stateful_step_count=25)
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
