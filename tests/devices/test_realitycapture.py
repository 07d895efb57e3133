"""The RealityCapture engine, against its simulated command line."""

import io
import json
import subprocess

import numpy as np
import pytest
from msgspec import structs
from PIL import ExifTags, Image

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.photos.mat import Mat, standard_mat
from surfgrade.analysis.photos.reconstruction.developing import develop
from surfgrade.daemon.config.station import RealityCaptureConfig
from surfgrade.daemon.jobs.realitycapture import RealityCaptureEngine, reconstruct_mesh
from surfgrade.drivers.devices import DeviceError, DeviceTimeout, keep_waiting
from surfgrade.drivers.realitycapture import ReconstructionError
from surfgrade.drivers.realitycapture.alignment import Pose
from surfgrade.drivers.realitycapture.masks import write_masks
from surfgrade.processes import python_module
from surfgrade.simulators.heaps import Heap
from surfgrade.simulators.optics import Optics
from surfgrade.simulators.photos import Studio, projection
from surfgrade.simulators.raw_files import raw_from

SIMULATOR = python_module("surfgrade.simulators.realitycapture")
MAT, HEAP, OPTICS = standard_mat(), Heap(5, 1), Optics(width_px=400)
ANGLES_DEG = range(0, 360, 24)


@pytest.fixture(scope="module")
def jpegs():
    studio = Studio(HEAP, OPTICS)
    return {angle_deg: studio.photo(angle_deg) for angle_deg in ANGLES_DEG}


@pytest.fixture
def photograph(tmp_path, jpegs):
    def take(angles_deg=ANGLES_DEG, raw=False):
        (folder := tmp_path / "my photos").mkdir()
        for number, angle_deg in enumerate(angles_deg):
            data = raw_from(jpegs[angle_deg]) if raw else jpegs[angle_deg]
            (folder / f"{number}.{'nef' if raw else 'jpg'}").write_bytes(data)
        return folder

    return take


@pytest.mark.parametrize("drive", [None, "Z"])
def test_the_mesh_comes_to_scale_within_the_triangle_count_and_with_progress(photograph, drive):
    command = [*SIMULATOR, *["--wine-drive", "Z"] * bool(drive)]
    config, told = RealityCaptureConfig(command, 100_000, wine_drive=drive), []
    photos = photograph(raw=bool(drive))
    engine = RealityCaptureEngine(config, on_progress=told.append)
    mesh = engine.reconstruct(sorted(photos.iterdir()), MAT, threads=1)
    assert 50_000 < len(mesh.triangles) <= 100_000
    height_mm = np.ptp(mesh.vertices[:, 2]) * mesh.unit_mm
    assert height_mm == pytest.approx(HEAP.heights_mm().max(), rel=0.01)
    assert any(text.startswith("RealityCapture is ") for text in told)


def test_settings_changed_by_hand_do_not_change_the_mesh_and_no_cache_stays(photograph, tmp_path):
    stored = tmp_path / "settings.json"
    stored.write_text('{"mvsDecimationFactor": "4", "operationLog": "true"}')
    command = [*SIMULATOR, "--profile", str(tmp_path)]
    config = RealityCaptureConfig(command, 100_000, settings={"mvsSmoothingWeight": "0.5"})
    photos = photograph()
    assert len(reconstruct_mesh(config, photos, MAT).triangles) > 50_000
    assert len(list(photos.glob("*.mask.png"))) == len(ANGLES_DEG)
    settings = json.loads(stored.read_text())
    assert (settings["operationLog"], settings["mvsSmoothingWeight"]) == ("false", "0.5")
    assert not list(tmp_path.glob("cache-*"))


def test_a_version_without_the_least_component_size_still_shows_a_split(photograph):
    engine = RealityCaptureEngine(RealityCaptureConfig([*SIMULATOR, "--fault", "newer_version"]))
    photos = sorted(photograph().iterdir(), key=lambda path: int(path.stem))
    assert engine.reconstruct(photos, MAT, threads=1).unit_mm == 1000
    with pytest.raises(InputError, match="no one component holds 13 of the 14"):
        engine.reconstruct(photos[:7] + photos[8:], MAT, threads=1)  # two of 7, and both exported


@pytest.mark.parametrize("is_raw", [False, True])
def test_a_developed_photo_lies_as_on_the_sensor_and_keeps_its_lens(tmp_path, jpegs, is_raw):
    original = Image.open(io.BytesIO(jpegs[0]))
    exif = original.getexif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLength] = 60
    exif[ExifTags.Base.Orientation] = 6
    photo = tmp_path / "photo.jpg"
    original.save(photo, exif=exif, quality=95)
    if is_raw:
        (tmp_path / "photo.nef").write_bytes(raw_from(photo.read_bytes()))
        photo = tmp_path / "photo.nef"
    develop(photo, tmp_path / "developed.jpg", preview=None)
    with Image.open(tmp_path / "developed.jpg") as developed:
        assert ExifTags.Base.Orientation not in developed.getexif()
        assert developed.getexif().get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLength] == 60
        assert np.abs(np.asarray(developed, float) - np.asarray(original)).mean() < 5


def test_markers_on_one_side_of_the_heap_give_scale_but_no_region(photograph):
    photos = photograph()
    mesh = reconstruct_mesh(RealityCaptureConfig(SIMULATOR), photos, Mat("", MAT.markers[:4]))
    assert np.ptp(mesh.vertices[:, 0]) * mesh.unit_mm == pytest.approx(132, abs=1)
    assert not list(photos.parent.glob("*/region.rcbox"))


