"""Stylus files as instruments and people save them, through the commands and a station's inbox."""

import csv
import io
import math

import numpy as np
import openpyxl
import pytest
import sdfio
import x3pio

import surfgrade
from inline import json_lines
from inline import surfgrade as command
from surfgrade import InputError, Profile
from surfgrade.analysis.tables.headings import feature_of

X_UM = np.arange(640) * 0.15625
Z_UM = np.round(1.5 * np.sin(2 * np.pi * X_UM / 10), 6)


def rows(form, x_scale=1, z_scale=1, order=slice(None)):
    points = enumerate(zip(X_UM * x_scale, Z_UM * z_scale, strict=True))
    return "".join([form.format(i=i, x=x, z=z) + "\n" for i, (x, z) in points][order])


DEKTAK = (
    "Scan Parameters\r\r\nStylus,Radius: 2.5 µm\r\nLength,100.0 um\r\n"
    "Resolution,0.156 um/sample\r\nMeasurement Range,524 um\r\n"
    "\r\r\nScan Data\r\r\nLateral um,Raw Angstrom,\r\n"
) + rows("{x:.1f},{z:.2f},,\r", z_scale=1e4)
TEXTS = {
    "Dektak, with positions rounded in print": (DEKTAK, {}),
    "units in the names": ("x_mm,z_nm\n" + rows("{x:.9f},{z:.4f}", 1e-3, 1e3), {}),
    "x and y": ("X [µm]\tY [µm]\n" + rows("{x}\t{z}"), {}),
    "heights first": ("Height (um),Distance (um)\n" + rows("{z},{x}"), {}),
    "a row of units": ("Weg;Höhe\nmm;µm\n" + rows("{x:.9f};{z:.6f}", 1e-3).replace(".", ","), {}),
    "units alone": ("mm µm\n" + rows("{x:.9f} {z}", 1e-3), {}),
    "backwards": ("x_um,z_um\n" + rows("{x},{z}", order=slice(None, None, -1)), {}),
    "numbered rows": ("No,X (um),Z (um)\n" + rows("{i},{x},{z}"), {}),
    "an index, x and y": ("index,x in µm,y in µm\n" + rows("{i},{x},{z}"), {}),
    "a column that says valid": ("X;Y;valid\n[um];[um];[1/0]\n" + rows("{x};{z};1"), {}),
    "one line of a list of points": ("x_um,y_um,z_um\n" + rows("{x},7,{z}"), {}),
    "a stated pitch": ("Pitch: 0.15625 um\nUnit: um\n" + rows("{z}"), {}),
    "bare": (rows("{x} {z}"), {"unit": "um"}),
    "bare, in two units": (rows("{x:.9f} {z}", 1e-3), {"unit": "um", "pitch_um": 0.15625}),
    "heights alone": (rows("{z}"), {"unit": "um", "pitch_um": 0.15625}),
}


def read(folder, text, **options):
    (folder / "trace.txt").write_bytes(text.encode("cp1252"))
    return surfgrade.read(folder / "trace.txt", **options)


def assert_is_the_sine(profile):
    assert profile.pitch_um == pytest.approx(0.15625, rel=1e-4)
    assert profile.heights_um == pytest.approx(Z_UM, abs=1e-6)


@pytest.mark.parametrize("kind", TEXTS)
def test_text_gives_the_heights_and_the_pitch(tmp_path, kind):
    text, options = TEXTS[kind]
    assert_is_the_sine(read(tmp_path, text, **options))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (DEKTAK[: DEKTAK.index("\n60.0,")], "truncated: the scan ends after 60"),
        (rows("{x:.9f} {z}", 1e-3), "different units"),
        ("Time (s),Height (um)\n" + rows("{x},{z}"), "not a length"),
        ("x (um),Force (mN)\n" + rows("{x},{z}"), "not a length"),
        ("x_um,z_um\n" + rows("{x},{z}") * 2, "one direction"),
        ("x_um,z_um\n#DIV/0!,4\n" + rows("{x},{z}"), "line 2"),
        ("x_um\n" + rows("{x}"), "no heights"),
        ("Einheit der Werte ist Fuß\n" + rows("{x},{z}"), "not understood"),
    ],
    ids=lambda value: value[:20],
)
def test_what_is_not_one_whole_profile_is_refused_by_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text, unit="um")


def test_absent_rows_are_missing_points_and_uneven_steps_are_resampled(tmp_path):
    lines = rows("{x},{z}").splitlines(keepends=True)
    profile = read(tmp_path, "x_um,z_um\n" + "".join(lines[:100] + lines[110:]))
    assert np.flatnonzero(np.isnan(profile.heights_um)).tolist() == list(range(100, 110))
    assert profile.heights_um[110:] == pytest.approx(Z_UM[110:], abs=1e-6)
    x_um = X_UM + 1e-3 * X_UM**2
    profile = read(tmp_path, "".join(f"{x} {math.sin(x)}\n" for x in x_um), unit="um")
    assert profile.heights_um == pytest.approx(np.sin(profile.x_um), abs=1e-4)


