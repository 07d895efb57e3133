"""Real files in the inbox of a real station, read by a real worker."""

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
        "minutes.bin": (b"%PDF-1.7\n" * 99, "unknown format"),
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
