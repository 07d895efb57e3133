"""A set of 33 small photos, whose surface is fitted before the last two have arrived."""

import shutil
import threading
from importlib import import_module

import cv2
import numpy as np
import pytest
from msgspec import structs

from photography import HEAP, errors_mm, photograph
from surfgrade import InputError
from surfgrade.analysis.photos.mat import standard_mat
from surfgrade.analysis.photos.reconstruction import reconstruct_photos

early_fit = import_module("surfgrade.analysis.photos.reconstruction.early_fit")
engine = import_module("surfgrade.analysis.photos.reconstruction.engine")

ANGLES = range(100, 460, 11)  # With three digits each, the names sort as the angles do.


@pytest.fixture(scope="module")
def rendered(tmp_path_factory):
    return photograph(tmp_path_factory.mktemp("heap"), angles=ANGLES, width_px=720)


@pytest.fixture
def photos(rendered, tmp_path):
    return shutil.copytree(rendered, tmp_path / "photos")


def reconstruct(folder):
    return reconstruct_photos(sorted(folder.iterdir()), standard_mat(), threads=2)


@pytest.fixture(scope="module")
def from_the_folder(rendered):
    return reconstruct(rendered)


def assert_same(made, expected):
    np.testing.assert_array_equal(made.surface.heights_um, expected.surface.heights_um)
    assert (made.views, made.appearance) == (expected.views, expected.appearance)


def test_the_late_photos_get_poses_that_fit_the_others(from_the_folder):
    assert len(from_the_folder.views) == 33
    assert np.ptp(from_the_folder.cameras.positions_mm[:, 2]) < 0.5
    assert np.nanmedian(errors_mm(from_the_folder.surface, HEAP)) < 0.1


@pytest.mark.parametrize("is_reversed", [False, True])
def test_the_fit_is_done_before_the_last_photos_whichever_way_the_table_turns(
    rendered, from_the_folder, monkeypatch, is_reversed
):
    fits = threading.Semaphore(0)
    fit_finely = early_fit.fit_finely

    def noting_the_fit(*arguments):
        fitted = fit_finely(*arguments)
        fits.release()
        return fitted

    class Rig:
        def __length_hint__(self):
            return 33

        def __iter__(self):
            paths = sorted(rendered.iterdir(), reverse=is_reversed)
            yield from paths[:-2]
            assert fits.acquire(timeout=120)
            yield from paths[-2:]

    monkeypatch.setattr(early_fit, "fit_finely", noting_the_fit)
    monkeypatch.delattr(engine, "fit_finely")
    assert_same(reconstruct_photos(Rig(), standard_mat(), threads=2), from_the_folder)
    assert not fits.acquire(blocking=False)


def test_photos_in_any_order_give_the_same_surface(rendered, from_the_folder):
    shuffled = np.random.default_rng(0).permutation(sorted(rendered.iterdir())).tolist()
    assert_same(reconstruct_photos(shuffled, standard_mat(), threads=2), from_the_folder)


@pytest.mark.parametrize("after", [31, 27])
def test_a_slump_is_noticed_before_or_after_the_early_fit(photos, after):
    photograph(photos, structs.replace(HEAP, seed=1), ANGLES[after:], width_px=720)
    with pytest.raises(InputError) as refusal:
        reconstruct(photos)
    assert refusal.value.code == "heap_slumped"


def test_bad_photos_at_the_ends_are_left_out(photos):
    (photos / "100.jpg").write_bytes(b"")
    picture = cv2.imread(photos / "441.jpg")
    picture[200:340, 240:420] = np.random.default_rng(0).normal(150, 3, (140, 180, 3))
    cv2.imwrite(photos / "441.jpg", picture)
    faults = {name: why.partition(":")[0] for name, why in reconstruct(photos).dropped.items()}
    assert faults == {"100.jpg": "unreadable", "441.jpg": "obstructed"}
