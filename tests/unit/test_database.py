"""A lost database, a second station, and archive folders that were never recorded."""

import os
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from surfgrade.daemon.store.archive import Archive, folders_in
from surfgrade.daemon.store.database import Database, DatabaseDamaged, DataInUse, reading


def record(database, folder):
    database.run(
        "INSERT INTO samples (accepted, after_seq, state, line, folder) "
        "VALUES ('2027-01-02T09:00:00.000Z', 0, 'queued', 'coating', ?)",
        folder,
    )


@pytest.fixture
def database(tmp_path):
    with Database(tmp_path) as opened:
        yield opened


@pytest.mark.parametrize("length", [None, 0, 1, 100, 4096, 10_000, -4096, -1])
def test_a_missing_or_cut_database_beside_an_archive_is_refused_and_left_alone(tmp_path, length):
    with Database(tmp_path) as database:
        record(database, Archive(tmp_path).new_folder())
    path = tmp_path / "station.sqlite"
    cut = path.read_bytes()[:length]
    path.unlink()
    if length is not None:
        path.write_bytes(cut)
    with pytest.raises(DatabaseDamaged, match="surfgrade restore"):
        Database(tmp_path)
    assert not path.exists() if length is None else path.read_bytes() == cut


def test_a_database_that_is_cut_after_a_crash_is_refused_and_keeps_its_wal(database, tmp_path):
    folder = Archive(tmp_path).new_folder()
    database.run("PRAGMA wal_checkpoint(TRUNCATE)")
    record(database, folder)
    crashed = tmp_path / "crashed"
    (crashed / "archive" / folder).mkdir(parents=True)
    for name in ("station.sqlite", "station.sqlite-wal"):
        (crashed / name).write_bytes((tmp_path / name).read_bytes())
    os.truncate(crashed / "station.sqlite", 0)
    with pytest.raises(DatabaseDamaged, match="is empty"), reading(crashed):
        pass
    with pytest.raises(DatabaseDamaged, match="is empty"):
        Database(crashed)
    assert (crashed / "station.sqlite-wal").stat().st_size


def test_deleting_the_lock_file_lets_no_second_station_in(database, tmp_path):
    (tmp_path / "lock").unlink()
    with pytest.raises(DataInUse):
        Database(tmp_path)


def test_tries_on_a_locked_database_leave_one_copy(database, tmp_path):
    archive = Archive(tmp_path)
    database.lock_patience_s = 0
    with closing(sqlite3.connect(tmp_path / "station.sqlite")) as other:
        other.execute("BEGIN IMMEDIATE")
        for _ in range(3):
            with pytest.raises(sqlite3.OperationalError), archive.depositing() as folder:
                record(database, folder)
    with pytest.raises(KeyError), archive.depositing() as folder:
        record(database, folder)
        raise KeyError("a failure after the commit")
    assert folders_in(archive.root) == {folder}


def test_after_a_crash_only_recorded_folders_are_left(database, tmp_path):
    archive = Archive(tmp_path)
    unfinished = [archive.depositing(), archive.depositing()]
    recorded, _ = (block.__enter__() for block in unfinished)
    record(database, recorded)
    unexplained = archive.new_folder()
    assert folders_in(Archive(tmp_path).root) == {recorded, unexplained}


def test_a_replaced_folder_goes_only_when_its_sample_has_another(database, tmp_path):
    archive = Archive(tmp_path)
    record(database, first := archive.new_folder())
    with archive.replacing(first):
        pass
    assert folders_in(archive.root) == {first}
    with archive.replacing(first), archive.depositing() as second:
        database.run("UPDATE samples SET folder = ?", second)
    assert folders_in(archive.root) == {second}


def test_a_thread_that_waits_for_an_outside_lock_holds_up_no_other(database, tmp_path, monkeypatch):
    is_waiting = threading.Event()
    may_go_on = threading.Event()

    def pause(_):
        is_waiting.set()
        may_go_on.wait()

    monkeypatch.setattr("time.sleep", pause)
    database.lock_patience_s = 600
    database.limit_waiting(0)
    with (
        ThreadPoolExecutor() as pool,
        closing(sqlite3.connect(tmp_path / "station.sqlite")) as other,
    ):
        other.execute("BEGIN IMMEDIATE")
        patient = pool.submit(record, database, "patient")
        assert is_waiting.wait(60)
        assert database.run("SELECT folder FROM samples") == []
        with pytest.raises(sqlite3.OperationalError, match="locked"):
            record(database, "in a hurry")
        other.rollback()
        may_go_on.set()
        patient.result()
    assert [row[0] for row in database.run("SELECT folder FROM samples")] == ["patient"]
