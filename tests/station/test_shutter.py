"""The count of shutter cycles, and a station that is killed with a frame on its way."""

import io
import itertools
import signal

from PIL import Image

from harness import until
from surfgrade.daemon.lines.rig.config import CameraConfig, RigConfig, TurntableConfig
from surfgrade.daemon.lines.rig.shutter import ShutterLog
from surfgrade.simulators.nikon import NikonSimulator
from surfgrade.simulators.zaber import ZaberSimulator

DAY_S = 86_400


def test_the_example_s_schedule_wears_a_d810_out_in_63_days(tmp_path):
    line = RigConfig(turntable=TurntableConfig("tty"), every_min=15)
    assert "at 3,168 a day, a mechanical shutter lasts 63 more days" in ShutterLog(
        line, tmp_path, "powder"
    ).forecast(0)


def test_each_body_has_its_own_count_and_an_electronic_shutter_has_none(tmp_path):
    line = RigConfig(camera=CameraConfig(shutter_life_cycles=2000))
    shutter = ShutterLog(line, tmp_path, "powder")
    for frame in range(700):  # 100 a day
        if frame in (590, 610):  # 14 days are left at frame 600
            assert shutter.is_nearly_worn(frame * DAY_S / 100) == (frame == 610)
        shutter.count_frame("D810 1", frame * DAY_S / 100)
    shutter.end_session(is_complete=True)
    shutter = ShutterLog(line, tmp_path, "powder")
    assert shutter.forecast(7 * DAY_S).startswith("700 of 2,000 cycles are used; at 100 a day")
    shutter.count_frame("D810 2", 7 * DAY_S)
    assert shutter.forecast(7 * DAY_S).startswith("1 of 2,000")
    shutter.count_frame(None, 7 * DAY_S)
    assert "does not wear" in shutter.forecast(7 * DAY_S)


def picture(number):
    jpeg = io.BytesIO()
    Image.new("L", (64, 64)).save(jpeg, "JPEG", comment=f"frame {number}")
    return jpeg.getvalue()


def test_the_late_frame_of_a_killed_station_is_not_filed(new_station, inprocess_station, tmp_path):
    with (
        ZaberSimulator(tmp_path / "tty") as table,
        NikonSimulator(picture, itertools.count().__next__) as body,
    ):
        killed = new_station(
            workers=0,
            coating=None,
            powder={"kind": "rig", "photos": 3, "step_deg": 120, "settle_s": 0}
            | {"engine": "realitycapture"},
            turntable={"port": table.port, "protocol": "zaber", "speed_deg_s": 1000}
            | {"acceleration_deg_s2": 50_000},
            camera={"port": body.port, "format": "jpeg", "shutter_life_cycles": 20},
        ).start()
        body.faults.inject("held_frame", after=1)
        killed.client.trigger("powder")
        until(lambda: body.faults.struck)  # the station now waits for frame 1
        killed.stop(signal.SIGKILL)

        station = inprocess_station(killed.folder, model=False)
        sample = station.parts.samples.get(station.trigger("powder").acquisition)
        photos = sorted((station.parts.archive.root / sample.folder).glob("*.jpg"))
        # Frame 2 is the test photo, with which the camera delivers frame 1.
        assert {photo.read_bytes() for photo in photos} == {picture(n) for n in (3, 4, 5)}
        # The count is saved at the first frame of a set and at its end, so it lacks frame 1.
        assert "5 of 20 cycles are used" in station.alarms()["shutter_worn"].reason
        station.close()
