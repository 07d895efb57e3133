"""Text files as instruments and programs write them. Each holds the same known surface."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import surfgrade
from specimens import WAVE_SQ_UM, WAVE_UM
from surfgrade.analysis.errors import UnfinishedFile

WRONG_OPTIONS = {"unit": "in", "pitch_um": 7}
WITH_GAP = WAVE_UM.copy()
WITH_GAP[3, 4:7] = np.nan
OTHER_CHANNEL = np.random.default_rng(0).normal(90, 20, WAVE_UM.shape)


def grid(values, separator="\t", missing="nan", quote=""):
    cells = [[missing if np.isnan(z) else f"{z:.9g}" for z in row] for row in values]
    return "".join(separator.join(quote + cell + quote for cell in row) + "\n" for row in cells)


def points(x_step, z_factor, separator=",", extra=""):
    rows = ((c * x_step, r * x_step, z * z_factor) for (r, c), z in np.ndenumerate(WAVE_UM))
    return "".join(separator.join(f"{value:.9g}" for value in row) + extra + "\n" for row in rows)


def gwyddion(name, unit, values, keys=("Channel", "Width", "Height", "Value units")):
    lines = zip(keys, (name, "32.00 µm", "24,00 µm", unit), strict=True)
    return "".join(f"# {key}: {value}\n" for key, value in lines) + grid(values) + "\n"


KEYENCE = (
    '"Model","VK-X"\n"XY Calibration","2000.0","nm"\n"Z Calibration","0.1","nm"\n'
    '"Output image data","Height"\n"Horizontal","16"\n"Vertical","12"\n"Minimum value","-1"\n'
    '"Unit","mm"\n\n"Height"\n'
)
STATED = {
    "keyence": KEYENCE + grid(WAVE_UM / 1e3, ",", quote='"'),
    "keyence in German Excel": (KEYENCE + grid(WAVE_UM / 1e3, ","))
    .replace(",", ";")
    .replace(".", ","),
    "height first": gwyddion("Height", "m", WAVE_UM / 1e6) + gwyddion("P", "deg", OTHER_CHANNEL),
    "height second": gwyddion("Amplitude", "m", OTHER_CHANNEL) + gwyddion("Z", "µm", WAVE_UM),
    "German": gwyddion("Höhe", "nm", WAVE_UM * 1e3, ("Kanal", "Breite", "Höhe", "Einheiten")),
    "French": gwyddion("a", "µm", WAVE_UM, ("Canal", "Largeur", "Hauteur", "Unités")),
    "Russian": gwyddion("a", "мкм", WAVE_UM, ("Канал", "Ширина", "Высота", "Единицы измерения")),
    "Japanese": gwyddion("高さ", "µm", WAVE_UM, ("チャネル", "幅", "高さ", "値の単位")),
    "SPIP": "# File Format = ASCII\n# x-pixels = 16\n# y-pixels = 12\n# x-length = 32000\n"
    "# y-length = 24000\n# x-offset = 0\n# Bit2nm = 0.5\n# Start of Data:\n" + grid(WAVE_UM * 2e3),
    "Nova": "File Format = ASCII\nScale X = 2\nScale Y = 2\nUnit X = um\nUnit Data = nm\n"
    + grid(WAVE_UM * 1e3, " "),
    "MATLAB": "% dx = 2 um, dy = 0.002 mm, heights in nanometres\n" + grid(WAVE_UM * 1e3, " "),
    "units in keys": "Pixel size (mm),0.002,,\nHeight [nm],,,\n" + grid(WAVE_UM * 1e3, ","),
    "field size": "Scan size: 32 x 24 microns\nZ unit: Å\n" + grid(WAVE_UM * 1e4, ";"),
    "named blocks": "Pitch 2 um\nUnit um\nIntensity\n"
    + grid(OTHER_CHANNEL)
    + "Height\n"
    + grid(WAVE_UM),
    "one value a line": "nx=16 ny=12\ndx=2um dy=2um\nunit=um\n" + grid(WAVE_UM.reshape(-1, 1)),
    "axis labels": "Unit: um\ny\\x\t"
    + grid([2.0 * np.arange(16)])
    + grid(np.column_stack([2.0 * np.arange(12), WAVE_UM])),
    "column names": "X Pos [mm];Y Pos [mm];Z Pos [µm]\n" + points(0.002, 1, ";"),
    "spaced names": "# X Pos (mm) Y Pos (mm) Height (nm)\n" + points(0.002, 1e3, " "),
    "slashes": "x/um,y/um,z/nm,note\n" + points(2, 1e3, extra=",checked"),
    "units row with dashes": "Pitch: 2 um\ncol,row,z_nm\n-,-,-\n" + points(1, 1e3),
    "units row": "x\ty\tz\tI\n[um]\t[um]\t[nm]\t\n" + points(2, 1e3, "\t", "\t7"),
    "pixel indices": "# Pixel size: 2 um\ncol,row,height_nm\n" + points(1, 1e3),
    "unit line": "Units: mm\n" + points(0.002, 1e-3, " "),
    "Wyko": "Wyko ASCII Data File Format 0\t0\t1\nX Size\t12\nY Size\t16\n"
    "Block Name\tType\tLength\tValue\nPixel_size\t7\t4\t0.002\nWavelength\t7\t4\t500\n"
    "RAW_DATA\t3\t768\t\n" + grid(WAVE_UM * 2) + "Intensity\t3\t768\n" + grid(OTHER_CHANNEL),
}


def read(tmp_path, text, encoding="utf-8", **options):
    path = tmp_path / "surface.txt"
    path.write_text(text, encoding)
    return surfgrade.read(path, **options)


@pytest.mark.parametrize("name", STATED)
@pytest.mark.parametrize("options", [{}, WRONG_OPTIONS])
def test_a_stated_unit_and_pitch_are_read_and_no_option_overrides_them(tmp_path, name, options):
    surface = read(tmp_path, STATED[name], **options)
    np.testing.assert_allclose(surface.heights_um, WAVE_UM, atol=1e-7)
    assert surface.pitch_um == pytest.approx((2, 2))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le", "utf-8-sig"])
def test_any_usual_encoding_gives_the_closed_form_sq_and_reads_a_profile(tmp_path, encoding):
    surface = read(tmp_path, STATED["German"], encoding)
    assert surface.channel == "Höhe"
    assert surfgrade.measure(surface, "raw").features["P.Sq"] == pytest.approx(WAVE_SQ_UM)
    text = "Stylus,2 µm\nLateral µm,Raw µm,\n0,0.5,,\n1,0.7,,\n2,0.1,,\n"
    assert read(tmp_path, text, encoding).heights_um.tolist() == [0.5, 0.7, 0.1]


@pytest.mark.parametrize(
    ("header", "marker"),
    [
        ("ncols 16\nnrows 12\nxllcorner 0\nyllcorner 0\ncellsize 2\nNODATA_value -5\n", "-5"),
        ("Pitch: 2 um\nInvalid value = 0\n", "0"),
        ("Pitch: 2 um\nMissing value: XX\n", "XX"),
        ("Pitch: 2 um\n", "-9999"),
        ("Pitch: 2 um\n", "-3.4028235e38"),
        ("Pitch: 2 um\n", "-1.#IND"),
    ],
)
def test_markers_of_missing_points_are_not_heights(tmp_path, header, marker):
    surface = read(tmp_path, header + grid(WITH_GAP, " ", marker), unit="um", pitch_um=7)
    np.testing.assert_allclose(surface.heights_um, WITH_GAP, atol=1e-7)
    assert surface.pitch_um == pytest.approx((2, 2))


def test_rows_and_columns_without_a_measured_point_keep_their_place(tmp_path):
    heights = WAVE_UM.copy()
    heights[[5, -1]] = np.nan
    heights[:, [0, -1]] = np.nan
    surface = read(tmp_path, KEYENCE + grid(heights / 1e3, ",", "", '"'))
    np.testing.assert_allclose(surface.heights_um, heights, atol=1e-7)


@given(st.floats(0, 0.15), st.integers(0, 2), st.integers(0, 99))
def test_a_list_with_jitter_and_further_columns_finds_its_grid(tmp_path, jitter, extra, seed):
    rng = np.random.default_rng(seed)
    y, x = 2 * (np.indices(WAVE_UM.shape) + rng.uniform(-jitter, jitter, (2, *WAVE_UM.shape)))
    table = np.stack([x, y, WAVE_UM, *[OTHER_CHANNEL] * extra], axis=-1).reshape(WAVE_UM.size, -1)
    surface = read(tmp_path, grid(table, " "), unit="um")
    np.testing.assert_allclose(surface.heights_um, WAVE_UM, atol=1e-7)
    assert surface.pitch_um == pytest.approx((2, 2), rel=0.01)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Rastermaat: 2 µm\n" + grid(WAVE_UM), "line 1 of its header.*not understood"),
        ("Tile 7\nScale factor: 0.25\n" + grid(WAVE_UM), "line 2 of its header"),
        ("Z calibration: 0.1 nm\n" + grid(WAVE_UM), "line 1 of its header"),
        ("Puuttuva: -777\n" + grid(WITH_GAP, missing="-777"), "line 1 of its header"),
        ("Puuttuva: 777\n" + grid(WITH_GAP, missing="777"), "line 1 of its header"),
        ("Missing points are stored as 0\n" + grid(WITH_GAP, missing="0"), "line 1 of its header"),
        ("Note: all heights in nm\n" + grid(WAVE_UM), "line 1 of its header"),
        ("Position unit: mm\n" + points(1, 1), "line 1 of its header"),
        ("0.5 0.5\n" + grid(WAVE_UM, " "), "line 1 of its header"),
        ("Unit: counts\n" + grid(WAVE_UM), "not lengths.*counts"),
        (gwyddion("Amplitude", "m", WAVE_UM), "no height channel.*Amplitude"),
        (gwyddion("a", "m", WAVE_UM) + gwyddion("b", "m", WAVE_UM), "several channels.*'a', 'b'"),
        (grid(WAVE_UM) + "\n" + grid(OTHER_CHANNEL), "several channels"),
        (grid(WAVE_UM) + "# second scan\n" + grid(WAVE_UM), "line 13.*divides its numbers"),
        ("x (mm),y (mm),z (V)\n" + points(1, 1), "not lengths"),
        (grid(np.random.default_rng(0).uniform(0, 9, (200, 4))), "regular grid"),
        ("ncols 12\nnrows 16\n" + grid(WAVE_UM), "states 16 rows of 12 values"),
    ],
    ids=lambda value: value[:20],
)
def test_what_cannot_be_understood_is_refused_even_with_options(tmp_path, text, cause):
    with pytest.raises(surfgrade.InputError, match=cause):
        read(tmp_path, text, unit="um", pitch_um=1)


@pytest.mark.parametrize("name", ["keyence", "SPIP", "column names", "one value a line"])
def test_a_file_that_lacks_its_last_lines_is_unfinished(tmp_path, name):
    with pytest.raises(UnfinishedFile, match="truncated"):
        read(tmp_path, "\n".join(STATED[name].splitlines()[:-3]) + "\n")
