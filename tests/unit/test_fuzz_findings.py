"""Inputs of the kinds that tests/fuzz.py found."""

import zipfile

import pytest

import surfgrade as api
from inline import surfgrade
from specimens import CUBE_FACES, CUBE_VERTICES, ply, rough
from surfgrade.analysis.formats import hdf5_process


@pytest.mark.parametrize("effect", ["hang", "crash", "gigabytes"])
def test_a_datx_that_brings_hdf5_down_is_refused_and_the_next_is_read(
    tmp_path, effect, monkeypatch
):
    api.write(good := tmp_path / "good.datx", api.HeightMap(rough(0), (1, 1)))
    data = bytearray(good.read_bytes())
    heap = data.index(b"GCOL")
    if effect == "hang":  # zeros in the heap of strings
        monkeypatch.setattr(hdf5_process, "_DESCRIBING_S", 2)
        data[heap + 40 : heap + 240] = bytes(200)
    elif effect == "crash":  # an unknown kind of string in the table of links
        data[data.index(b"Link\0") - 19] = 8
    else:  # a string's length
        data[data.index(heap.to_bytes(8, "little") + b"\1\0\0\0") - 1] = 0xE0
    (bad := tmp_path / "bad.datx").write_bytes(data)
    done = surfgrade("info", bad, good, status=1)
    assert "bad.datx: truncated or damaged" in done.stderr
    assert "good.datx: height map" in done.stdout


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


@pytest.mark.parametrize(
    ("name", "mib", "use"),
    [
        ("map.txt", 2048, api.read),
        ("study.csv", 512, api.chart),
        ("spec.toml", 4, lambda path: api.grade(api.HeightMap(rough(0), 1), spec=path)),
    ],
)
def test_a_text_file_past_its_limit_is_refused_unread(tmp_path, name, mib, use):
    path = tmp_path / name
    with path.open("wb") as file:
        file.write(b"1,2,3\n" * 1000)
        file.truncate((mib + 1) << 20)  # takes no room on the disk
    with pytest.raises(api.InputError, match=f"{name}: .* limit .* is {mib} MiB"):
        use(path)


def test_a_workbook_that_unpacks_past_the_limit_is_refused_unread(tmp_path):
    path = tmp_path / "study.xlsx"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("xl/worksheets/sheet1.xml", "")
        archive.infolist()[0].file_size = 300 << 20
    with pytest.raises(api.InputError, match="unpacks to 300 MiB"):
        api.chart(path)
