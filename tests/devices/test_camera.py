"""The real libgphoto2, against the simulated D810. Its faults are also tested through a station."""

import io
import itertools
import os
import shutil
import struct
import subprocess
import sys
from unittest.mock import MagicMock

import numpy as np
import pytest
import rawpy
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from harness import PUBLIC, ROOT
from surfgrade.analysis.errors import InputError
from surfgrade.analysis.photos.photo_sets import photos_in
from surfgrade.analysis.photos.reconstruction.photos import read_photo
from surfgrade.daemon.lines.checks import CheckContext
from surfgrade.daemon.lines.rig.config import CameraConfig, RigConfig, TurntableConfig
from surfgrade.drivers import advice
from surfgrade.drivers.camera import GphotoCamera
from surfgrade.drivers.devices import CameraSettings, DeviceError, DeviceTimeout, Spoiled
from surfgrade.photo_files import damage, jpeg_in
from surfgrade.simulators import nikon_settings
from surfgrade.simulators.nikon import GPHOTO2_MODEL, NikonSimulator
from surfgrade.simulators.raw_files import raw_from

TARGETS = pytest.mark.parametrize("target", ["Internal RAM", "Memory card"])


def picture(number):
    """Plain, in a colour that tells the frame's number."""
    jpeg = io.BytesIO()
    Image.new("RGB", (600, 400), (60 + 20 * int(number), 128, 200)).save(jpeg, "JPEG", quality=95)
    return jpeg.getvalue()


@pytest.fixture
def body():
    with NikonSimulator(picture, itertools.count().__next__) as simulator:
        yield simulator


def connect(body, timeout_s=30, flush=False, **settings):
    wanted = CameraSettings(
        model=body.body.gphoto2_model, port=body.port, settings=settings, timeout_s=timeout_s
    )
    return GphotoCamera(wanted, flush=flush)


def shoot(camera, stem):
    camera.expose(stem)
    return {path.suffix: jpeg_in(path.read_bytes()) for path in camera.collect()}


def test_the_paper_s_settings_reach_the_camera_and_its_raw_file_decodes(body, tmp_path):
    with connect(body, shutterspeed2="1/60") as camera:
        shoot(camera, tmp_path / "0")
        assert "shutterspeed2 1/60, f-number f/16" in camera.describe()
    assert {code: each.value for code, each in body.properties.items()} == {
        **{0x500F: 64, 0x5004: 4, 0x5005: 2, 0x5013: 1, 0xD054: 0},
        **{0x500E: 1, 0xD100: 0x0001003C, 0x5007: 1600},
    }
    with rawpy.imread(str(tmp_path / "0.nef")) as raw:
        rgb = raw.postprocess(half_size=True, use_camera_wb=True, no_auto_bright=True, gamma=(1, 1))
    assert rgb.shape == (200, 300, 3)
    linear = ((np.array([60, 128, 200]) / 255 + 0.055) / 1.055) ** 2.4  # by IEC 61966-2-1
    assert rgb[100, 150] == pytest.approx(255 * linear, abs=2)
    assert b"surfgrade simulator" in (tmp_path / "0.nef").read_bytes()[:1024]


@TARGETS
def test_a_late_second_file_stays_with_its_own_frame(body, tmp_path, target):
    body.late_s = 0.5
    body.faults.inject("late_file", after=1)
    with connect(body, imagequality="NEF+Fine", capturetarget=target) as camera:
        for frame in range(3):
            pair = shoot(camera, tmp_path / str(frame))
            assert pair == {".nef": picture(frame), ".jpg": picture(frame)}
    assert body.faults.struck == ["late_file"]
    assert [item.name for item in body.card.values()] == ["DCIM", "100ND810"]


def test_a_file_that_comes_after_its_deadline_never_passes_for_the_next(body, tmp_path):
    body.late_s = 4
    body.faults.inject("late_file")
    with connect(body, 2, imagequality="JPEG Fine") as camera:
        with pytest.raises(DeviceTimeout, match="did not deliver a photo within 2 s"):
            shoot(camera, tmp_path / "late")
        camera.restart()
        assert shoot(camera, tmp_path / "next") == {".jpg": picture(2)}  # 1 was the test photo


@pytest.mark.parametrize("fault", ["hang", "busy"])
def test_a_call_that_never_returns_ends_at_the_deadline(body, tmp_path, fault):
    body.busy_s = 600
    body.faults.inject(fault)
    with pytest.raises(DeviceTimeout, match=r"within 1 s.*not busy"), connect(body, 1) as camera:
        shoot(camera, tmp_path / "0")


def test_a_second_file_that_was_not_ordered_spoils_the_set(body, tmp_path):
    body.faults.inject("late_file")
    with connect(body, imagequality="JPEG Fine") as camera:
        body.turn_dial(nikon_settings.QUALITY, 7)
        with pytest.raises(Spoiled, match="no part of a JPEG Fine frame"):
            shoot(camera, tmp_path / "0")
    assert not list(tmp_path.iterdir())


