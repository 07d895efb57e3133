"""Small rendered photos, through the commands."""

import re
import shutil
import sys

import cv2
import numpy as np
import pytest
from msgspec import structs

import surfgrade
from harness import ROOT
from inline import json_lines
from inline import surfgrade as run
from photography import ANGLES, HEAP, OPTICS, errors_mm, photograph
from surfgrade.analysis.documents import save_json
from surfgrade.analysis.photos.mat import Marker, Mat, MatScale, standard_mat
from surfgrade.simulators.conditions import Conditions
from surfgrade.simulators.heaps import Heap
from surfgrade.simulators.scenery import PAPER


@pytest.fixture(scope="module")
def rendered(tmp_path_factory):
    return photograph(tmp_path_factory.mktemp("heap"))


@pytest.fixture
def photos(rendered, tmp_path):
    return shutil.copytree(rendered, tmp_path / "my photos")


def test_the_mesh_and_the_height_map_are_in_the_frame_of_the_mat(photos, tmp_path):
    (facts,) = json_lines("reconstruct", photos, "--out", tmp_path / "heap.x3p")
    assert (len(facts["views"]), facts["dropped"], facts["simulated"]) == (20, {}, True)
    assert facts["cameras"]["lens"][0] == pytest.approx(OPTICS.lens[0, 0], rel=0.005)  # not EXIF's
    pixel_mm = OPTICS.focus_mm / OPTICS.lens[0, 0]
    assert np.nanmedian(errors_mm(surfgrade.read(tmp_path / "heap.x3p"), HEAP)) < pixel_mm / 3
    assert "from 20 photos" in run("reconstruct", photos, "--out", tmp_path / "heap.PLY").stdout
    mesh = surfgrade.read(tmp_path / "heap.PLY")
    assert (mesh.unit_mm, mesh.simulated) == (1, True)
    (x, y, z), on = mesh.vertices.T, np.abs(mesh.vertices[:, 1] - mesh.vertices[9000, 1]) < 1e-3
    assert np.median(np.abs(z[on] - HEAP.heights_mm(y[on][:1], x[on])[0])) < pixel_mm / 2


def test_colour_is_the_powder_s_against_the_paper_and_specks_are_counted(photos):
    features = json_lines("measure", photos)[0]["features"]
    linear = np.array([[HEAP.reflectance]], "f4") / np.float32(PAPER)
    lab = cv2.cvtColor(linear, cv2.COLOR_LRGB2Lab)[0, 0]
    assert [features[f"heap.colour_{n}"] for n in "lab"] == pytest.approx(lab, abs=2.5)
    assert features["heap.speck_count"] == pytest.approx(6, abs=1)


def test_another_mat_formats_and_names_change_nothing(tmp_path):
    spots = [(x, y) for x in range(6) for y in range(6) if {x, y} & {0, 5}]
    square = np.array([[-8, 8], [8, 8], [8, -8], [-8, -8]])
    corners = [square + 29 * np.array(spot) - 72.5 for spot in spots]

    def board(origin):
        return Mat("DICT_4X4_50", [Marker(n, (c + origin).tolist()) for n, c in enumerate(corners)])

    photos = photograph(tmp_path / "photos", mat=board(0))
    for n, path in enumerate(sorted(photos.iterdir(), key=lambda path: path.stem[::-1])):
        cv2.imwrite(photos / f"é {n}.{('png', 'TIFF')[n % 2]}", cv2.imread(path))
        path.unlink()
    save_json(tmp_path / "board.json", board([500, -200]))
    with pytest.raises(surfgrade.InputError, match="no markers found"):
        surfgrade.reconstruct(photos)
    made = surfgrade.reconstruct(photos, mat=tmp_path / "board.json")
    assert np.nanmedian(errors_mm(made.surface, HEAP, (-200, 500))) < 0.08


def covered(path, where=np.s_[:]):
    picture = cv2.imread(path)
    picture[where] = np.random.default_rng(0).normal(150, 3, picture[where].shape)
    cv2.imwrite(path, picture)


def test_a_few_bad_photos_are_dropped_each_with_its_fault(photos):
    photograph(photos, angles=[18], shake_px=9)
    photograph(photos, angles=[90], exposure=3)
    (photos / "162.jpg").write_bytes((photos / "162.jpg").read_bytes()[:50_000])
    covered(photos / "234.jpg", np.s_[250:420, 300:520])
    shutil.copyfile(photos / "306.jpg", photos / "again.jpg")
    made = surfgrade.reconstruct(photos)
    assert {name: fault.partition(":")[0] for name, fault in made.dropped.items()} == {
        "18.jpg": "blurred",
        "90.jpg": "overexposed",
        "162.jpg": "unreadable",
        "234.jpg": "obstructed",
        "again.jpg": "table did not turn",
    }
    assert np.nanmedian(errors_mm(made.surface, HEAP)) < 0.08


