"""The rig line's logic, with the real turntable drivers and their simulators.

The camera is a driver of the tests' own, which needs no child process. Its photos show the
simulated table's true angle.
"""

import csv
import functools
import math
from contextlib import ExitStack

import msgspec
import pytest

from surfgrade import StationError
from surfgrade.analysis.photos.mat import standard_mat
from surfgrade.drivers.devices import DeviceTimeout, Disconnected
from surfgrade.drivers.registry import CAMERAS
from surfgrade.protocols.commands import Cancel, Trigger
from surfgrade.simulators import grbl, zaber
from surfgrade.simulators.controller import SHARED_FAULTS
from surfgrade.simulators.heaps import Heap
from surfgrade.simulators.optics import Optics
from surfgrade.simulators.photos import Studio, scene_of
from surfgrade.simulators.rig import CONTROLLERS

PHOTOS = 4
STEP_DEG = 77
HARMLESS = None
NOISE = dict.fromkeys(["garbled_reply", "garbled_command", "lost_reply", "late_reply"], HARMLESS)
TABLE_FAULTS = {
    "grbl": {
        **NOISE,
        "stall": "the table turned 0.0° before",
        "slip": "where its controller counted 7",
        "power_cut": "restarted, so its angle is unknown",
        "unseen_power_cut": "restarted, so its angle is unknown",
        "reset": "alarm 3",
        "limit_switch": "alarm 1",
        "feed_hold": "in state Hold",
        "false_idle": HARMLESS,
        "unplug": "lost the turntable",
    },
    "zaber": {
        **NOISE,
        "stall": "reports FS",
        "slip": "where its controller counted 7",
        "power_cut": "reports WR",
        "knob": "came to rest at",
        "overheating": "reports FD",
        "unplug": "lost the turntable",
    },
}


@functools.cache
def studio(has_heap):
    return Studio(Heap(0, 1, volume_ml=160 if has_heap else 0), Optics(600))


@functools.cache
def photo(has_heap, angle_deg):
    return studio(has_heap).photo(angle_deg)


class Rig:
    """A station with one rig. This object is also the camera's driver, and the camera."""

    def __init__(self, stack, folder, protocol):
        self.table = stack.enter_context(CONTROLLERS[protocol](folder / "tty", self.on_output))
        self.table.away_s = 0
        self.has_heap = True
        self.doses = 0
        self.is_switched_on = True
        self.frames = []  # what happens at each of the next frames: None, "stale" or a function

    def on_output(self, name):
        self.has_heap = name == "dose"
        self.doses += name == "dose"

    def open(self, settings, tick, *, flush):
        if not self.is_switched_on:
            raise Disconnected("the camera is not there")
        return self

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    def restart(self):
        pass

    def expose(self, stem):
        event = self.frames.pop(0) if self.frames else None
        if callable(event):
            event()
        if event != "stale":
            self.angle_deg = round(self.table.true_angle_deg % 360, 1)
        self.file = stem.with_suffix(".jpg")
        self.file.write_bytes(photo(self.has_heap, self.angle_deg))

    def collect(self):
        return [self.file]

    def alarms(self):
        return [alarm.source for alarm in self.station.status().alarms if not alarm.whole_station]

    def capture(self):
        """Return the `failed` event or None. Each photo on file must be at its stated angle."""
        sample = self.station.parts.samples.get(self.station.trigger("powder").acquisition)
        rows = []
        if sample.folder:
            folder = self.station.parts.archive.root / sample.folder
            rows = list(csv.DictReader((folder / "angles.csv").read_text().splitlines()))
        zeros = [
            scene_of((folder / row["file"]).read_bytes()).angle_deg - float(row["angle_deg"])
            for row in rows
        ]
        assert all(abs(math.remainder(zero - zeros[0], 360)) < 0.2 for zero in zeros)
        if sample.state == "done":
            return self.station.events()[-1]
        stated = {row["file"]: round(float(row["angle_deg"])) for row in rows}
        assert stated == {f"{n:03d}.jpg": n * STEP_DEG for n in range(PHOTOS)}
        assert not self.alarms()
        return None


