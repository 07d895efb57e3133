"""Reports for a customer, as HTML and PDF, and tables with units."""

import html
import re
from pathlib import Path

import numpy as np
import openpyxl
import pypdf
import pytest
from PIL import Image

import surfgrade
from inline import json_lines
from inline import surfgrade as command
from surfgrade.analysis.parameter_names import AREAL_UNITS
from surfgrade.analysis.quality.feature_names import features_of_any
from surfgrade.analysis.quality.limits import Limit
from surfgrade.analysis.report.summary import features_of_fields, sample_table
from surfgrade.analysis.tables.columns import choose_columns
from surfgrade.analysis.tables.features import provenance_columns, write_measurements
from surfgrade.analysis.tables.headings import Feature, feature_of
from surfgrade.analysis.tables.samples import read_sample_table
from surfgrade.analysis.texture.directional import directionality

TITLE = '<img src="x"> & {{ 7*7 }} $a$'
RECIPE = """
[texture]
form_degree = 0
spike_sigma = 6
parameters = ["Sa", "Sq", "Spd", "Smr"]
bands = { P = {}, Wa = { short_um = 8, long_um = 40 } }
"""


@pytest.fixture
def scan(tmp_path, monkeypatch):
    """Grooves with an Sq of √2 µm, and three spikes among 4096 points."""
    monkeypatch.chdir(tmp_path)
    heights = np.tile(2 * np.sin(np.arange(64) * np.pi / 8), (64, 1))
    heights[[10, 30, 50], 8] = 90
    surfgrade.write("scan.x3p", surfgrade.HeightMap(heights, 1))
    (tmp_path / "own.toml").write_text(RECIPE)
    (tmp_path / "spec.toml").write_text('[limits]\n"P.Sq" = { max = 1.2 }')
    return ["scan.x3p", "--recipe", "own.toml"]


def words_of(path):
    if path.suffix == ".pdf":
        text = " ".join(page.extract_text() for page in pypdf.PdfReader(path).pages)
    else:
        text = html.unescape(re.sub("<[^>]*>", " ", path.read_text(encoding="utf-8")))
    return " ".join(text.split())


@pytest.mark.parametrize("name", ["report.html", "report.pdf"])
def test_a_report_has_the_user_s_words_the_verdict_and_the_method(scan, tmp_path, name):
    Image.new("RGBA", (60, 20), "red").save("logo.png")
    details = ["--title", TITLE, "--part", "<b>Ø 12", "--operator", "Łukasz Пётр"]
    details += ["--instrument", "NX2", "--logo", "logo.png", "--summary", "Spd"]
    command("grade", *scan, "--spec", "spec.toml", "--report", name, *details)
    words = words_of(tmp_path / name)
    for expected in [
        TITLE,
        "Part <b>Ø 12 Operator Łukasz Пётр Instrument NX2",
        "P.Sq 1.415 µm at most 1.2 µm FAIL",
        "Wa.Spd",
        "Wavelengths from 8 µm to 40 µm",
        "Wolf pruning at 5% of Sz",
        "Removed as spikes: 3 of 4096 measured points (0.073%)",
    ]:
        assert expected in words
    assert "spike_sigma" not in words
    if name.endswith(".pdf"):
        assert pypdf.PdfReader(name).pages[0].images[0].image.size == (60, 20)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--report r.pdf --logo own.toml", "own.toml: cannot be used as a logo"),
        ("--report r.pdf --logo absent.png", "absent.png"),
        ("--report r.pdf --summary Sz", "the summary names 'Sz', which is not measured"),
        ("--part 7", "needs a report"),
    ],
)
def test_a_mistake_in_the_details_is_named_before_measuring(scan, options, message):
    done = command("measure", "absent.x3p", *scan[1:], *options.split(), status=1)
    assert message in done.stderr
    assert "absent.x3p" not in done.stderr


def test_a_report_describes_the_default_recipe_too(scan, tmp_path):
    results = list(surfgrade.grade_all("scan.x3p", spec="spec.toml"))
    surfgrade.report(results, "r.html", spec="spec.toml")
    assert "at most 1.2 µm" in words_of(tmp_path / "r.html")
    assert "Method: recipe coating" in words_of(tmp_path / "r.html")


