"""X3P, SDF, Zygo ASCII, text and .npy."""

import struct
import zipfile

import numpy as np
import pytest
import x3pio
from hypothesis import given
from hypothesis import strategies as st

import surfgrade
from specimens import UM_PER_COUNT, rough, zygo_asc

HEIGHTS = np.round(rough(0, (6, 8)), 4)
HEIGHTS[2, 3] = np.nan
GRID = "".join(",".join(map(str, row)) + "\n" for row in HEIGHTS)
POINTS = [(0.25 * c, 0.5 * r, z) for (r, c), z in np.ndenumerate(HEIGHTS)]
XYZ = "".join(f"{x} {y} {z}\n" for x, y, z in POINTS)


def saved(tmp_path, ending):
    path = tmp_path / f"a.{ending}"
    if ending == "asc":
        path.write_bytes(zygo_asc(HEIGHTS))
    elif ending == "npy":
        np.save(path, HEIGHTS)
    elif ending in ("csv", "xyz"):
        path.write_text(GRID if ending == "csv" else XYZ)
    else:
        surfgrade.write(path, surfgrade.HeightMap(HEIGHTS, (0.5, 0.25), True, (10.0, -20.0)))
    return path


@pytest.mark.parametrize("ending", ["x3p", "sdf"])
def test_what_we_write_is_read_back_by_us_and_by_an_independent_library(tmp_path, ending):
    surface = surfgrade.read(path := saved(tmp_path, ending))
    np.testing.assert_allclose(surface.heights_um, HEIGHTS)
    assert (surface.pitch_um, surface.simulated) == (pytest.approx((0.5, 0.25)), True)
    peer = pytest.importorskip("SurfaceTopography").read_topography(str(path))
    known, metres = ~np.isnan(HEIGHTS), {"m": 1, "µm": 1e-6}[peer.unit]
    with np.errstate(over="ignore"):  # it takes SDF's mark for a missing point for a height
        np.testing.assert_allclose(peer.heights().T[known] * metres, HEIGHTS[known] * 1e-6)
    assert np.multiply(peer.pixel_size, metres) == pytest.approx([0.25e-6, 0.5e-6])


def test_our_x3p_has_true_checksums_and_keeps_the_stage_position(tmp_path):
    assert x3pio.read(path := saved(tmp_path, "x3p"), verify=True).layers[0].z.shape == (6, 8)
    assert surfgrade.read(path).stage_um == pytest.approx((10, -20))


def test_zygo_ascii_has_the_heights_of_the_scaling_rule(tmp_path):
    surface = surfgrade.read(saved(tmp_path, "asc"))
    np.testing.assert_allclose(surface.heights_um, HEIGHTS, atol=UM_PER_COUNT)
    assert surface.pitch_um == pytest.approx((5, 5))


@pytest.mark.parametrize(
    "text",
    [
        GRID,
        "\ufeffTile 7, side A\r\n\r\n" + GRID.replace("\n", "\r\n\r\n"),
        GRID.replace(",", ";").replace(".", ",").replace("nan", ""),
        GRID.replace(",", "\t").replace("\n", "\t\n").replace("nan", "N/A"),
        GRID.replace(",", "   ").replace(".", ","),
        ",0,1,2,3,4,5,6,7\n" + "".join(f"{n},{row}\n" for n, row in enumerate(GRID.split())),
        "".join(",".join(f'"{cell}"' for cell in row.split(",")) + "\n" for row in GRID.split()),
    ],
)
def test_a_grid_as_people_save_it_has_the_same_heights(tmp_path, text):
    (path := tmp_path / "grid.TXT").write_text(text, newline="")
    np.testing.assert_allclose(surfgrade.read(path, unit="mm").heights_um, HEIGHTS * 1e3)


def test_missing_edges_and_a_first_row_that_is_a_slope_are_kept(tmp_path):
    y, x = np.indices((20, 30))
    heights = 0.1 * x + np.sin(x) * np.sin(y / 3)
    for grid in (heights, np.pad(heights, 2, constant_values=np.nan)):
        np.savetxt(path := tmp_path / "a.csv", grid, delimiter=",")
        np.testing.assert_allclose(surfgrade.read(path, unit="um").heights_um, grid)


