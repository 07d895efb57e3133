import os
import signal

import pytest

from harness import until
from specimens import rough, zygo_dat

FIELD, OTHER = zygo_dat(rough(1)), zygo_dat(rough(2))


def test_bad_files_fail_by_cause_are_kept_and_stop_nothing(new_station):
    station = new_station().start()
    bad = {
        "cut.dat": (FIELD[:5000], "truncated"),
        "empty.datx": (b"", "empty"),
        "zeros.dat": (FIELD[:5000].ljust(len(FIELD), b"\0"), "zeros"),
        "minutes.pdf": (b"%PDF-1.7\n" * 99, "unknown format"),
    }
    for name, (data, _) in bad.items():
        (station.inbox / name).write_bytes(data)
    for event in station.events(4):
        name = event["source"]["name"]
        data, cause = bad[name]
        assert event["type"] == "failed"
        assert event["reason"].startswith(f"{name}: ")
        assert cause in event["reason"].removeprefix(name)
        assert (station.inbox / name).read_bytes() == data
        assert (station.archived(event) / name).read_bytes() == data
    (station.inbox / "good.dat").write_bytes(FIELD)
    assert station.events(5)[-1]["type"] == "grade"


@pytest.mark.parametrize("reserves_length", [False, True])
def test_a_writer_that_pauses_makes_one_sample(new_station, reserves_length):
    station = new_station(inbox={"patience_s": 600}).start()
    with (station.inbox / "slow.dat").open("wb", buffering=0) as file:
        file.truncate(len(FIELD) * reserves_length)
        file.write(FIELD[:9000])
        (station.inbox / "next.dat").write_bytes(OTHER)
        until(lambda: station.client.status().last_seq)  # so the half file has been tried too
        file.write(FIELD[9000:])
    event = station.events(2)[-1]
    assert (event["type"], event["source"]["name"]) == ("grade", "slow.dat")
    assert (station.archived(event) / "slow.dat").read_bytes() == FIELD


def test_files_are_taken_once_through_restarts_and_reused_names(new_station):
    station = new_station()
    (station.inbox / "same name.dat").write_bytes(FIELD)
    (station.inbox / "upload.dat.part").write_bytes(FIELD)
    station.start().events(1)
    station.stop(signal.SIGKILL)
    os.utime(station.inbox / "same name.dat", (0, 0))
    (station.inbox / "lot 7").mkdir()
    (station.inbox / "lot 7" / os.fsdecode(b"caf\xe9.dat")).write_bytes(FIELD)
    station.start().events(2)
    (station.inbox / "same name.dat").write_bytes(OTHER)
    events = station.events(3)
    names = [event["source"]["name"] for event in events]
    assert names == ["same name.dat", "lot 7/caf\ufffd.dat", "same name.dat"]
    assert len({event["sample_id"] for event in events}) == 3
    assert events[0]["features"] == events[1]["features"] != events[2]["features"]


def test_a_file_that_failed_is_tried_again_when_it_is_copied_in_again(new_station):
    station, bare = new_station().start(), zygo_dat(rough(0), pitch_um=0)
    (station.inbox / "a.dat").write_bytes(bare)
    assert station.events(1)[0]["code"] == "missing_pitch"
    station.stop()
    station.configure(inbox={"pitch_um": 2})
    (station.inbox / "a.dat").write_bytes(bare)
    assert station.start().events(2)[1]["type"] == "grade"


def test_an_archive_that_cannot_be_written_is_a_fault_and_loses_no_file(new_station):
    station = new_station().start()
    (drafts := station.folder / "data" / "incoming").rmdir()
    (station.inbox / "a.dat").write_bytes(FIELD)
    until(lambda: station.faults("coating"))
    drafts.mkdir()
    assert station.events(1)[0]["type"] == "grade"
    until(lambda: not station.faults("coating"))


def test_an_inbox_that_goes_away_is_a_fault_until_it_returns(new_station):
    station = new_station(inbox={"pitch_um": 2}).start()
    away = station.inbox.rename(station.folder / "away")
    until(lambda: station.faults("coating"))
    (away / "no pitch.dat").write_bytes(zygo_dat(rough(0), pitch_um=0))
    away.rename(station.inbox)
    assert station.events(1)[0]["type"] == "grade"
    assert not station.faults("coating")