def test_profiles_that_other_libraries_write(tmp_path):
    x3pio.Profile.from_array(Z_UM / 1e6, x_scale=0.15625e-6).save(tmp_path / "a.x3p")
    sdfio.write(tmp_path / "a.sdf", Z_UM[None] / 1e6, x_scale=0.15625e-6, y_scale=1e-6)
    np.save(tmp_path / "a.npy", np.column_stack([X_UM, Z_UM]))
    for name in ("a.x3p", "a.sdf", "a.npy"):
        assert_is_the_sine(surfgrade.read(tmp_path / name, unit="um"))


def surftest_workbook():
    book = openpyxl.Workbook()
    book.active.title = "Certificate"
    sheet = book.create_sheet("DATA")
    for x_um, z_um in zip(X_UM, Z_UM, strict=True):
        sheet.append([None, None, None, None, x_um / 1e3, z_um])
    sheet["A1"] = "Ra     0.955  µm   "
    book["Certificate"].append([None, " Profile", "R", "Cut-Off", "0.02mm"])
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


def test_a_filtered_profile_is_not_filtered_again_nor_passed_at_another_cutoff(tmp_path):
    (tmp_path / "part.xlsx").write_bytes(surftest_workbook())
    (tmp_path / "same.toml").write_text("[profile]\nlong_um = 20")
    (tmp_path / "spec.toml").write_text('[limits]\n"R.Ra" = { max = 1 }')
    command("convert", tmp_path / "part.xlsx", "--out", tmp_path / "part.csv")
    for file in ("part.xlsx", "part.csv"):
        (same,) = json_lines("measure", tmp_path / file, "--recipe", tmp_path / "same.toml")
        assert same["features"]["R.Ra"] == pytest.approx(3 / math.pi, rel=1e-3)
        assert (same["features"]["W.Wa"], same["reason"]) == (None, None)
        (other,) = surfgrade.grade_all(tmp_path / file, spec=tmp_path / "spec.toml")
        assert other.passed is None
        assert "long_um = 20" in other.reason


def test_an_inbox_takes_a_surftest_workbook_even_if_it_came_slowly(inprocess_station):
    station = inprocess_station()
    plain = io.BytesIO()
    openpyxl.Workbook().save(plain)
    station.drop("report.xlsx", plain.getvalue())
    station.drop("part.xlsx", surftest_workbook()[:2000])
    station.run(6)
    assert station.claim() is None
    station.drop("part.xlsx", surftest_workbook())
    station.run(70, steps=10)
    assert [file.name for file in station.claim().files] == ["part.xlsx"]
    assert station.claim("another") is None


def test_profiles_are_tabled_trained_on_and_held_to_limits(tmp_path):
    random = np.random.default_rng(0)
    for grade, amplitude_um in {"fine": 0.4, "coarse": 1.6}.items():
        (tmp_path / "parts" / grade).mkdir(parents=True)
        for number in range(6):
            heights = amplitude_um * np.sin(np.arange(1200) / 4) + random.normal(0, 0.01, 1200)
            surfgrade.write(tmp_path / "parts" / grade / f"{number}.csv", Profile(heights, 4.0))
    fine = tmp_path / "parts/fine/0.csv"
    assert "Rz1max" in command("measure", fine).stdout
    command("measure", tmp_path / "parts", "--csv", tmp_path / "table.csv")
    (tmp_path / "spec.toml").write_text('[limits]\n"R.Ra" = { max = 0.5 }')
    for source in ("parts", "table.csv"):
        verdicts = surfgrade.grade_all(tmp_path / source, spec=tmp_path / "spec.toml")
        assert [each.passed for each in verdicts] == [False] * 6 + [True] * 6
    with (tmp_path / "table.csv").open(encoding="utf-8-sig") as table:
        first = next(csv.DictReader(table))
    (ra_um,) = [value for heading, value in first.items() if heading.split()[0] == "R.Ra"]
    assert float(ra_um) == pytest.approx(3.2 / math.pi, rel=0.01)
    model = surfgrade.train(tmp_path / "parts", tmp_path / "model.json", method="squid")
    assert (model.recipe.name, surfgrade.grade(fine, model).grade) == ("profile", "fine")


@pytest.mark.parametrize(
    ("heading", "feature"),
    [
        ("R.Ra", ("R.Ra", 1)),
        ("r rsm [mm]", ("R.RSm", 1000)),
        ("R_SD.Rz (nm)", ("R_SD.Rz", 0.001)),
        ("left.WB.Sq [nm]", ("left.WB.Sq", 0.001)),
        ("left.defects.pit_count", ("left.defects.pit_count", 1)),
        ("wb.sq", ("WB.Sq", 1)),
        ("wt", None),
        ("W.Ra", None),
    ],
)
def test_headings_of_profiles_and_regions(heading, feature):
    assert feature_of(heading) == feature
