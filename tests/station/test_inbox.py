"""Which files in an inbox become samples, when, and under which trigger."""

import os
import shutil
import threading
import time

import h5py
import numpy as np
import pytest

from inprocess import input_of
from surfgrade import HeightMap, StationError, write
from surfgrade.analysis.sample_input import StitchFields
from surfgrade.daemon.lines.inbox import known_files
from surfgrade.daemon.maintenance import integrity
from surfgrade.daemon.store import inspection
from surfgrade.drivers import export_folder
from surfgrade.drivers.export_folder import ExportFolder
from surfgrade.protocols.commands import Trigger

MESH = b"ply\nformat ascii 1.0\n"
PDF = b"%PDF-1.7\n" * 9


def grid(rows, first_word="rough"):
    """A text export with 20 columns."""
    return f"{first_word}\n" + "".join(f"{row}.5," * 19 + "0\n" for row in range(rows))


def names(events):
    return [event.source.name for event in events]


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def notes(station):
    return " ".join(station.status().lines["coating"].notes)


@pytest.mark.parametrize("cut", [0, 3, len(grid(8)), len(grid(8)) + 7])
@pytest.mark.parametrize("pause_s", [4, 100])
def test_a_text_export_whose_writer_pauses_is_one_whole_sample(inprocess_station, cut, pause_s):
    station = inprocess_station(doubts_text=True)
    path = station.drop("a.csv", grid(20)[:cut])
    station.run(pause_s, steps=4)
    assert not station.status().pending
    append(path, grid(20)[cut:])
    station.run(20, steps=4)
    (event,) = station.work()
    assert (station.parts.archive.root / event.archive / "a.csv").read_text() == grid(20)


def test_a_text_export_of_the_usual_length_is_taken_at_once_and_a_shorter_one_waits(
    inprocess_station,
):
    station = inprocess_station(doubts_text=True)
    station.drop("first.csv", grid(30))
    station.run(20, steps=4)
    station.restart()
    station.drop("usual.csv", grid(30, "smooth"))
    station.drop("short.csv", grid(25))
    station.run(4)
    assert names(station.work()) == ["first.csv", "usual.csv"]
    station.run(100, steps=2)
    assert "short.csv may be incomplete" in notes(station)
    station.run(20, steps=2)
    assert names(station.work()) == ["short.csv"]


def test_a_text_export_is_never_taken_while_its_writer_has_it_open(inprocess_station):
    station = inprocess_station(doubts_text=True)
    with station.drop("a.csv", grid(20)).open("a"):
        station.run(3600, steps=4)
        assert not station.status().pending
        assert "a.csv" in station.alarms()["file_open"].problem
    station.run(2)
    assert names(station.work()) == ["a.csv"]
    assert not station.alarms()


def test_a_file_that_grows_after_its_grade_corrects_that_sample(inprocess_station):
    station = inprocess_station(doubts_text=True)
    path = station.drop("a.csv", grid(20))
    station.run(20, steps=4)
    (first,) = station.work()
    append(path, grid(40).removeprefix(grid(20)))
    station.run(20, steps=4)
    job = station.claim()
    assert job.files[0].size == len(grid(40))
    station.finish(job)
    assert [type(event).__name__ for event in station.events()] == ["GradeEvent", "RegradeEvent"]
    assert station.events()[1].acquisition == first.acquisition
    assert station.alarms()["file_grew"].sample_id == first.sample_id
    assert (station.parts.archive.root / first.archive / "a.csv").read_text() == grid(20)
    data = station.folder / "data"
    archive = data / "archive"
    samples = inspection.archived_samples(data)
    tally = integrity.for_each_file(samples, archive, lambda f: integrity.check_file(f, archive))
    assert (tally.files, tally.faults) == (4, [])
    station.run(3600, steps=2)
    assert "file_grew" not in station.alarms()


def test_an_hdf5_export_is_not_taken_while_its_writer_pauses(inprocess_station):
    station = inprocess_station(doubts_text=True)
    with h5py.File(station.drop("a.datx", b""), "w") as file:
        file["first"] = np.ones(1000)
        file.flush()
        station.run(600, steps=4)
        assert not station.status().pending
        file["second"] = np.ones(1000)
    station.run(20, steps=4)
    assert names(station.work()) == ["a.datx"]


def test_a_cut_file_waits_for_its_rest_and_stays_one_sample(inprocess_station):
    station = inprocess_station()
    path = station.drop("a.dat", "cut short")
    station.run(4)
    assert not station.work()
    append(path, " and the rest")
    station.run(4)
    assert station.claim().files[0].size == len("cut short and the rest")
    assert station.status().pending == 1