def test_a_value_is_not_rounded_across_its_limit_and_fields_show_their_worst():
    limits = {"P.Sq": Limit(max=0.1)}
    fields = [
        surfgrade.Measurement(recipe="", features={"P.Sq": sq, "P.Sa": sa, "P.Std": 179})
        for sq, sa in [(0.05, 1), (0.100002, 2)]
    ]
    assert sample_table(fields[1], ["P.Sq"], limits).rows[0][1].words == "0.100002"
    assert features_of_fields(fields, limits) == {"P.Sq": 0.100002, "P.Sa": 1.5, "P.Std": None}


def test_the_directional_plots_of_oblique_grooves_have_their_closed_form():
    y, x = np.mgrid[:128, :256] * np.array([1, 0.5])[:, None, None]
    found = directionality(np.sin(2 * np.pi * (x / 8 - y / 16)), 0, (1, 0.5))
    for psd, wavelength_um in [(found.along_x, 8), (found.along_y, 16)]:
        assert psd.frequency_per_um[psd.density_um3.argmax()] == 1 / wavelength_um
        assert np.trapezoid(psd.density_um3, psd.frequency_per_um) == pytest.approx(0.5, rel=0.01)
    assert found.amplitude_by_direction.argmax() == pytest.approx(26.6, abs=1.5)
    values = found.correlation.values
    lag_y, lag_x = (
        np.linspace(-reach, reach, side)
        for reach, side in zip(found.correlation.reach_um, values.shape, strict=True)
    )
    assert values == pytest.approx(np.cos(2 * np.pi * (lag_x / 8 - lag_y[:, None] / 16)), abs=0.02)


@pytest.mark.parametrize("verb", [["measure"], ["grade", "--spec", "spec.toml"]])
def test_a_table_has_units_and_is_read_back(scan, verb):
    (result,) = json_lines(*verb, *scan, "--table", "t.xlsx", "--csv", "plain.csv")
    header, row = openpyxl.load_workbook("t.xlsx").active.values
    cells = dict(zip(header, row, strict=True))
    assert cells["Wa.Spd [1/mm²]"] == pytest.approx(result["features"]["Wa.Spd"])
    assert "defects.pit_depth_max_um [µm]" in cells
    assert "Wa.Spd" in Path("plain.csv").read_text(encoding="utf-8").split(",")
    (again,) = json_lines("grade", "t.xlsx", *scan[1:], "--spec", "spec.toml")
    assert again["violations"][0]["value"] == pytest.approx(result["features"]["P.Sq"])


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
def test_every_feature_keeps_its_name_and_value_in_a_table_with_units(tmp_path, name):
    names = [*features_of_any(None), *(f"left.Wz.{each}" for each in AREAL_UNITS), "R_SD.Rpc"]
    row = surfgrade.Measurement(recipe="r", recipe_digest="d", features=dict.fromkeys(names, 0.5))
    write_measurements(tmp_path / name, [row], with_units=True)
    table = read_sample_table(tmp_path / name)
    columns = choose_columns(table, provenance_columns(table)).features
    assert {name: column.factor for name, column in columns.items()} == dict.fromkeys(names, 1)


@pytest.mark.parametrize(
    ("heading", "name", "factor"),
    [
        ("Spd (1/µm²)", "Spd", 1e6),
        ("Spc [1/mm]", "Spc", 1e-3),
        ("Sha [mm²]", "Sha", 1e6),
        ("Sdv [nm^3]", "Sdv", 1e-9),
        ("Sha [mm]", "Sha (mm)", 1),
        ("heap.height_mm [µm]", "heap.height_mm", 1e-3),
    ],
)
def test_other_programs_units_are_converted(heading, name, factor):
    assert feature_of(heading) == Feature(name, pytest.approx(factor))


def test_a_map_s_plots_do_not_depend_on_the_maps_before_it(tmp_path):
    noise = np.random.default_rng(0).normal(size=(96, 96))
    maps = {"rough": 50 * noise, "flat": 0 * noise, "tiny": noise[:3, :3], "narrow": noise[:60]}
    for name, heights in maps.items():
        surfgrade.write(tmp_path / f"{name}.x3p", surfgrade.HeightMap(heights, 6))
    results = list(surfgrade.measure_all([tmp_path / f"{name}.x3p" for name in maps]))

    def plots(chosen):
        surfgrade.report(chosen, tmp_path / "out.pdf")
        images = (
            each for page in pypdf.PdfReader(tmp_path / "out.pdf").pages for each in page.images
        )
        return [each.data for each in images if each.image.width > 1500]

    forwards = plots(results)
    assert len(set(forwards)) == len(maps)
    assert plots(results[::-1]) == forwards[::-1]
