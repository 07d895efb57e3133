"""The real libgphoto2, against a simulated Canon EOS R8 and Sony A7 IV."""

import io
import struct

import pytest
from PIL import Image

from surfgrade.drivers.camera import GphotoCamera
from surfgrade.drivers.devices import CameraSettings, DeviceError, Spoiled
from surfgrade.photo_files import jpeg_in
from surfgrade.simulators import canon, sony


def picture(number):
    jpeg = io.BytesIO()
    Image.new("RGB", (600, 400)).save(jpeg, "JPEG", comment=f"frame {number}")
    return jpeg.getvalue()


def connect(make, body, photo_format="raw", **settings):
    wanted = CameraSettings(
        model=make.GPHOTO2_MODEL,
        port=body.port,
        photo_format=photo_format,
        settings=settings,
        timeout_s=10,
    )
    return GphotoCamera(wanted)


def shoot(camera, stem):
    camera.expose(stem)
    return {path.suffix: jpeg_in(path.read_bytes()) for path in camera.collect()}


@pytest.mark.parametrize(
    ("free_bytes", "photo_format", "endings"),
    [(1 << 34, "raw", [".cr3"]), (0, "raw+jpeg", [".cr3", ".jpg"])],
    ids=["card", "RAM"],
)
def test_a_canon_is_set_up_and_gives_each_frame(tmp_path, free_bytes, photo_format, endings):
    with canon.CanonSimulator(picture) as body:
        body.free_bytes = free_bytes
        with connect(canon, body, photo_format, shutterspeed="1/60") as camera:
            assert ("Memory card" in camera.describe()) == bool(free_bytes)
            for frame in range(3):
                files = shoot(camera, tmp_path / str(frame))
                assert files == dict.fromkeys(endings, picture(frame))
    # The numbers are those of libgphoto2's tables for ISO 100, 1/60 s, M, single and automatic.
    codes = (canon.ISO, canon.SHUTTER, canon.PROGRAM, canon.DRIVE_MODE, canon.WHITE_BALANCE)
    assert b"".join(body.values[code] for code in codes) == struct.pack("<5I", 0x48, 0x68, 3, 0, 0)
    assert [item.name for item in body.card.values()] == ["DCIM", "100CANON"]
    assert not body.in_ram


def test_a_canon_s_dial_is_watched(tmp_path):
    with canon.CanonSimulator(picture) as body, connect(canon, body) as camera:
        body.turn_dial(canon.SHUTTER, 0x68)
        with pytest.raises(Spoiled, match="shutterspeed changed from 1/15 to 1/60"):
            shoot(camera, tmp_path / "0")


def test_a_canon_that_would_focus_anew_for_each_photo_is_refused():
    with (
        canon.CanonSimulator(picture, autofocus=True) as body,
        pytest.raises(DeviceError, match=r"focusmode stays 'One Shot'.*switch the lens"),
    ):
        connect(canon, body)


def test_a_sony_that_is_slow_to_start_and_to_take_settings_gives_each_frame(tmp_path):
    with sony.SonySimulator(picture) as body, connect(sony, body, "raw+jpeg") as camera:
        assert camera.describe().endswith("electronic shutter")
        for frame in range(3):
            files = shoot(camera, tmp_path / str(frame))
            assert files == {".arw": picture(frame), ".jpg": picture(frame)}
    # The numbers are those of libgphoto2's tables.
    expected = {
        sony.ISO: 100,
        sony.PROGRAM: 1,
        sony.CAPTURE_MODE: 1,
        sony.WHITE_BALANCE: 2,
        sony.DESTINATION: 1,
        sony.SHUTTER_TYPE: 3,
    }
    assert {code: body.properties[code].value for code in expected} == expected
    assert body.focus_runs == 0