def test_masks_and_a_zoomed_photo_are_named_and_the_rest_is_used(photos):
    zoomed(photos, 1.05, [36])
    mask = 255 * (cv2.imread(photos / "0.jpg", cv2.IMREAD_GRAYSCALE) > 60).astype(np.uint8)
    masks = [name for angle in ANGLES for name in (f"{angle}_mask.png", f"m{angle}.png")]
    for name in masks:
        cv2.imwrite(photos / name, mask)
    (result,) = json_lines("measure", photos)
    faults = {name: reason.partition(":")[0] for name, reason in result["dropped_photos"].items()}
    assert faults == dict.fromkeys(masks, "not a photo") | {"36.jpg": "zoom changed"}
    assert result["features"]["heap.volume_ml"] == pytest.approx(true_volume_ml(), rel=0.01)


def as_from_a_camera(photos):
    """Saved again, the photos no longer say that they are simulated."""
    for path in photos.iterdir():
        cv2.imwrite(path, cv2.imread(path), [cv2.IMWRITE_JPEG_QUALITY, 98])
    return photos


@pytest.fixture(scope="module")
def on_a_small_print(tmp_path_factory):
    """The printer has shrunk x to 96% and y to 99%."""
    markers = [
        Marker(marker.id, [(0.96 * x, 0.99 * y) for x, y in marker.corners_mm])
        for marker in standard_mat().markers
    ]
    mat = Mat("DICT_APRILTAG_36h11", markers)
    return as_from_a_camera(photograph(tmp_path_factory.mktemp("small"), mat=mat))


def true_volume_ml():
    axis_mm = np.arange(-66, 66, 0.3)
    return HEAP.heights_mm(axis_mm, axis_mm).sum() * 0.3**2 / 1e3


def test_the_measured_bars_give_the_true_heap(on_a_small_print):
    made = surfgrade.reconstruct(on_a_small_print, bars_mm=(96, 99))
    assert np.nanmedian(errors_mm(made.surface, HEAP)) < 0.08
    measured = surfgrade.measure(made)
    assert measured.mat_scale == MatScale("measured", 0.96, 0.99)
    assert measured.features["heap.volume_ml"] == pytest.approx(true_volume_ml(), rel=0.01)


@pytest.mark.parametrize("bars_mm", [None, (99, 96), (96, 97)])
def test_unequal_scales_that_were_not_entered_are_refused(on_a_small_print, bars_mm):
    with pytest.raises(surfgrade.InputError, match="x and y bars"):
        surfgrade.reconstruct(on_a_small_print, bars_mm=bars_mm)


def test_an_unmeasured_print_gives_no_volume(photos):
    save_json(as_from_a_camera(photos) / "mat.json", standard_mat())  # as release 0.2.0 archived
    measured = surfgrade.measure(photos)
    assert measured.mat_scale.source == "unmeasured"
    assert measured.features["heap.volume_ml"] is None
    assert measured.features["heap.density_g_ml"] is None
    assert measured.reason is None
    assert surfgrade.reconstruct(photos).mesh.nominal_scale
    volume_ml = true_volume_ml()
    assert measured.nominal == pytest.approx(
        {"heap.volume_ml": volume_ml, "heap.density_g_ml": 80 / volume_ml}, rel=0.01
    )


def mirrored(photos):
    markers = [Marker(m.id, [(x, -y) for x, y in m.corners_mm]) for m in standard_mat().markers]
    save_json(photos / "mat.json", Mat("DICT_APRILTAG_36h11", markers))


def stretched(photos):
    markers = [
        Marker(m.id, [(x, 1.06 * y) for x, y in m.corners_mm]) for m in standard_mat().markers
    ]
    save_json(photos / "mat.json", Mat("DICT_APRILTAG_36h11", markers))


def spilt(photos):
    markers = [
        Marker(m.id, [(0.8 * x + 28, 0.8 * y) for x, y in m.corners_mm])
        for m in standard_mat().markers
    ]
    save_json(photos / "mat.json", mat := Mat("DICT_APRILTAG_36h11", markers))
    photograph(photos, mat=mat, focal_mm=55, width_px=1100)