def resized(factor):
    corners = (MAT.corners_mm * [factor, 1]).tolist()
    markers = [structs.replace(m, corners_mm=c) for m, c in zip(MAT.markers, corners, strict=True)]
    return Mat(MAT.dictionary, markers)


@pytest.mark.parametrize(
    ("angles_deg", "mat", "message"),
    [
        ([*ANGLES_DEG[:10], *[216] * 5], MAT, "no one component holds 14 of the 15"),
        ([0] * 15, MAT, "no one component"),
        (ANGLES_DEG, Mat("", [*MAT.markers[:2], structs.replace(MAT.markers[9], id=1)]), "found 2"),
        (ANGLES_DEG, resized(1.3), "the scale is wrong"),
    ],
)
def test_a_stalled_table_or_another_mat_gives_no_mesh(photograph, angles_deg, mat, message):
    with pytest.raises(DeviceError, match=message):
        reconstruct_mesh(RealityCaptureConfig(SIMULATOR), photograph(angles_deg), mat)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("sign_in", "sign-in window"),
        ("cache_full", "cache disk is full"),
        ("lost_scale", "the scale is wrong"),
        ("scaled_export", "does not fit the mat"),
        ("lost_frame", "axes are not the mat's"),
        ("tilted_export", "mm above or below most of the mat's markers"),
        ("no_mesh", "wrote no mesh"),
        ("cut_mesh", "the reconstructed mesh is unusable"),
    ],
)
def test_a_fault_gives_its_cause_and_no_mesh(photograph, simulated_realitycapture, fault, message):
    """The other faults are tested through a station."""
    simulated_realitycapture.inject(fault)
    stall_s = 0.5 if fault == "sign_in" else 60
    with pytest.raises(DeviceError, match=message):
        reconstruct_mesh(
            RealityCaptureConfig(simulated_realitycapture.command, stall_s=stall_s),
            photograph(),
            MAT,
        )


def test_a_bad_alignment_is_refused_without_waiting_for_the_mesh(photograph):
    config = RealityCaptureConfig([*SIMULATOR, "--fault", "hang"])
    with pytest.raises(ReconstructionError, match="split or lost the alignment"):
        reconstruct_mesh(config, photograph([*ANGLES_DEG[:10], *[216] * 5]), MAT)


def test_a_run_ends_at_its_deadline(photograph):
    config = RealityCaptureConfig([*SIMULATOR, "--fault", "sign_in"], timeout_s=0.5)
    with pytest.raises(DeviceTimeout, match=r"within 0\.5 s"):
        reconstruct_mesh(config, photograph([0]), MAT)


def test_the_mask_keeps_markers_and_heap_and_drops_what_stands_still(tmp_path, jpegs):
    rng = np.random.default_rng(0)
    clutter = rng.integers(0, 230, (24, 24, 1))
    for angle_deg, jpeg in jpegs.items():
        picture = np.array(Image.open(io.BytesIO(jpeg)))
        picture[:24, :24] = clutter * rng.uniform(0.95, 1.05)  # under lamps that flicker
        Image.fromarray(picture).save(tmp_path / f"{angle_deg}.jpg")
    assert write_masks(sorted(tmp_path.iterdir()), keep_waiting)
    mask = np.asarray(Image.open(tmp_path / "24.jpg.mask.png"))
    assert (mask.shape, set(mask.flat)) == (OPTICS.shape, {0, 255})
    assert not mask[:24, :24].any()
    places = [[*marker.centre_mm, 0, 1] for marker in MAT.markers]
    u, v, w = projection(24, OPTICS) @ np.transpose([*places, [0, 0, HEAP.heights_mm().max(), 1]])
    assert mask[(v / w).astype(int), (u / w).astype(int)].all()


def test_a_pose_is_read_by_the_program_s_conventions():
    """A camera at (0.31, 0, 0.28) that faces the origin, with z up and a lens as long as wide."""
    xmp = """<m xmlns:xcr="x"><d xcr:FocalLength35mm="36" xcr:PrincipalPointU="0.01"
        xcr:PrincipalPointV="0" xcr:Position="0.31 0 0.28">
        <xcr:Rotation>0 1 0  0.6703 0 -0.7421  -0.7421 0 -0.6703</xcr:Rotation></d></m>"""
    pose = Pose(xmp, (1000, 600))
    distance = np.hypot(0.31, 0.28)
    assert pose.position + distance * pose.ray([510, 300]) == pytest.approx([0, 0, 0], abs=1e-4)
    assert pose.ray([1510, 300])[1] == pytest.approx(np.sqrt(0.5), abs=1e-4)


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ("-headless -alignImages -quit", 0x60),
        ("-silent -quit", 0x60),
        ("-set appQuitOnError true -quit", 0x60),
        ("-set appQuitOnError=true -set RealityCaptureQuitOnError=true -quit", 0xFF),
        ("-set appQuitOnError=true -addFolder relative -quit", 0x57),
        ("--wine-drive Z -set appQuitOnError=true -silent / -quit", 0x57),
        ("-set appQuitOnError=true -simplify 1000 -quit", 0x57),
        ("-silent / -simplify 1000 -quit", 0),  # without appQuitOnError, a failure exits with 0
    ],
)
def test_the_simulator_is_as_strict_as_the_program_is_reported_to_be(arguments, code):
    done = subprocess.run([*SIMULATOR, *arguments.split()], capture_output=True, timeout=60)
    assert done.returncode == code