@pytest.fixture
def new_rig(inprocess_station, tmp_path, monkeypatch):
    def make(protocol="zaber", **settings):
        rig = Rig(stack, tmp_path, protocol)
        monkeypatch.setitem(CAMERAS, "direct", rig)
        (tmp_path / "mat.json").write_bytes(msgspec.json.encode(standard_mat()))
        turntable = {"port": rig.table.port, "protocol": protocol, "speed_deg_s": 900}
        line = {"kind": "rig", "photos": PHOTOS, "step_deg": STEP_DEG, "settle_s": 0}
        rig.station = inprocess_station(
            powder=line
            | {"engine": "realitycapture", "mat": str(tmp_path / "mat.json")}
            | settings,
            turntable=turntable | {"acceleration_deg_s2": 50_000},
            camera={"driver": "direct", "retakes": 0},
        )
        stack.callback(rig.station.close)
        return rig

    with ExitStack() as stack:
        yield make


def test_no_fault_is_left_out():
    shared = SHARED_FAULTS.keys() - {"stuck_clear_relay", "silent"}  # which have their own tests
    assert TABLE_FAULTS["grbl"].keys() == {*shared, *grbl.FAULTS}
    assert TABLE_FAULTS["zaber"].keys() == {*shared, *zaber.FAULTS}


@pytest.mark.parametrize(
    ("protocol", "fault"), [(p, fault) for p, faults in TABLE_FAULTS.items() for fault in faults]
)
def test_a_turntable_fault_in_the_middle_of_a_set(new_rig, protocol, fault):
    rig = new_rig(protocol)
    rig.frames = [None, lambda: rig.table.faults.inject(fault)]
    event = rig.capture()
    assert rig.table.faults.struck == [fault]
    cause = TABLE_FAULTS[protocol][fault]
    if cause is HARMLESS:
        assert event is None
        return
    assert event.code.startswith("device_")
    assert cause in event.reason
    assert rig.alarms() == ["turntable"]
    rig.table.faults.mend()
    rig.table.plug_in()
    assert rig.capture() is None


def test_a_heap_that_the_clear_relay_has_left_gets_no_second_dose(new_rig):
    rig = new_rig(clear_s=0.01, dose_s=0.01)
    assert rig.capture() is None
    rig.table.faults.inject("stuck_clear_relay")
    assert (rig.capture().code, rig.doses) == ("table_not_clear", 1)
    assert rig.alarms() == ["clearing"]
    assert "clear relay" in rig.station.alarms()["table_not_clear"].advice
    assert (rig.capture(), rig.doses) == (None, 2)


def test_a_table_that_is_cleared_by_hand_can_be_checked_too(new_rig):
    rig = new_rig(dose_s=0.01, check_table=True)
    assert (rig.capture().code, rig.doses) == ("table_not_clear", 0)
    rig.has_heap = False
    assert rig.capture() is None


def test_a_camera_that_is_switched_off_while_idle_has_an_alarm_until_it_is_back(new_rig):
    rig = new_rig()
    assert rig.capture() is None
    rig.is_switched_on = False
    rig.station.run(61, steps=2)
    assert rig.alarms() == ["camera"]
    rig.is_switched_on = True
    rig.station.run(5)
    assert not rig.alarms()


def time_out():
    raise DeviceTimeout("the camera did not answer")


@pytest.mark.parametrize(
    ("frames", "cause"),
    [
        ([None, None, "stale"], "a photo that was taken at another moment"),
        ([None, time_out], "the camera did not answer"),
        ([None, None, None, "stale", time_out], "the camera did not answer"),
    ],
)
def test_a_stray_photo_or_a_camera_timeout_is_never_blamed_on_the_belt(new_rig, frames, cause):
    rig = new_rig()
    rig.frames = list(frames)
    assert cause in rig.capture().reason
    assert rig.alarms() == ["camera"]
    assert rig.capture() is None


def test_a_cancel_in_the_middle_of_a_set_stops_it_and_raises_no_alarm(new_rig):
    rig = new_rig()
    rig.frames = [None, lambda: rig.station.ask(Cancel("powder")), None, None]
    assert rig.capture().code == "cancelled"
    assert rig.frames == [None, None]
    assert not rig.alarms()
    assert rig.capture() is None


def test_without_dosing_a_second_trigger_is_refused(new_rig):
    station = new_rig().station
    station.ask(Trigger("powder"))
    with pytest.raises(StationError, match="still being photographed"):
        station.ask(Trigger("powder"))