def zoomed(photos, factor, angles=ANGLES[10:]):
    for angle in angles:
        picture = cv2.imread(photos / f"{angle}.jpg")
        size = picture.shape[1::-1]
        matrix = cv2.getRotationMatrix2D(np.subtract(size, 1) / 2, 0, factor)
        cv2.imwrite(photos / f"{angle}.jpg", cv2.warpAffine(picture, matrix, size))


def stalled(photos):
    for angle in ANGLES[9:]:
        shutil.copyfile(photos / "144.jpg", photos / f"{angle}.jpg")


SPOILERS = [
    ("overexposed", lambda photos: photograph(photos, angles=ANGLES[::2], exposure=2.5)),
    ("underexposed", lambda photos: photograph(photos, angles=ANGLES[::2], exposure=0.01)),
    ("blurred", lambda photos: photograph(photos, focus_mm=260)),
    ("markers_covered", lambda photos: [covered(photos / f"{a}.jpg") for a in ANGLES[::2]]),
    ("markers_covered", spilt),
    ("table_did_not_turn", stalled),
    ("too_few_views", lambda photos: [(photos / f"{a}.jpg").unlink() for a in ANGLES[::2]]),
    ("too_few_views", lambda photos: [(photos / f"{a}.jpg").unlink() for a in ANGLES[14:]]),
    ("wrong_mat", mirrored),
    ("wrong_mat", stretched),
    ("zoom_changed", lambda photos: zoomed(photos, 1.1)),
    ("zoom_changed", lambda photos: zoomed(photos, 0.97)),
    ("zoom_changed", lambda photos: zoomed(photos, 1.05, ANGLES[::2])),
    ("zoom_changed", lambda photos: zoomed(photos, 1.005)),
    ("no_heap", lambda photos: photograph(photos, structs.replace(HEAP, volume_ml=0))),
    ("heap_slumped", lambda p: photograph(p, structs.replace(HEAP, slide_deg=180), ANGLES[10:])),
    ("heap_slumped", lambda p: photograph(p, structs.replace(HEAP, slide_deg=20), ANGLES[7:])),
    ("heap_slumped", lambda p: photograph(p, structs.replace(HEAP, seed=1), ANGLES[10:])),
]


@pytest.mark.parametrize(("code", "spoil"), SPOILERS)
def test_a_bad_set_is_refused_with_its_cause(photos, tmp_path, code, spoil):
    spoil(photos)
    with pytest.raises(surfgrade.InputError) as refusal:
        surfgrade.reconstruct(photos, tmp_path / "heap.ply")
    assert (refusal.value.code, refusal.value.file) == (code, str(photos)), refusal.value
    assert not (tmp_path / "heap.ply").exists()


def photograph_quickly(folder, heap=HEAP, angles=range(0, 360, 30), **options):
    return photograph(folder, heap, angles, width_px=720, **options)


def test_on_powder_without_grain_a_slide_is_noticed_and_nothing_else(tmp_path):
    heap = Heap(0, 11)
    plant = Conditions.plant(2)
    assert not surfgrade.reconstruct(photograph_quickly(tmp_path, heap, conditions=plant)).dropped
    slid = structs.replace(heap, slide_deg=200)
    photograph_quickly(tmp_path, slid, range(90, 360, 30), conditions=plant)
    with pytest.raises(surfgrade.InputError, match="heap slumped"):
        surfgrade.reconstruct(tmp_path)


def test_dust_and_stray_lumps_are_no_heap(tmp_path):
    photograph_quickly(tmp_path, Heap(3, 5, volume_ml=0), conditions=Conditions.plant(2))
    with pytest.raises(surfgrade.InputError) as refusal:
        surfgrade.reconstruct(tmp_path)
    assert refusal.value.code == "no_heap"


def test_realitycapture_is_the_other_engine(photos, tmp_path):
    (config := tmp_path / "station.toml").write_text(
        f"realitycapture.command = {[sys.executable, '-m', 'surfgrade.simulators.realitycapture']}"
    )
    options = "--engine", "realitycapture", "--config", config
    run("reconstruct", photos, "--out", tmp_path / "heap.x3p", *options)
    assert np.nanmedian(errors_mm(surfgrade.read(tmp_path / "heap.x3p"), HEAP)) < 0.02


def test_the_manual_s_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    photograph_quickly(tmp_path / "heap-17")
    lines = re.search(
        r"```sh\n(.*?)```", (ROOT / "docs/explanation/reconstruction.md").read_text(), re.S
    )[1]
    *_, measured = (run(*line.split("#")[0].split()[1:]) for line in lines.splitlines())
    assert re.search(r"volume_ml +1[56]\d\.", measured.stdout)
