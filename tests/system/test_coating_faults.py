"""Each fault of Mx and its share, and stitches, against stations that are never restarted."""

import os
import subprocess
import tempfile
from pathlib import Path

import pytest

import surfgrade as api
from harness import RunningStation
from surfgrade.drivers.export_folder import ExportFolder
from surfgrade.simulators import csi
from surfgrade.simulators.fixtures import SimulatedProgram
from surfgrade.simulators.stitches import SimulatedStitch

HARMLESS = None
FAULTS = {
    "script_error": ("csi", "device_error", "exit code 1: ZygoError: the stage is not homed"),
    "half_written": ("export", "unfinished_file", "truncated"),
    **dict.fromkeys(["slow_writer", "preallocated", "share_drops", "reused_name"], HARMLESS),
}
STITCH_FAULTS = {
    "missing_field": ("export", "missing_field", "has 3 of its 4 fields"),
    "repeated_field": ("export", "missing_field", "has 3 of its 4 fields"),
    "half_written": ("export", "unfinished_file", "stitch.datx: truncated"),
    "slow_writer": HARMLESS,
    "reused_name": HARMLESS,
}
SIDE_PX = 160
SMALL = ["--pixels", str(SIDE_PX), "--pause-s", "0.6"]


def start(folder, options, **coating):
    script = SimulatedProgram(csi.__name__, csi.FAULTS, folder / "faults")
    coating = {"command": [*script.command, *SMALL, *options], "timeout_s": 60, **coating}
    station = RunningStation(folder / "station", False, {"coating": coating})
    station.configure(inbox={"patience_s": 2})
    return station.start(), script


@pytest.fixture(scope="module")
def single(tmp_path_factory):
    station, script = start(tmp_path_factory.mktemp("single"), [])
    yield station, script
    station.close()


@pytest.fixture(scope="module")
def stitching(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stitching")
    station, script = start(folder, ["--grid", "2", "2"], fields=4, timeout_s=60, stitch_gap_s=2.5)
    yield station, script
    station.close()


def strike(station, script, fault, outcome):
    before = station.client.status().last_seq
    script.inject(fault)
    event = station.client.trigger("coating").wait(120)
    if outcome:
        source, code, cause = outcome
        assert event.code == code
        assert cause in event.reason
        (alarm,) = station.faults()
        assert alarm.source == source
        assert alarm.code == code
        assert event.sample_id in alarm.reason
        event = station.client.trigger("coating").wait(120)
    assert event.valid_fraction > 0.99
    status = station.client.status()
    assert not station.faults()
    assert (status.pending, status.last_seq) == (0, before + 1 + bool(outcome))
    return event


def test_no_fault_is_left_out():
    timeouts = {"hang", "no_export"}  # in test_lines.py and in tests/station/test_inbox.py
    assert {*FAULTS, *STITCH_FAULTS, *timeouts} == csi.FAULTS.keys()


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_of_a_single_field(single, fault):
    station, script = single
    event = strike(station, script, fault, FAULTS[fault])
    kept = station.folder / "data" / "archive" / event.archive / event.source.name
    assert kept.read_bytes() == (station.inbox / event.source.name).read_bytes()


@pytest.mark.parametrize("fault", STITCH_FAULTS)
def test_a_fault_of_a_stitch(stitching, fault):
    event = strike(*stitching, fault, STITCH_FAULTS[fault])
    assert len({(field.x_mm, field.y_mm) for field in event.fields}) == len(event.fields) == 4


def save(stitch, folder, prefix, time_s, whole=True):
    folder.mkdir(exist_ok=True)
    maps = stitch.fields | ({"all": stitch.stitched()} if whole else {})
    for number, (name, surface) in enumerate(maps.items()):
        api.write(path := folder / f"{prefix}{name}.datx", surface)
        os.utime(path, (time_s + number,) * 2)


def test_stitches_that_came_while_the_station_was_down_are_graded_by_field_and_whole(
    new_station, tmp_path
):
    station = new_station(coating={"fields": 36, "stitch_gap_s": 2})
    (tmp_path / "set").mkdir()
    for grade in (2, 8):
        for seed in range(1, 5):
            fields = SimulatedStitch(grade, seed, (2, 3), SIDE_PX, 0.5)
            save(fields, tmp_path / "set" / str(grade), f"{seed}-", 0, whole=False)
    api.train(tmp_path / "set", station.folder / "models" / "coating.json", method="squid")
    save(SimulatedStitch(2, 0, side_px=SIDE_PX, stage_error_px=0.5), station.inbox, "a-", 1000)
    loose = SimulatedStitch(8, 0, side_px=SIDE_PX, stage_error_px=0.5)
    save(loose, station.inbox, "b-", 1037, whole=False)
    rough, smooth = station.start().events(2)
    assert [(e["grade"], len(e["fields"])) for e in (rough, smooth)] == [("2", 36), ("8", 36)]
    assert len(list(station.archived(rough).glob("a-*.datx"))) == 37
    subprocess.run(
        ["sha256sum", "-c", "--quiet", "SHA256SUMS"], cwd=station.archived(rough), check=True
    )
    assert rough["features"] == api.measure(station.inbox / "a-all.datx").features
    for field in smooth["fields"][::12]:
        assert field["features"] == api.measure(station.inbox / field["file"]).features
    truth = api.measure(loose.stitched()).features
    assert smooth["features"]["WB.Sq"] == pytest.approx(truth["WB.Sq"], rel=0.03)

    # Training from the archive takes the fields alone, and keeps the limits of the model.
    with api.Client(station.config) as client:
        for event in (rough, smooth):
            client.label(event["sample_id"], event["grade"])
    model = station.folder / "models" / "coating.json"
    api.adjust(model, model, pass_from=5)
    trained = api.train(station.config, model, method="squid")
    assert (trained.validation.samples, trained.limits) == (72, (5, None))
    assert trained.sides_mm[0] == trained.sides_mm[1]


@pytest.mark.skipif(not Path("/dev/shm").is_mount(), reason="needs a second volume")
def test_a_share_that_is_unmounted_does_not_pass_for_an_empty_one(tmp_path):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as share:
        (inbox := tmp_path / "inbox").symlink_to(share)
        (folder := ExportFolder(inbox, 0)).scan()
        inbox.unlink()
        inbox.symlink_to("/dev")  # the volume on which the mount point itself lies
        with pytest.raises(OSError, match="/dev/shm is no longer mounted"):
            folder.scan()
        inbox.unlink()
        inbox.symlink_to(share)
        folder.scan()