@given(st.permutations(POINTS), st.booleans())
def test_a_list_in_any_order_finds_its_grid(tmp_path, points, without_missing):
    rows = (f"{z},{x + 7},{y - 3}\n" for x, y, z in points if not (without_missing and np.isnan(z)))
    (path := tmp_path / "list.csv").write_text("Z (nm),X [mm],y_mm\n" + "".join(rows))
    surface = surfgrade.read(path)
    np.testing.assert_allclose(surface.heights_um, HEIGHTS / 1e3)
    assert surface.pitch_um == pytest.approx((500, 250))


@pytest.mark.parametrize("header", ["", "x y z intensity\n"])
def test_a_list_with_a_fourth_column_is_not_taken_for_a_grid(tmp_path, header):
    (path := tmp_path / "a.xyz").write_text(header + XYZ.replace("\n", " 200\n"))
    np.testing.assert_allclose(surfgrade.read(path, unit="um").heights_um, HEIGHTS)


def test_gwyddion_s_text_header_gives_unit_and_pitch(tmp_path):
    header = "# Channel: Height\n# Width: 16.0 µm\n# Height: 0.003 mm\n# Value units: nm\n"
    (path := tmp_path / "a.txt").write_text(header + GRID.replace(",", "\t"))
    surface = surfgrade.read(path)
    np.testing.assert_allclose(surface.heights_um, HEIGHTS / 1e3)
    assert surface.pitch_um == pytest.approx((0.5, 2))


@pytest.mark.parametrize("ending", ["npy", "csv", "xyz"])
def test_a_unit_is_never_guessed(tmp_path, ending):
    path = saved(tmp_path, ending)
    assert (surfgrade.info(path)["shape"], surfgrade.info(path)["pitch_um"]) == ([6, 8], None)
    with pytest.raises(surfgrade.InputError, match="--unit"):
        surfgrade.measure(path, "raw", pitch_um=1)
    np.testing.assert_allclose(surfgrade.read(path, unit="µm").heights_um, HEIGHTS)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GRID.replace("0.1257", "0.l257"), "line 1: '0.l257' is not a number"),
        (GRID.replace("nan,", ""), "line 3 has 7 values"),
        (GRID[:-30], "truncated: line 6"),
        (XYZ + XYZ, "repeat"),
        (GRID.replace("0.1257", "#DIV/0!"), "line 1: '#DIV/0!' is not a number"),
        ("0 1.5\n2 2.5\n1 2.0\n", "do not run in one direction"),
        ("\n".join(" ".join(map(str, row)) for row in rough(0, (50, 3))), "not x, y and z"),
        ("Minutes of the meeting\nNothing was decided\n", "not rows of numbers"),
    ],
)
def test_bad_text_is_refused_by_line_and_cause(tmp_path, text, message):
    (path := tmp_path / "bad.txt").write_text(text)
    with pytest.raises(surfgrade.InputError, match=message):
        surfgrade.read(path, unit="um")


@given(st.sampled_from(["x3p", "sdf", "asc", "npy"]), st.floats(0, 0.9))
def test_a_file_cut_anywhere_is_refused(tmp_path, ending, share):
    data = (path := saved(tmp_path, ending)).read_bytes()
    path.write_bytes(data[: int(share * len(data))])
    with pytest.raises(surfgrade.InputError):
        surfgrade.read(path, unit="um")


@pytest.mark.parametrize("ending", ["x3p", "sdf", "asc", "npy"])
def test_a_claim_above_the_limit_is_refused_from_the_header(tmp_path, ending):
    data = (path := saved(tmp_path, ending)).read_bytes()
    if ending == "x3p":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("main.xml", "<SizeX>20000</SizeX><SizeY>20000</SizeY>")
    elif ending == "sdf":
        path.write_bytes(data[:42] + struct.pack("<HH", 20000, 20000) + data[46:])
    else:
        small, large = (
            (b"0 0 8 6", b"0 0 20000 20000")
            if ending == "asc"
            else (b"(6, 8), }        ", b"(20000, 20000), }")
        )
        path.write_bytes(data.replace(small, large))
    with pytest.raises(surfgrade.InputError, match="20000 × 20000 points, above the limit"):
        surfgrade.read(path, unit="um")


def test_an_npy_of_objects_is_never_unpickled(tmp_path):
    np.save(path := tmp_path / "a.npy", np.full((4, 4), {}), allow_pickle=True)
    with pytest.raises(surfgrade.InputError, match="object"):
        surfgrade.read(path, unit="um")