@pytest.mark.parametrize("is_down", [False, True])
def test_files_that_are_moved_or_renamed_are_not_graded_again(inprocess_station, is_down):
    station = inprocess_station()
    contents = {"a.dat": "rough a", "b.dat": "rough b", "c.dat": "rough c", "d.dat": "bad d"}
    a, b, c, d = (station.drop(name, content) for name, content in contents.items())
    station.run(4)
    assert len(station.work()) == 4
    if is_down:
        station.close()
    (tidy := a.with_name("2027")).mkdir()
    a.rename(tidy / "a.dat")
    b.rename(b.with_name("lot 7.dat"))
    shutil.copy(c, tidy / "other.dat")  # as between two volumes
    c.unlink()
    d.rename(tidy / "failed.dat")
    station.drop("b.dat", "smooth, under a name that is free again")
    if is_down:
        station.restart()
    station.run(4)
    assert names(station.work()) == ["b.dat"]
    tidy.rename(tidy.with_name("done"))
    station.trigger(sample_id="tile")
    tidy.with_name("done").rename(tidy)
    station.run(20, steps=4)
    assert not station.work()


def test_a_first_start_passes_over_old_exports_and_says_how_to_grade_them(
    inprocess_station, monkeypatch
):
    station = inprocess_station()
    old = station.drop("old.dat", "rough old")
    monkeypatch.setattr(known_files, "time_ns", lambda: time.time_ns() + 7200 * 10**9)
    station.run(4)
    assert "1 file(s)" in notes(station)
    assert "take_old_files" in notes(station)
    old.rename(old.with_name("renamed.dat"))
    station.close()
    station.drop("while down.dat", "smooth and new")
    station.restart()
    station.run(4)
    assert names(station.work()) == ["while down.dat"]
    station.restart(inbox={"take_old_files": True})
    station.run(4)
    assert names(station.work()) == ["renamed.dat"]
    assert not notes(station)


def test_a_file_copied_in_with_its_old_time_just_before_a_first_start_is_taken(inprocess_station):
    station = inprocess_station()
    os.utime(station.drop("a.dat", "rough copy"), (1e9, 1e9))
    station.run(4)
    assert names(station.work()) == ["a.dat"]


def test_companions_break_no_trigger_and_are_counted_in_the_status(inprocess_station):
    station = inprocess_station()
    station.trigger(sample_id="tile")
    station.drop("tile.pdf", PDF)
    station.run(4)
    station.drop("tile.PNG", b"\x89PNG\r\n\x1a\n")
    station.drop("tile.csv", "Sa,0.41\nSq,0.52\n")
    station.drop("tile.dat", "rough tile")
    station.run(6)
    assert [(each.sample_id, each.source.name) for each in station.work()] == [("tile", "tile.dat")]
    assert notes(station).startswith("3 document(s)")


def test_a_manual_trigger_leaves_a_mesh_or_unknown_file_alone_and_always_ends(inprocess_station):
    station = inprocess_station(coating={"timeout_s": 60})
    station.trigger(sample_id="tile")
    station.drop("heap.ply", MESH)
    station.drop("settings.bin", "junk of some kind")
    station.run(4)
    assert "tile" not in [event.sample_id for event in station.work()]
    station.run(60, steps=2)
    last = station.events()[-1]
    assert (last.sample_id, last.code, last.line) == ("tile", "device_timeout", "coating")
    assert len(station.events()) == 3


def test_two_exports_for_one_trigger_fail_it_and_get_ids_of_their_own(inprocess_station):
    station = inprocess_station()
    station.trigger(sample_id="tile")
    station.drop("a.dat", "rough one")
    station.drop("b.dat", "rough two")
    station.run(6)
    assert "2 files appeared for one trigger" in station.events()[0].reason
    assert names(station.work()) == ["a.dat", "b.dat"]


def test_a_late_export_for_another_trigger_is_not_taken_for_this_one(inprocess_station):
    station = inprocess_station()
    station.trigger(sample_id="tile")
    station.drop("surfgrade-000077-ab12.dat", "rough and late")
    station.run(6)
    assert station.work()[0].sample_id != "tile"


def test_a_name_is_a_new_sample_only_with_new_content_or_after_a_failure(inprocess_station):
    station = inprocess_station()
    steps = [("rough a", 1), ("rough a", 0), ("smooth b", 1), ("bad c", 1), ("bad c", 1)]
    for second, (content, samples) in enumerate(steps):
        os.utime(station.drop("Data.dat", content), (second, second))
        station.drop("Data.dat.part", content)
        station.restart()
        station.run(4)
        assert len(station.work()) == samples
    assert len({event.sample_id for event in station.events()}) == 4


def test_a_name_that_is_not_valid_text_is_taken(inprocess_station):
    station = inprocess_station()
    station.drop(os.fsdecode(b"lot 7/caf\xe9.dat"), "rough tile")
    station.run(4)
    assert names(station.work()) == ["lot 7/caf\ufffd.dat"]


def test_an_inbox_that_goes_away_is_a_fault_until_it_returns(inprocess_station):
    station = inprocess_station()
    inbox = station.drop("a.dat", "rough tile").parent
    away = inbox.rename(station.folder / "away")
    station.run(2)
    assert [alarm.source for alarm in station.alarms().values()] == ["inbox"]
    away.rename(inbox)
    station.run(4)
    assert names(station.work()) == ["a.dat"]
    assert not station.alarms()


def test_an_archive_that_cannot_be_written_is_a_fault_and_loses_no_file(inprocess_station):
    station = inprocess_station()
    (drafts := station.folder / "data" / "incoming").rmdir()
    station.drop("a.dat", "rough tile")
    station.run(4)
    assert "storage_error" in station.alarms()
    drafts.mkdir()
    station.run(8)
    assert names(station.work()) == ["a.dat"]


