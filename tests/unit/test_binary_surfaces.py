"""Instrument formats, built byte by byte from their descriptions around a known surface."""

import shutil
import struct
import zipfile
import zlib

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import surfgrade
from inline import json_lines
from specimens import CUBE_VERTICES, WAVE_SQ_UM, WAVE_UM, zygo_asc
from surfgrade.analysis.errors import UnfinishedFile
from surfgrade.analysis.formats import format_of

ROWS, COLUMNS = WAVE_UM.shape


def sur(name=b"Z", z_unit=b"nm", compressed=False):
    header = bytearray((b"DSCOMPRESSED" if compressed else b"DIGITAL SURF").ljust(512, b"\0"))
    struct.pack_into("<HHH", header, 14, 1, 1, 2)
    struct.pack_into("<H8xIII3f", header, 98, 32, COLUMNS, ROWS, WAVE_UM.size, 0.002, 2, 0.001)
    struct.pack_into("16s16s16s16s", header, 164, name, b"mm", b"\xb5m", z_unit)
    struct.pack_into("<H", header, 334, 5)
    data = np.round(WAVE_UM * 1e6).astype("<i4").tobytes()
    if compressed:
        blocks = [(part, zlib.compress(part)) for part in (data[:100], data[100:])]
        sizes = [len(each) for block in blocks for each in block]
        data = struct.pack("<5I", 2, *sizes) + b"".join(packed for _, packed in blocks)
    return bytes(header) + b"notes" + data


def gwy(*channels):
    def serialised(name, body):
        return name + b"\0" + struct.pack("<I", len(body)) + body

    metres = serialised(b"GwySIUnit", b"unitstr\0sm\0")
    body = b"/0/meta\0o" + serialised(b"GwyContainer", b"Size \xb5\0s32 \xb5m\0")
    for number, (title, heights_um) in enumerate(channels):
        field = b"xres\0i%byres\0i%b" % (struct.pack("<i", COLUMNS), struct.pack("<i", ROWS))
        field += b"xreal\0d%byreal\0d%b" % (struct.pack("<d", 32e-6), struct.pack("<d", 24e-6))
        field += b"si_unit_xy\0o%bsi_unit_z\0o%b" % (metres, metres)
        field += b"data\0D" + struct.pack("<I", heights_um.size) + (heights_um / 1e6).tobytes()
        body += b"/%d/data/title\0s%b\0" % (number, title)
        body += b"/%d/data\0o" % number + serialised(b"GwyDataField", field)
    return b"GWYP" + serialised(b"GwyContainer", body)


def tmd(comment):
    header = struct.pack("<II4f", COLUMNS, ROWS, 0.032, 0.024, 0, 0)
    heights_mm = (WAVE_UM / 1e3).astype("<f4").tobytes()
    return b"Binary TrueMap Data File v2.0\r\n\0" + comment + header + heights_mm


def nms():
    header = bytearray(3468)
    struct.pack_into("<dd", header, 16, -1, 1)
    struct.pack_into("<IIdd", header, 1368, COLUMNS, ROWS, 2000, 2000)
    return bytes(header) + np.round((WAVE_UM + 1) * 32767).astype("<u2").tobytes()


def zygo_xyz():
    header = zygo_asc(WAVE_UM).split(b"\r\n")[1:14]
    header[2] = b"30 20 %d %d" % (COLUMNS, ROWS)
    header[6] = header[6].replace(b"5e-006", b"2e-006")
    rows = [b"%d %d %.6f" % (c + 30, r + 20, z) for (r, c), z in np.ndenumerate(WAVE_UM)]
    return b"\r\n".join([b"Zygo XYZ Data File - Format 1", *header, b"#", *rows, b"#"])


def bcr(pitch_nm=2000, z_unit="nm"):
    header = (
        f"fileformat = bcrf\nxpixels = {COLUMNS}\nypixels = {ROWS}\nintelmode = 1\nbit2nm = 1\n"
        f"xlength = {COLUMNS * pitch_nm}\nylength = {ROWS * pitch_nm}\n"
        f"xunit = nm\nyunit = nm\nzunit = {z_unit}\n"
    )
    return header.encode().ljust(2048) + (WAVE_UM * 1e3).astype("<f4").tobytes()


FILES = {
    "compressed.sur": sur(compressed=True),
    "layers.sur": sur(b"Intensity", b"%") + sur(b"Topography"),
    "channels.gwy": gwy((b"Amplitude", WAVE_UM / 50), (b"H\xf6he", WAVE_UM)),
    "no_comment.tmd": tmd(b"\0"),
    "long_comment.tmd": tmd(b"A comment of more than twenty-four bytes\r\n\0"),
    "padded_comment.tmd": tmd(b"Tile".ljust(24, b"\0")),
    "confocal.nms": nms(),
    "zygo.xyz": zygo_xyz(),
    "library.bcrf": bcr(),
}


def saved(tmp_path, name, data):
    path = tmp_path / name
    path.write_bytes(data)
    return path


@pytest.mark.parametrize("name", FILES)
def test_a_valid_file_gives_the_closed_form_sq_and_its_own_pitch(tmp_path, name):
    result = surfgrade.measure(saved(tmp_path, name, FILES[name]), "raw", unit="in", pitch_um=7)
    assert result.features["P.Sq"] == pytest.approx(WAVE_SQ_UM, rel=1e-4)
    assert result.sampling_um == pytest.approx((2, 2))


