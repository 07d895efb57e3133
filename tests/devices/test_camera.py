"""The real libgphoto2, against the simulated D810."""

import itertools

import pytest

from surfgrade.drivers.camera import GphotoCamera
from surfgrade.drivers.devices import DeviceError, DeviceTimeout
from surfgrade.simulators import nikon
from surfgrade.simulators.ptpip import PtpIpServer


@pytest.fixture
def body():
    frames = itertools.count()
    return nikon.NikonSimulator(lambda: b"\xff\xd8" + bytes([next(frames)]) * 300_000)


@pytest.fixture
def link(body):
    with PtpIpServer(0, body.operate) as server:
        yield server


def connect(link, timeout_s=30, **settings):
    settings = {"imagequality": "JPEG Fine", **settings}
    return GphotoCamera(nikon.GPHOTO2_MODEL, link.gphoto2_port, settings, timeout_s)


def test_the_paper_s_settings_reach_the_camera_and_each_frame_its_own_file(body, link, tmp_path):
    with connect(link) as camera:
        for frame in range(3):
            assert camera.capture(tmp_path / str(frame)) == [tmp_path / f"{frame}.jpg"]
            assert (tmp_path / f"{frame}.jpg").read_bytes()[2:] == bytes([frame]) * 300_000
    raw_values = {code: each.value for code, each in body.properties.items()}
    assert raw_values == {0x500F: 64, 0x5004: 2, 0x5005: 2, 0x5013: 1, 0xD054: 0}


def test_a_setting_that_does_not_take_is_reported(body, link):
    with pytest.raises(DeviceError, match="iso stays '400', not '50': it offers 64, 100"):
        connect(link, iso="50")
    body.properties[nikon.CAPTURE_MODE].value = 2
    with pytest.raises(DeviceError, match=r"capturemode stays 'Burst'.*on the camera itself"):
        connect(link)


def test_a_stray_photo_is_never_filed_as_the_next_frame(body, link, tmp_path):
    with pytest.raises(DeviceError, match="nobody asked for"), connect(link) as camera:
        body.press_shutter()
        camera.capture(tmp_path / "0")
    assert not list(tmp_path.iterdir())


def test_a_call_that_never_returns_ends_at_the_deadline_and_the_next_works(body, link, tmp_path):
    with pytest.raises(DeviceTimeout, match="within 1 s"), connect(link, timeout_s=1) as camera:
        body.stays_busy = True
        camera.capture(tmp_path / "0")
    body.stays_busy = False
    with connect(link) as camera:
        assert camera.capture(tmp_path / "1")


def test_a_refusal_to_shoot_is_an_error(body, link, tmp_path):
    body.out_of_focus = True
    with pytest.raises(DeviceError, match="manual focus"), connect(link) as camera:
        camera.capture(tmp_path / "0")


def test_a_lost_link_is_an_error(link, tmp_path):
    with pytest.raises(DeviceError, match="did not deliver a photo"), connect(link, 5) as camera:
        link.drop_links()
        camera.capture(tmp_path / "0")