def test_a_share_that_hangs_ends_its_triggers_and_asks_for_no_restart(
    inprocess_station, monkeypatch
):
    station = inprocess_station(lines={"dryer": {"kind": "snapshot"}})
    station.run(1)
    scan = ExportFolder.scan

    def hanging_scan(*arguments, **options):
        monkeypatch.undo()
        station.clock.wait(threading.Event(), 300)
        return scan(*arguments, **options)

    monkeypatch.setattr(ExportFolder, "scan", hanging_scan)
    station.run(1)
    station.ask(Trigger("coating", "tile"))
    station.run(200, steps=4)
    assert [(each.sample_id, each.code) for each in station.events()] == [
        ("tile", "device_timeout")
    ]
    assert station.alarms()["device_timeout"].source == "inbox"
    assert not station.parts.lines["coating"].needs_restart(120)
    with pytest.raises(StationError, match="check its network share"):
        station.trigger()
    station.trigger("dryer", "rough heap")
    assert len(station.work()) == 1
    station.run(110, steps=4)
    assert "device_timeout" not in station.alarms()


def test_a_stray_field_fails_alone_and_the_tiles_after_it_are_whole(inprocess_station):
    station = inprocess_station(coating={"fields": 4})
    square = [(0, 0), (0, 32), (32, 0), (32, 32)]
    files = [("stray", (32, 32))] + [(tile, stage_um) for tile in "abc" for stage_um in square]
    random = np.random.default_rng(1)
    for number, (tile, stage_um) in enumerate(files):
        path = station.drop(f"{tile}-{number}.datx")
        write(path, HeightMap(random.normal(size=(8, 8)), (5.0, 5.0), stage_um=stage_um))
        os.utime(path, (number, number))
    station.run(150, steps=5)
    (stray,) = station.events()
    assert (stray.source.name, stray.code) == ("stray-0.datx", "missing_field")
    for tile in "abc":
        job = station.claim(worker=tile)
        assert input_of(job) == StitchFields(fields=4)
        assert [file.name[0] for file in job.files] == [tile] * 4


def test_a_scan_of_a_large_inbox_looks_at_few_files_and_in_time_at_all(tmp_path, monkeypatch):
    for number in range(1500):
        (tmp_path / f"{number}.dat").touch()
    os.utime(tmp_path / "7.dat", (0, 0))
    folder = ExportFolder(tmp_path, settle_s=0)
    assert len(folder.scan()) == 1500
    looks = []
    lstat = os.lstat
    monkeypatch.setattr(export_folder.os, "lstat", lambda path: looks.append(path) or lstat(path))
    (tmp_path / "new.dat").touch()
    os.utime(tmp_path, (0, 0))  # whatever the step of the file system's clock
    assert folder.scan() == {"new.dat"}
    assert len(looks) < 500
    (tmp_path / "7.dat").write_text("overwritten in place")
    assert {name for _ in range(12) for name in folder.scan()} == {"7.dat"}


def test_a_script_that_exports_nothing_fails_its_trigger(inprocess_station):
    station = inprocess_station(coating={"command": ["true"], "timeout_s": 30})
    station.trigger()
    station.run(31, steps=2)
    assert "no new export appeared" in station.events()[0].reason
    assert station.alarms()["device_timeout"].source == "csi"


def test_a_schedule_triggers_by_itself_and_tells_of_each_trigger_that_it_cannot_keep(
    inprocess_station,
):
    station = inprocess_station(coating={"command": ["true"], "every_min": 1})
    station.run(190, steps=19)
    (refused,) = station.events()
    assert (refused.acquisition, refused.code) == (3, "refused")
    assert refused.reason.startswith("the schedule was refused: an earlier trigger")
    for _ in range(2):
        station.take("rough")
        station.run(1)
    assert [event.acquisition for event in station.work()] == [1, 2]


def test_among_many_folders_the_newest_are_checked_at_once_and_the_others_in_turn(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(export_folder, "_FOLDERS_IN_TURN", 2)
    monkeypatch.setattr(export_folder, "_ENTRIES_IN_TURN", 1)
    monkeypatch.setattr(export_folder, "_RECENT_FOLDERS", 1)
    for number in range(20):
        (tmp_path / f"year/{number}").mkdir(parents=True)
    for number in range(20):
        os.utime(tmp_path / f"year/{number}", (number, number))
    for older in (tmp_path, tmp_path / "year"):
        os.utime(older, (0, 0))
    folder = ExportFolder(tmp_path, settle_s=0)
    assert folder.scan() == set()

    (tmp_path / "year/new").mkdir()
    at_once = {"top.dat", "year/19/a.dat", "year/new/a.dat"}
    in_turn = {f"year/{number}/a.dat" for number in range(19)}
    for name in at_once | in_turn:
        (tmp_path / name).touch()
    found = folder.scan()
    assert at_once <= found < at_once | in_turn
    for _ in range(12):
        found |= folder.scan()
    assert found == at_once | in_turn