@given(st.sampled_from([name for name in FILES if name != "layers.sur"]), st.floats(0.05, 0.99))
def test_a_format_that_states_its_length_is_unfinished_wherever_it_is_cut(tmp_path, name, share):
    data = FILES[name]
    assert format_of(saved(tmp_path, name, data)).states_length
    with pytest.raises(UnfinishedFile):
        surfgrade.read(saved(tmp_path, name, data[: int(share * len(data))]))


@given(st.sampled_from(list(FILES)[:-1]), st.floats(0, 0.3), st.binary(min_size=1, max_size=4))
def test_damage_ends_in_a_surface_or_a_refusal(tmp_path, name, share, noise):
    data = bytearray(FILES[name])
    start = int(share * len(data))
    data[start : start + len(noise)] = noise
    try:
        surface = surfgrade.read(saved(tmp_path, name, data))
    except surfgrade.InputError as error:
        assert name in str(error)
    else:
        assert surface.heights_um.ndim == 2


@pytest.mark.parametrize(("name", "channel"), [("channels.gwy", "Höhe"), ("confocal.nms", None)])
def test_info_and_measure_name_the_channel(tmp_path, name, channel):
    path = saved(tmp_path, name, FILES[name])
    assert json_lines("info", path)[0]["channel"] == channel
    assert json_lines("measure", "--recipe", "raw", path)[0]["channel"] == channel


@pytest.mark.parametrize("name", ["a.csv", "a.obj"])
def test_text_and_obj_do_not_state_their_length(tmp_path, name):
    assert not format_of(saved(tmp_path, name, b"1,2,3\n4,5,6\n")).states_length


def test_zygo_xyz_marks_missing_points_with_words(tmp_path):
    data = zygo_xyz().replace(b"\n31 20 %.6f" % WAVE_UM[0, 1], b"\n31 20 No Data")
    heights_um = surfgrade.read(saved(tmp_path, "a.xyz", data)).heights_um
    assert np.argwhere(np.isnan(heights_um)).tolist() == [[0, 1]]


@pytest.mark.parametrize(
    ("data", "cause"),
    [(bcr(pitch_nm=2e9), "a pitch of 2e\\+06 µm"), (bcr(z_unit="um"), "a height range")],
    ids=["pitch", "heights"],
)
def test_an_implausible_result_of_a_library_is_refused(tmp_path, data, cause):
    with pytest.raises(surfgrade.InputError, match=f"{cause}.*not plausible"):
        surfgrade.read(saved(tmp_path, "a.bcrf", data))


def test_an_x3p_with_a_signalling_nan_and_latin_1_text_is_read_without_a_warning(tmp_path):
    surfgrade.write(tmp_path / "a.x3p", surfgrade.HeightMap(WAVE_UM.astype("f4"), (2, 2)))
    with (
        zipfile.ZipFile(tmp_path / "a.x3p") as old,
        zipfile.ZipFile(tmp_path / "b.x3p", "w") as new,
    ):
        new.writestr("main.xml", old.read("main.xml").replace(b"not available", b"\xb5scan"))
        new.writestr("md5checksum.hex", old.read("md5checksum.hex"))
        new.writestr("bindata/data.bin", b"\1\0\x80\x7f" + old.read("bindata/data.bin")[4:])
    assert surfgrade.read(tmp_path / "b.x3p").valid_fraction == pytest.approx(1 - 1 / WAVE_UM.size)


@pytest.mark.parametrize("ending", ["x3p", "sdf", "datx", "ply"])
@pytest.mark.parametrize("simulated", [False, True])
def test_a_nominal_scale_is_written_and_read_back(tmp_path, ending, simulated):
    marks = {"simulated": simulated, "nominal_scale": True}
    surface = surfgrade.HeightMap(WAVE_UM, (2, 2), **marks)
    if ending == "ply":
        surface = surfgrade.Mesh(np.array(CUBE_VERTICES, float), np.array([[0, 1, 2]]), **marks)
    surfgrade.write(tmp_path / f"a.{ending}", surface)
    found = surfgrade.read(tmp_path / f"a.{ending}")
    assert (found.simulated, found.nominal_scale) == (simulated, True)


@pytest.mark.parametrize("layout", ["earliest", "latest"])
@pytest.mark.parametrize("chunks", [None, (2, COLUMNS)])
def test_an_hdf5_export_is_unfinished_at_each_pause_of_its_writer(tmp_path, layout, chunks):
    path = tmp_path / "a.datx"

    def pause(file):
        file.flush()
        with pytest.raises(UnfinishedFile):
            surfgrade.read(shutil.copy(path, tmp_path / "copy.datx"))

    with h5py.File(path, "w", libver=layout) as file:
        pause(file)
        dataset = file.create_dataset("Data/Surface/a", WAVE_UM.shape, "f8", chunks=chunks)
        dataset.attrs["Unit"] = ["MicroMeters"]
        dataset[:6] = WAVE_UM[:6]
        pause(file)
        dataset[6:] = WAVE_UM[6:]
    np.testing.assert_array_equal(surfgrade.read(path).heights_um, WAVE_UM)
