"""Inputs of the kinds that tests/fuzz.py found."""

import pytest

import surfgrade as api
from harness import surfgrade
from specimens import CUBE_FACES, CUBE_VERTICES, ply, rough


def test_zeros_in_an_hdf5_string_heap_do_not_hang_the_reader(tmp_path):
    api.write(path := tmp_path / "a.datx", api.HeightMap(rough(0), (1, 1)))
    data = bytearray(path.read_bytes())
    start = data.index(b"GCOL") + 40
    data[start : start + 200] = bytes(200)
    path.write_bytes(data)
    assert "truncated or damaged" in surfgrade("info", path, status=1).stderr


def test_a_ply_with_two_face_elements_is_refused(tmp_path):
    data = ply(CUBE_VERTICES, CUBE_FACES, "binary_big_endian")
    twice = b"element face 1\nproperty list uchar int other\nelement vertex"
    (path := tmp_path / "a.ply").write_bytes(data.replace(b"element vertex", twice))
    with pytest.raises(api.InputError, match="declares an element twice"):
        api.read(path)


def test_a_signalling_nan_in_a_vertex_is_refused_without_a_warning(tmp_path):
    data = ply(CUBE_VERTICES, CUBE_FACES, "binary_big_endian")
    (path := tmp_path / "a.ply").write_bytes(data.replace(b"\x3f\xf0\0", b"\xff\xf6\0", 1))
    with pytest.raises(api.InputError, match="not finite"):
        api.read(path)
