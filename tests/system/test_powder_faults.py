"""Each fault of the camera, in mid-set, through its real driver and against a real station.

The turntable's faults and the line's logic are in tests/station/test_rig.py.

The stations have no worker, so a sample that was captured stays queued. Its photos are then checked
against the true angle that the simulated camera wrote into them.
"""

import csv
import functools
import json
import math
import signal
import sqlite3
import subprocess
from contextlib import ExitStack, closing

import msgspec
import pytest

from harness import RunningStation, until
from surfgrade.analysis.photos.mat import standard_mat
from surfgrade.photo_files import jpeg_in
from surfgrade.simulators import nikon
from surfgrade.simulators.heaps import Heap
from surfgrade.simulators.optics import Optics
from surfgrade.simulators.photos import Studio, scene_of
from surfgrade.simulators.rig import CONTROLLERS

PHOTOS, STEP_DEG = 4, 77
HARMLESS = None
EXPECTED_ALARMS = ("workers", "verdicts")  # these stations have no worker, on purpose
CAMERA_FAULTS = {
    **dict.fromkeys(["busy", "asleep", "out_of_focus", "card_full", "hang"], HARMLESS),
    **dict.fromkeys(["lost_frame", "late_file", "short_download", "cable_pulled"], HARMLESS),
    "stray_photo": "the camera",  # which of its checks meets it first is a matter of timing
    "dial_turned": "shutterspeed2 changed",
}


@pytest.fixture(scope="module")
def photo():
    return functools.cache(Studio(Heap(3, 1), Optics(600)).photo)


class Plant:
    def __init__(self, stack, folder, protocol, photo, model=None, **tables):
        self.table = stack.enter_context(CONTROLLERS[protocol](folder / "tty", **model or {}))
        self.body = stack.enter_context(nikon.NikonSimulator(photo, self.angle_in_photo_deg))
        self.body.late_s = self.body.sleep_s = self.body.busy_s = 0.7
        photo(0.0)  # the first takes long, which must not count against the camera's deadline
        (folder / "mat.json").write_bytes(msgspec.json.encode(standard_mat()))
        turntable = {"port": self.table.port, "protocol": protocol, "speed_deg_s": 900}
        self.station = RunningStation(folder / "station", False, {"workers": 0})
        stack.callback(self.station.close)
        self.station.configure(
            turntable=turntable | {"acceleration_deg_s2": 50_000},
            camera={
                "port": self.body.port,
                "timeout_s": 4,
                "settings": {"imagequality": "NEF+Fine"},
            },
            powder={"photos": PHOTOS, "step_deg": STEP_DEG, "settle_s": 0}
            | {"engine": "realitycapture", "mat": str(folder / "mat.json")},
        )
        self.station.configure(**tables)
        self.client = self.station.start().client

    def angle_in_photo_deg(self):
        return round(self.table.true_angle_deg, 1)

    def rows(self, sql, *values):
        with closing(sqlite3.connect(self.station.folder / "data" / "station.sqlite")) as database:
            return database.execute(sql, values).fetchall()

    def alarms(self):
        sources = [alarm.source for alarm in self.client.status().alarms]
        return [source for source in sources if source not in EXPECTED_ALARMS]

    def alarm_log(self):
        entries = map(json.loads, (self.station.folder / "run.log").read_text().splitlines())
        alarms = [(e["event"], e["source"]) for e in entries if e["event"].startswith("alarm")]
        return [(event, source) for event, source in alarms if source not in EXPECTED_ALARMS]

    def capture(self):
        """The `failed` event, or None. Either way, each photo on file is at its stated angle."""
        ticket = self.client.trigger("powder")
        sql = "SELECT state, folder FROM samples WHERE acquisition = ? AND state IN (?, ?)"
        ((state, name),) = until(lambda: self.rows(sql, ticket.acquisition, "queued", "done"))
        folder = self.station.folder / "data" / "archive" / str(name)
        rows = (
            list(csv.DictReader((folder / "angles.csv").read_text().splitlines())) if name else []
        )
        true_deg = [scene_of(jpeg_in((folder / r["file"]).read_bytes())).angle_deg for r in rows]
        zeros = [true - float(row["angle_deg"]) for true, row in zip(true_deg, rows, strict=True)]
        assert all(abs(math.remainder(zero - zeros[0], 360)) < 0.2 for zero in zeros)
        if state == "done":
            return ticket.wait(60)
        stated = {row["file"]: round(float(row["angle_deg"])) for row in rows}
        assert stated == {
            f"{n:03d}.{e}": n * STEP_DEG for n in range(PHOTOS) for e in ("jpg", "nef")
        }
        subprocess.run(["sha256sum", "--check", "--quiet", "SHA256SUMS"], cwd=folder, check=True)
        until(lambda: not self.alarms())
        return None