def test_a_photo_from_before_the_session_is_dropped_and_one_during_it_spoils_it(body, tmp_path):
    body.press_shutter()
    with connect(body) as camera:
        assert shoot(camera, tmp_path / "0") == {".nef": picture(1)}
        body.press_shutter()
        with pytest.raises(Spoiled, match="nobody asked for"):
            shoot(camera, tmp_path / "1")
    assert [path.name for path in tmp_path.iterdir()] == ["0.nef"]


@pytest.mark.parametrize(
    ("target", "quality"),
    [("auto", "NEF (Raw)"), ("auto", "JPEG Fine"), ("Internal RAM", "JPEG Fine")],
)
def test_a_short_download_is_neither_kept_nor_deleted(body, tmp_path, target, quality):
    body.faults.inject("short_download")
    with (
        connect(body, imagequality=quality, capturetarget=target) as camera,
        pytest.raises(DeviceError, match=r"arrived damaged|crashed"),
    ):
        shoot(camera, tmp_path / "0")
    assert not list(tmp_path.iterdir())
    assert len(body.card) == 2 + (target == "auto")


def test_with_a_full_card_frames_go_through_ram_unless_the_card_is_demanded(body, tmp_path):
    body.free_bytes = 0
    with connect(body) as camera:
        assert shoot(camera, tmp_path / "0") == {".nef": picture(0)}
    with pytest.raises(DeviceError, match="its card is full"):
        connect(body, flush=True, capturetarget="Memory card")


def test_the_table_is_released_only_after_the_exposure_but_before_the_download(body, tmp_path):
    body.exposure_s, body.processing_s = 0.3, 600
    with pytest.raises(KeyboardInterrupt), connect(body) as camera:
        camera.expose(tmp_path / "0")
        assert body.shutter_count == 1
        assert not list(tmp_path.iterdir())
        raise KeyboardInterrupt


def test_all_settings_that_do_not_take_are_reported_at_once(body):
    body.turn_dial(nikon_settings.CAPTURE_MODE, 2)
    both = r"iso stays '400', not '50': it offers 64, 100.*stays 'Burst'.*on the camera itself"
    with pytest.raises(DeviceError, match=both):
        connect(body, iso=50)


@pytest.mark.parametrize(
    ("settings", "number", "endings"),
    [({}, 7, {".nef"}), ({"imagequality": "NEF+Fine"}, 12, {".nef", ".jpg"})],
)
def test_a_z6_iii_gives_its_raw_file_despite_the_library_s_labels(
    tmp_path, settings, number, endings
):
    with (
        NikonSimulator(picture, body=nikon_settings.Z6_III) as body,
        connect(body, **settings) as camera,
    ):
        assert shoot(camera, tmp_path / "0").keys() == endings
    assert body.properties[nikon_settings.QUALITY].value == number


@pytest.mark.parametrize("share", [0.5, 0.97])
def test_a_raw_file_that_the_library_has_padded_is_noticed(body, tmp_path, share):
    body.free_bytes = 0  # so that the defaults use the RAM
    body.short_share = share
    body.faults.inject("short_download", after=3)
    with connect(body) as camera:
        for frame in range(3):  # these leave their data in the library's memory
            shoot(camera, tmp_path / str(frame))
        with pytest.raises(DeviceError, match=r"arrived damaged|crashed"):
            shoot(camera, tmp_path / "short")
    assert not (tmp_path / "short.nef").exists()


def test_a_hung_camera_gets_a_reset_only_if_it_is_on_usb(body, tmp_path, monkeypatch):
    resets = []
    monkeypatch.setattr(GphotoCamera, "_reset_usb", lambda _: resets.append(body.wake()))
    body.sleep_s = 600
    body.faults.inject("asleep")
    with connect(body) as camera:
        with pytest.raises(DeviceError):
            shoot(camera, tmp_path / "0")
        with pytest.raises(DeviceError):
            camera.restart()
        assert not resets
        monkeypatch.setattr(advice, "is_on_usb", lambda port: True)
        camera.restart()
        assert (len(resets), shoot(camera, tmp_path / "0").keys()) == (1, {".nef"})


@pytest.mark.parametrize(
    ("raw", "fault"),
    [(lambda jpeg: b"no raw file" * 99, "cannot be decoded"), (raw_from, "Markers: 0 of")],
)
def test_check_fails_for_a_test_photo_that_is_of_no_use(tmp_path, raw, fault):
    with NikonSimulator(picture, raw=raw) as body:
        line = RigConfig(
            engine="builtin", turntable=TurntableConfig("tty"), camera=CameraConfig(port=body.port)
        )
        context = CheckContext(
            name="powder",
            data=tmp_path,
            may_move=False,
            alarms=None,
            start_simulators=None,
            resources=None,
        )
        with pytest.raises(DeviceError, match=f"whitebalance Automatic.*{fault}"):
            dict(line.checks(context))["camera"]()


def test_a_camera_that_returns_with_another_exposure_spoils_the_set(body):
    with connect(body) as camera:
        body.turn_dial(nikon_settings.APERTURE, 800)
        with pytest.raises(Spoiled, match="another f-number"):
            camera.restart()


