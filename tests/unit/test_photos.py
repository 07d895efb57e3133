import io
import shutil

import cv2
import numpy as np
import pytest
import rawpy
from hypothesis import given
from hypothesis import strategies as st

from harness import PUBLIC, needs_public_data
from surfgrade import InputError
from surfgrade.analysis.batch import files_in
from surfgrade.analysis.heap.warm_up import warm_up
from surfgrade.analysis.photos.photo_sets import other_pictures_in, photos_in
from surfgrade.analysis.photos.reconstruction import kernels, mosaics, optimising
from surfgrade.analysis.photos.reconstruction.photos import processed_by_libraw, read_photo
from surfgrade.analysis.photos.reconstruction.shading import (
    height_step,
    outlines,
    patches,
    sampling,
)
from surfgrade.simulators.raw_files import raw_from

RAMP = np.broadcast_to(np.arange(256, dtype="u1"), (96, 256))
NOISE = np.random.default_rng(0).integers(0, 256, (64, 80, 3), "u1")


@pytest.mark.parametrize("ending", [".png", ".TIF"])
@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257)])
def test_any_depth_and_layout_gives_the_same_grey(tmp_path, ending, channels, scale):
    cv2.imwrite(path := tmp_path / f"a{ending}", np.dstack([RAMP * scale] * channels))
    if (ending, channels) != (".TIF", 4):  # whose writer leaves the meaning of the fourth open
        np.testing.assert_array_equal(read_photo(path).grey, RAMP)
    assert read_photo(path).colour.shape == (24, 64, 3)


@given(st.sampled_from([".jpg", ".png", ".tif"]), st.floats(0, 0.95))
def test_a_photo_cut_anywhere_is_refused(tmp_path, ending, share):
    data = cv2.imencode(ending, NOISE)[1].tobytes()
    (path := tmp_path / f"cut{ending}").write_bytes(data[: int(share * len(data))])
    with pytest.raises(InputError, match=rf"cut\{ending}: truncated or damaged"):
        read_photo(path)


def test_36_megapixels_are_halved(tmp_path):
    cv2.imwrite(path := tmp_path / "a.jpg", np.zeros((4912, 7360), "u1"))
    assert read_photo(path).grey.shape == (2456, 3680)


@needs_public_data
@pytest.mark.parametrize("ending", [".NEF", ".tif"])
@pytest.mark.parametrize(
    ("name", "shape"), [("RAW_NIKON_D1.NEF", (1324, 2012)), ("Nikon_uncompressed.nef", (593, 869))]
)
def test_a_nef_is_decoded_in_full_whatever_it_is_called(tmp_path, name, shape, ending):
    path = shutil.copyfile(PUBLIC / "photos" / "raw" / name, tmp_path / f"a{ending}")
    assert read_photo(path).grey.shape == shape
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match="truncated"):
        read_photo(path)


def assert_halved_as_libraw_does(data):
    with rawpy.imread(io.BytesIO(data)) as raw:
        ours = mosaics.halved(raw)
        np.testing.assert_allclose(ours, processed_by_libraw(raw, is_halved=True), atol=1)


def test_a_dng_is_halved_as_libraw_does_it():
    assert_halved_as_libraw_does(raw_from(cv2.imencode(".jpg", NOISE)[1].tobytes()))


@needs_public_data
def test_a_real_nef_is_halved_as_libraw_does_it_unless_it_has_no_mosaic():
    assert_halved_as_libraw_does((PUBLIC / "photos/raw/RAW_NIKON_D1.NEF").read_bytes())
    with rawpy.imread(str(PUBLIC / "photos/raw/Nikon_uncompressed.nef")) as scan:
        assert mosaics.halved(scan) is None


def test_a_folder_of_photos_is_one_input_and_scans_with_screenshots_are_not(tmp_path):
    heap = [f"heap/{n}.{ending}" for n in range(12) for ending in ("NEF", "JPG")]
    heap += ["heap/angles.csv", "heap/mat.json", "heap/mesh/heap.x3p", "heap/._0.JPG"]
    scans = [f"scans/{n}.{ending}" for n in range(4) for ending in ("datx", "png")]
    for name in heap + scans:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert files_in(tmp_path) == [tmp_path / name for name in ["heap", *scans]]
    assert {path.name for path in photos_in(tmp_path / "heap")} == {f"{n}.JPG" for n in range(12)}


def test_the_warm_up_loads_every_kernel_of_the_fit():
    warm_up()
    used = [kernels.sweep, kernels.weigh, kernels.look_up, optimising.fit_parabolas]
    used += [sampling.sample, height_step._apply, patches.fill_lamp_columns, outlines._find_grazed]
    assert all(kernel.signatures for kernel in used)


@pytest.mark.parametrize("stem", ["v", "face mask powder "])
@pytest.mark.parametrize(
    "pattern",
    ["{}_mask.png", "{}.jpg.mask.png", "{}.jpg.png", "MASK-{}.tif", "{}_thumb.jpg", "{}.depth.png"],
)
def test_masks_and_thumbnails_are_left_out_by_name(tmp_path, stem, pattern):
    photos = [f"{stem}{n:02}.jpg" for n in range(12)]
    others = [pattern.format(f"{stem}{n:02}") for n in range(12)]
    for name in photos + others:
        (tmp_path / name).touch()
    assert [path.name for path in photos_in(tmp_path)] == photos
    assert list(other_pictures_in(tmp_path)) == others