@pytest.fixture(scope="module")
def plant(tmp_path_factory, photo):
    with ExitStack() as stack:
        made = Plant(stack, tmp_path_factory.mktemp("plant"), "zaber", photo)
        assert made.capture() is None
        yield made


@pytest.fixture
def new_plant(tmp_path, photo, nothing_is_left_running):
    with ExitStack() as stack:
        yield lambda protocol="grbl", **tables: Plant(stack, tmp_path, protocol, photo, **tables)


def strike(plant, device, source, fault, cause, **when):
    known = len(plant.alarm_log())
    device.faults.inject(fault, **when)
    event = plant.capture()
    assert device.faults.struck[-1] == fault
    device.faults.mend()
    if cause is HARMLESS:
        assert event is None
        return
    assert event.code.startswith("device_")
    assert cause in event.reason
    assert plant.capture() is None
    alarms = plant.alarm_log()[known:]
    assert (alarms[0], alarms[-1]) == (("alarm", source), ("alarm cleared", source))


def test_no_fault_is_left_out():
    with_a_killed_station = {"held_frame"}  # in test_shutter.py
    assert CAMERA_FAULTS.keys() | with_a_killed_station == nikon.FAULTS.keys()


@pytest.mark.parametrize("fault", CAMERA_FAULTS)
def test_a_camera_fault_that_passes(plant, fault):
    plant.body.free_bytes = 1 << 34
    strike(plant, plant.body, "camera", fault, CAMERA_FAULTS[fault], after=1)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("out_of_focus", "it is out of focus"),
        ("card_full", "its card is full"),
    ],
)
def test_a_camera_fault_that_no_retake_mends(new_plant, fault, cause):
    settings = {"imagequality": "NEF+Fine", "capturetarget": "Memory card"}
    plant = new_plant(camera={"retakes": 0, "settings": settings})
    plant.body.faults.inject(fault, after=1, times=math.inf)
    assert cause in plant.capture().reason
    assert plant.alarms() == ["camera"]
    plant.body.faults.mend()
    plant.body.free_bytes = 1 << 34
    until(lambda: not plant.alarms())  # with no sample to prompt it
    assert plant.capture() is None


def test_devices_that_go_between_samples_raise_alarms_until_they_return(new_plant):
    plant = new_plant(camera={"retakes": 1})
    plant.body.sleep_s = math.inf
    plant.body.faults.inject("asleep", after=1)
    assert "the camera did not" in plant.capture().reason
    plant.table.unplug()
    until(lambda: sorted(plant.alarms()) == ["camera", "turntable"])
    assert "cannot open the turntable" in plant.capture().reason
    plant.table.plug_in()
    plant.body.wake()
    until(lambda: not plant.alarms())
    assert plant.capture() is None


def test_a_dose_that_only_the_killed_station_could_end_is_ended_by_the_next(new_plant):
    plant = new_plant("zaber", model={"firmware": 6.25}, powder={"dose_s": 600})
    ticket = plant.client.trigger("powder")
    until(lambda: plant.table.outputs)
    plant.station.stop(signal.SIGKILL)
    assert plant.table.outputs == {"dose"}
    plant.station.start()
    until(lambda: not plant.table.outputs)
    assert ticket.wait(60).code == "interrupted"


@pytest.mark.parametrize(("protocol", "pin"), [("grbl", "P"), ("zaber", 1)])
def test_the_start_input_starts_a_sample_and_a_press_during_it_is_refused(new_plant, protocol, pin):
    plant = new_plant(protocol, turntable={"start_input": pin}, powder={"settle_s": 600})

    def hold(level):
        """Until the station has looked at it."""
        plant.table.start_input, looks = level, plant.table.input_reads
        until(lambda: plant.table.input_reads > looks + 1)

    for level in (False, True, False, True):
        hold(level)
    refused = next(plant.client.events(timeout_s=60))
    assert (refused.acquisition, refused.code) == (2, "refused")
    assert "the start input was refused: the heap on the table is still" in refused.reason
    assert plant.rows("SELECT acquisition, state FROM samples") == [(1, "capturing"), (2, "done")]
