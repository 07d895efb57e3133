import struct

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import surfgrade
from specimens import UM_PER_COUNT, rough, zygo_dat
from surfgrade.analysis.errors import UnfinishedFile
from surfgrade.analysis.formats import zygo_datx


@pytest.fixture(params=["dat", "datx"])
def whole(request, tmp_path):
    path = tmp_path / f"field.{request.param}"
    if request.param == "dat":
        path.write_bytes(zygo_dat(rough(0)))
    else:
        zygo_datx.write(path, surfgrade.HeightMap(rough(0), (5.0, 5.0)))
    return path


def test_dat_heights_follow_the_scaling_rule_whatever_the_file_is_called(tmp_path):
    heights = rough(1, (3, 5))
    heights[1, 2] = np.nan
    (path := tmp_path / "scan.OBJ").write_bytes(zygo_dat(heights, pitch_um=2.5))
    surface = surfgrade.read(path)
    np.testing.assert_allclose(surface.heights_um, heights, atol=UM_PER_COUNT)
    assert surface.pitch_um == pytest.approx((2.5, 2.5))


def test_a_given_pitch_fills_a_gap_and_never_overrides(tmp_path, whole):
    (bare := tmp_path / "bare.dat").write_bytes(zygo_dat(rough(0), pitch_um=0))
    assert surfgrade.info(bare)["pitch_um"] is None
    with pytest.raises(surfgrade.InputError, match=r"bare\.dat: stores no pixel pitch"):
        surfgrade.measure(bare)
    assert surfgrade.read(bare, pitch_um=2).pitch_um == (2, 2)
    assert surfgrade.read(whole, pitch_um=2).pitch_um == pytest.approx((5, 5))


@given(share=st.floats(0, 0.999))
def test_a_file_cut_anywhere_is_unfinished(whole, share):
    data = whole.read_bytes()
    (cut := whole.with_stem("cut")).write_bytes(data[: int(share * len(data))])
    with pytest.raises(UnfinishedFile, match=r"cut\.dat.*(empty|truncated)"):
        surfgrade.read(cut)


def test_a_copy_that_reserved_its_length_is_unfinished(whole):
    data = whole.read_bytes()
    whole.write_bytes(data[: len(data) * 2 // 3].ljust(len(data), b"\0"))
    with pytest.raises(UnfinishedFile):
        surfgrade.read(whole)


@given(st.lists(st.tuples(st.integers(4, 250), st.integers(0, 255)), min_size=1, max_size=6))
def test_a_damaged_dat_header_is_measured_or_refused(tmp_path, changes):
    data = bytearray(zygo_dat(rough(0, (8, 8))))
    for place, byte in changes:
        data[place] = byte
    (path := tmp_path / "damaged.dat").write_bytes(data)
    try:
        assert surfgrade.measure(path, "raw").features["P.Sq"] > 0
    except surfgrade.InputError as error:
        assert error.file == str(path)


def test_a_claim_above_the_limit_is_refused_from_the_header(tmp_path):
    data = bytearray(zygo_dat(rough(0)))
    struct.pack_into(">HH", data, 68, 30000, 30000)
    (path := tmp_path / "huge.dat").write_bytes(data)
    with pytest.raises(surfgrade.InputError, match="above the limit"):
        surfgrade.read(path)
    with h5py.File(path, "w") as file:
        file.create_dataset("Data/Surface/a", (30000, 30000), "f8", chunks=True)
    with pytest.raises(surfgrade.InputError, match="above the limit"):
        surfgrade.read(path)


def test_datx_keeps_unequal_pitch_gaps_stage_and_origin(tmp_path):
    heights = rough(2)
    heights[3, 4] = np.nan
    zygo_datx.write(tmp_path / "a", surfgrade.HeightMap(heights, (2.0, 3.0), True, (40.0, -7.0)))
    surface = surfgrade.read(tmp_path / "a")
    np.testing.assert_allclose(surface.heights_um, heights)
    assert (*surface.pitch_um, *surface.stage_um) == pytest.approx((2, 3, 40, -7))
    assert surface.simulated


def test_an_unknown_height_unit_is_never_guessed(tmp_path):
    zygo_datx.write(path := tmp_path / "a.datx", surfgrade.HeightMap(rough(0), (1.0, 1.0)))
    with h5py.File(path, "r+") as file:
        file["Data/Surface/{3}"].attrs["Unit"] = ["Waves"]
    with pytest.raises(surfgrade.InputError, match="unknown unit, 'Waves'"):
        surfgrade.read(path)


def test_chunks_that_were_never_written_do_not_read_as_zeros(tmp_path):
    with h5py.File(path := tmp_path / "a.datx", "w") as file:
        file.create_dataset("Data/Surface/a", (64, 64), "f8", chunks=(16, 64))[16:] = 1
    with pytest.raises(UnfinishedFile, match="never written"):
        surfgrade.read(path)


def test_other_hdf5_is_refused(tmp_path):
    with h5py.File(path := tmp_path / "weights.datx", "w") as file:
        file["layer"] = np.ones((4, 4))
    with pytest.raises(surfgrade.InputError, match=r"not a Zygo \.datx"):
        surfgrade.read(path)
