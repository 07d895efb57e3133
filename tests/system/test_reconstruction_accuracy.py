"""On a heap rendered as in a plant, and on real photos."""

import runpy

import numpy as np
import pytest

import surfgrade
from harness import PUBLIC, ROOT, needs_public_data
from inline import surfgrade as run
from photography import errors_mm, photograph
from surfgrade.analysis.photos.mat import standard_mat
from surfgrade.analysis.photos.reconstruction import reconstruct_photos
from surfgrade.simulators.conditions import Conditions
from surfgrade.simulators.heaps import Heap


@pytest.mark.timeout(600)
def test_16_photos_from_a_plant_give_the_heap_within_its_tolerances(tmp_path):
    """Translucent powder without colour grain, which matching alone cannot measure."""
    heap = Heap.of_class("2", 502)
    plant = Conditions.plant()
    photos = photograph(tmp_path, heap, range(0, 350, 22), conditions=plant, width_px=1900)
    made = surfgrade.reconstruct(photos)
    errors = errors_mm(made.surface, heap, conditions=plant)
    assert not made.dropped
    assert np.isfinite(errors).mean() >= 0.98
    assert np.nanmedian(errors) <= 0.03
    assert np.nanpercentile(errors, 95) <= 0.25
    found, true = surfgrade.measure(made).features, surfgrade.measure(heap.scanned(0.08)).features
    for name, share in (("WC.Sq", 0.05), ("WD.Sq", 0.05), ("heap.volume_ml", 0.005)):
        assert found[name] == pytest.approx(true[name], rel=share)
    assert found["heap.repose_deg"] == pytest.approx(true["heap.repose_deg"], abs=0.3)

    matched = reconstruct_photos(sorted(photos.iterdir()), standard_mat(), threads=2, version=1)
    matching_errors = errors_mm(matched.surface, heap, conditions=plant)
    assert np.nanmedian(errors) < np.nanmedian(matching_errors) / 2


@needs_public_data
@pytest.mark.parametrize("name", ["squirrel", "oxford-dino", "middlebury-dino-ring"])
def test_real_photos_without_markers_are_refused_by_name(tmp_path, name):
    done = run("reconstruct", PUBLIC / "photos" / name, "--out", tmp_path / "a.ply", status=1)
    assert name in done.stderr
    assert "no markers found" in done.stderr


@needs_public_data
def test_a_stone_photographed_by_hand_lies_where_its_authors_say():
    folder = PUBLIC / "photos" / "stone-aruco"
    x, y, z = surfgrade.reconstruct(folder).mesh.vertices.T
    is_stone = z > 2
    box = [x[is_stone].min(), x[is_stone].max(), -y[is_stone].max(), -y[is_stone].min()]
    assert box == pytest.approx([62.6, 119.0, 111.8, 159.8], abs=5)
    assert 33 < z.max() < 38.8
    is_sheet = (x < 60.6) | (x > 121) | (-y < 109.8) | (-y > 161.8)
    assert np.all(np.abs(z[is_sheet]) < 1.5)
    scores = runpy.run_path(ROOT / "benchmarks" / "left_out.py")["predict"](folder, "10.jpg")
    assert scores[0] > max(0.8, scores[-2], scores[2])
