"""A bad sample fails, a missing resource makes samples wait, and a bug gets a few tries."""

import errno
import os
import shutil
import sqlite3
from contextlib import closing

import msgspec
import pytest

from inprocess import MODEL, SnapshotLine
from surfgrade import RegradeEvent, StationError
from surfgrade.daemon.store.samples import RELEASE
from surfgrade.drivers.devices import DeviceError
from surfgrade.protocols import jobs
from surfgrade.protocols.commands import Refused, Regrade, Retry

DRYER = {"kind": "snapshot", "model": str(MODEL), "engine": "realitycapture"}
BOTH = ("builtin", "realitycapture")


def raising(error):
    def broken(*_):
        raise error

    return broken


def test_a_line_without_devices_reports_why_its_capture_failed(inprocess_station, monkeypatch):
    monkeypatch.setattr(SnapshotLine, "devices", ())
    station = inprocess_station(lines={"dryer": DRYER})
    with monkeypatch.context() as patch:
        patch.setattr(SnapshotLine, "capture", raising(DeviceError("the scan is missing")))
        station.trigger("dryer", "rough 1")
    (event,) = station.events()
    assert (event.code, event.reason) == ("device_error", "the scan is missing")
    assert "device_error" in station.alarms()
    station.trigger("dryer", "rough 2")
    assert "device_error" not in station.alarms()


def test_without_a_licence_heaps_wait_and_files_go_on(inprocess_station):
    station = inprocess_station(lines={"dryer": DRYER})
    station.trigger("dryer", "rough 1")
    station.trigger("dryer", "smooth 2")
    for _ in range(5):
        job = station.claim(engines=BOTH)
        station.tell(jobs.Postponed(job.lease, "no_licence", "its licence has expired"))
        station.take("rough")
        assert [event.line for event in station.work(engines=BOTH)] == ["coating"]
        assert station.alarms()["no_licence"].sample_id == "rough 1"
        station.run(25, steps=1)
    assert [event.grade for event in station.work(engines=BOTH)] == ["rough", "smooth"]
    station.run()
    assert station.alarms() == {}


def test_a_worker_that_is_stopped_uses_up_no_tries(inprocess_station):
    station = inprocess_station()
    station.take("rough")
    for _ in range(5):
        station.tell(jobs.GivenBack(station.claim().lease))
    assert station.work()[0].grade == "rough"


def test_retry_measures_what_failed_through_no_fault_of_its_own(inprocess_station):
    station = inprocess_station()
    station.take("smooth")
    for _ in range(3):
        station.tell(jobs.Errored(station.claim().lease, "MemoryError"))
    station.take("bad")
    station.work()
    lost, bad = station.events()
    assert (lost.code, bad.code) == ("worker_lost", "bad_input")
    with pytest.raises(StationError, match=f"no sample {bad.sample_id} can be retried"):
        station.ask(Retry(sample_id=bad.sample_id))
    assert station.ask(Retry(lot="other")).samples == 0

    assert station.ask(Retry()).samples == 1
    for _ in range(3):
        station.tell(jobs.Errored(station.claim().lease, "MemoryError"))
    assert "could not be measured again" in station.events()[-1].reason

    request_id = b"the same request"
    assert station.ask(Retry("coating"), request_id).samples == 1
    (again,) = station.work()
    assert (type(again), again.grade, again.order) == (RegradeEvent, "smooth", lost.order)
    assert station.ask(Retry("coating"), request_id).samples == 1  # answered, and not done again
    assert station.ask(Retry()).samples == station.status().pending == 0
    assert station.ask(Regrade("coating")).samples == 1


@pytest.mark.parametrize(
    "claim",
    [
        {"type": "claim", "worker": "old", "reconstructs": False},  # as release 0.2.0 sends it
        {"type": "claim", "worker": "old", "release": "99.0"},
    ],
)
def test_a_worker_of_another_release_gets_no_work(inprocess_station, claim):
    station = inprocess_station()
    station.take("rough")
    answer = station.tell(msgspec.convert(claim, jobs.Claim))
    assert isinstance(answer, Refused)
    assert f"install surfgrade {RELEASE}" in answer.reason
    assert "Worker old runs" in station.alarms()["wrong_release"].problem
    station.run(16, steps=1)
    assert station.work()[0].grade == "rough"
    assert station.alarms() == {}