def test_a_host_that_is_killed_leaves_no_files_and_the_user_s_settings_alone(body, tmp_path):
    code = f"""
import os
from surfgrade.drivers.camera import GphotoCamera
from surfgrade.drivers.devices import CameraSettings
camera = GphotoCamera(CameraSettings(model={GPHOTO2_MODEL!r}, port={body.port!r}))
os.kill(os.getpid(), 9)
"""
    places = dict.fromkeys(["TMPDIR", "HOME", "XDG_CONFIG_HOME"], str(tmp_path))
    assert subprocess.run([sys.executable, "-c", code], env=os.environ | places).returncode == -9
    assert not list(tmp_path.iterdir())


def test_failures_that_only_usb_has_come_with_their_remedy(tmp_path):
    (gvfs := tmp_path / "gvfsd-gphoto2").symlink_to(shutil.which("sleep"))
    with subprocess.Popen([gvfs, "60"]) as holder:
        remedy = advice.for_camera(-53, on_usb=True)
        holder.kill()
    assert "the desktop's gvfs" in remedy
    assert 'ATTR{idVendor}=="04b0|04a9|054c"' in advice.for_camera(-7, on_usb=True)


@pytest.mark.parametrize("name", ["Nikon_uncompressed.nef", "RAW_NIKON_D1.NEF"])
def test_a_real_nef_is_whole_until_it_is_cut(name):
    if not (path := PUBLIC / "photos" / "raw" / name).exists():
        pytest.skip("no public data: see docs/explanation/architecture.md")
    data = path.read_bytes()
    assert damage(data, is_jpeg=False) is None
    assert all(damage(data[:end], is_jpeg=False) for end in (0, 20, len(data) // 2, -20_000))


def test_a_real_cr3_is_whole_until_it_is_cut_and_its_preview_is_found():
    """ExifTool's sample is a real file in which a text stands for each picture."""
    if not (path := ROOT / ".venv" / "test-files" / "CanonRaw.cr3").exists():
        pytest.skip("no sample CR3: run scripts/fetch_test_files")
    data = path.read_bytes()
    assert damage(data, is_jpeg=False) is None
    assert all(damage(data[:end], is_jpeg=False) for end in (20, 24, 11_421, len(data) - 1))
    assert jpeg_in(data.replace(b"<Dummy pre", b"\xff\xd8ummy pre")).startswith(b"\xff\xd8ummy pre")


def test_sensor_data_in_lossless_jpeg_is_not_taken_for_the_preview():
    raw = raw_from(picture(0))
    mosaic_at = len(raw) - 600 * 400 * 2
    lossless = b"\xff\xd8\xff\xc4\x00\x02\xff\xc3"  # by ITU-T T.81: a table, then frame type 3
    assert jpeg_in(raw[:mosaic_at] + lossless + raw[mosaic_at + len(lossless) :]) == picture(0)


@pytest.mark.parametrize("ending", [".CR3", ".cr2", ".ARW"])
def test_other_makers_raw_files_count_as_photos_and_go_to_libraw(tmp_path, ending):
    (tmp_path / f"0{ending}").write_bytes(raw_from(picture(0)))
    (photo,) = photos_in(tmp_path)
    assert read_photo(photo).grey.shape == (400, 600)


def test_a_cut_raw_file_is_refused_before_libraw_sees_it(tmp_path):
    (tmp_path / "0.arw").write_bytes(RAW[:-1])
    with pytest.raises(InputError, match=f"truncated.*has {len(RAW) - 1} of {len(RAW)} bytes"):
        read_photo(tmp_path / "0.arw")


def test_a_compression_that_libraw_lacks_is_not_called_damage(tmp_path, monkeypatch):
    """LibRaw opens a High Efficiency NEF, and refuses it only when it unpacks the data."""
    opened = MagicMock()
    opened.__enter__().sizes.width = opened.__enter__().sizes.height = 100
    opened.__enter__().postprocess.side_effect = rawpy.LibRawFileUnsupportedError
    opened.__exit__.return_value = False
    monkeypatch.setattr(rawpy, "imread", lambda file: opened)
    (tmp_path / "0.nef").write_bytes(RAW)
    with pytest.raises(InputError, match=r"High Efficiency.*lossless"):
        read_photo(tmp_path / "0.nef")


RAW = raw_from(picture(0))


@given(st.integers(4, len(RAW) - 1), st.integers(0, len(picture(0)) - 1))
def test_no_cut_file_passes_for_whole(raw_bytes, jpeg_bytes):
    assert damage(RAW[:raw_bytes], is_jpeg=False)
    assert damage(picture(0)[:jpeg_bytes].ljust(9999, b"\0"), is_jpeg=True)


@given(st.integers(1, 300), st.integers(0, 2**32 - 1))
def test_a_damaged_table_of_contents_is_judged_without_a_crash(word, value):
    data = RAW[: 4 * word] + struct.pack("<I", value) + RAW[4 * word + 4 :]
    assert damage(data, is_jpeg=False) or jpeg_in(data) is None or jpeg_in(data)[:2] == b"\xff\xd8"