def test_a_bug_in_grading_gets_three_tries_and_an_alarm(inprocess_station, monkeypatch):
    station = inprocess_station()
    station.take("rough")
    with monkeypatch.context() as patch:
        patch.setattr(station.parts.grader, "grade", raising(ZeroDivisionError("our bug")))
        for _ in range(3):
            station.finish(station.claim())
            assert station.claim() is None
            station.run(6, steps=1)
    assert [event.code for event in station.events()] == ["station_error"]
    alarm = next(each for each in station.status().alarms if each.source == "worker")
    assert (alarm.sample_id, alarm.detail) == ("S000001", "ZeroDivisionError: our bug")
    assert "our bug" not in alarm.reason
    station.ask(Retry())
    assert station.work()[0].grade == "rough"
    assert station.alarms() == {}


@pytest.mark.parametrize(
    ("number", "code"),
    [(errno.ENOSPC, "disk_full"), (errno.EROFS, "storage_error"), (errno.EIO, "storage_error")],
)
def test_a_result_that_cannot_be_stored_waits_under_the_true_code(
    inprocess_station, monkeypatch, number, code
):
    station = inprocess_station()
    station.take("rough")
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", raising(OSError(number, os.strerror(number))))
        for _ in range(5):
            assert station.work() == []
            assert list(station.alarms()) == [code]
            station.run(6, steps=1)
    assert station.work()[0].grade == "rough"
    assert station.alarms() == {}


def test_a_locked_database_is_called_that(inprocess_station):
    station = inprocess_station()
    station.take("rough")
    station.parts.database.lock_patience_s = 0
    with closing(sqlite3.connect(station.folder / "data" / "station.sqlite")) as other:
        other.execute("BEGIN IMMEDIATE")
        assert station.work() == []
        assert list(station.alarms()) == ["database_locked"]
    station.run(6, steps=1)
    assert station.work()[0].grade == "rough"


def test_a_lock_that_only_refuses_triggers_raises_the_alarm_too(inprocess_station):
    station = inprocess_station()
    station.run(3)
    station.parts.database.lock_patience_s = 0
    with closing(sqlite3.connect(station.folder / "data" / "station.sqlite")) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(sqlite3.OperationalError):
            station.trigger()
        station.run(3)
        assert list(station.alarms()) == ["database_locked"]
    station.run(1)
    assert station.alarms() == {}


def test_a_regrade_waits_for_a_volume_but_not_for_a_lost_file(inprocess_station):
    station = inprocess_station()
    station.take("rough", "smooth")
    moved, lost = (station.parts.archive.root / event.archive for event in station.work())
    station.parts.database.run("UPDATE samples SET raw = 'moved' WHERE acquisition = 1")
    volume = moved.rename(station.folder / "not mounted")
    shutil.rmtree(lost)
    station.ask(Regrade("coating"))
    (event,) = station.work()
    assert "is missing from the archive" in event.reason
    assert list(station.alarms()) == ["storage_error"]
    volume.rename(moved)
    station.run(6, steps=1)
    assert station.work()[0].grade == "rough"


@pytest.mark.parametrize(
    "report",
    [
        {"measurement": b"{"},
        {"measurement": b'{"recipe": "raw", "features": {}}', "upload_sha256": "0"},
    ],
)
def test_a_result_that_arrives_damaged_is_made_again(inprocess_station, report):
    station = inprocess_station(lines={"dryer": DRYER})
    station.trigger("dryer", "rough")
    job = station.claim(engines=BOTH)
    station.tell(jobs.Upload(job.lease, 0, b"a surface"))
    station.tell(jobs.Measured(lease=job.lease, **report))
    assert [event.grade for event in station.work(engines=BOTH)] == ["rough"]


def test_a_capture_waits_for_as_long_as_the_database_is_locked(inprocess_station, monkeypatch):
    station = inprocess_station()
    station.run(3)
    database = station.parts.database
    database.lock_patience_s = 0
    station.trigger(sample_id="patient")
    station.run(1)
    tries = []
    path = station.folder / "data" / "station.sqlite"
    with closing(sqlite3.connect(path, check_same_thread=False)) as other:

        def unlock_after_some_tries(_):
            tries.append(1)
            if len(tries) == 3:
                other.rollback()

        monkeypatch.setattr("time.sleep", unlock_after_some_tries)
        other.execute("BEGIN IMMEDIATE")
        station.drop("a.dat", "rough tile")
        station.run(6)
    assert len(tries) == 3
    assert [(event.sample_id, event.grade) for event in station.work()] == [("patient", "rough")]
