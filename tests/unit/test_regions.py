"""Regions in recipes, and the same operations on a height map in Python."""

import json
import math
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import path as outlines
from PIL import Image

import surfgrade
from inline import json_lines
from inline import surfgrade as command
from surfgrade import (
    Band,
    Circle,
    HeightMap,
    HeightRange,
    InputError,
    Margin,
    Polygon,
    Recipe,
    Rectangle,
    Region,
    Texture,
)
from surfgrade.analysis.quality.feature_names import features_of
from surfgrade.analysis.report.surface_pictures import draw_surface
from surfgrade.daemon.config.station import load_config
from surfgrade.daemon.maintenance.station_files import station_files

Y_UM, X_UM = np.mgrid[:64, :128] * 2.0
WAVE = np.cos(2 * np.pi * (Y_UM + 1) / 16)
TWO_FINISHES = HeightMap(np.where(X_UM < 128, WAVE, 3 * WAVE + 50), 2)
TEXTURE = "[texture]\nbands = { P = {} }\n"


def measure(folder, text, surface=TWO_FINISHES):
    (folder / "recipe.toml").write_text(TEXTURE + text)
    return surfgrade.measure(surface, folder / "recipe.toml")


def test_named_regions_are_levelled_and_measured_apart_in_one_run(tmp_path):
    measured = measure(
        tmp_path,
        "[profile]\nalong = 'y'\nform_degree = 0\n[region]\ny_um = [16, 110]\n"
        "[regions.left]\nx_um = [0, 126]\n[regions.right]\nx_um = [128, 999]\n",
    )
    for name in ("P.Sq", "P.Pq"):
        found = [measured.features[f"{side}.{name}"] for side in ("left", "right")]
        assert found == pytest.approx([math.sqrt(0.5), 3 * math.sqrt(0.5)])
    assert (measured.valid_fraction, measured.reason) == (1, None)
    recipe = surfgrade.load_recipe(tmp_path / "recipe.toml")
    assert set(measured.features) <= set(features_of(recipe))
    drawn = draw_surface(TWO_FINISHES, recipe, measured.features).figures
    assert [each.name for each in drawn if "Region" in each.name] == [
        "Regions",
        "Region left",
        "Region right",
    ]


@pytest.mark.parametrize(
    "region",
    [
        'exclude = [{ shape = "rectangle", x_um = [127, 300] }]',
        'include = [{ shape = "heights", max_um = 10 }]',
        'include = [{ shape = "polygon", points_um = [[0, 0], [126, 0], [126, 126], [0, 126]] }]',
        'include = [{ shape = "image", file = "left.png" }]',
    ],
)
def test_each_way_to_choose_the_left_half_measures_it_alone(tmp_path, region):
    Image.fromarray(X_UM < 128).save(tmp_path / "left.png")
    measured = measure(tmp_path, f"[region]\n{region}")
    assert measured.features["P.Sq"] == pytest.approx(math.sqrt(0.5))
    assert measured.valid_fraction == 1


def test_a_mask_image_is_part_of_the_recipe_and_must_fit_the_map(tmp_path):
    region = '[region]\ninclude = [{ shape = "image", file = "mask.png" }]'
    digests = set()
    for width_um in (100, 128):
        Image.fromarray(width_um > X_UM).save(tmp_path / "mask.png")
        digests.add(measure(tmp_path, region).recipe_digest)
    assert len(digests) == 2
    with pytest.raises(InputError, match=r"has 64 × 51 points.*mask image has 64 × 128"):
        measure(tmp_path, region, TWO_FINISHES.crop((0, 100)))
    (tmp_path / "mask.png").unlink()
    with pytest.raises(InputError, match=r"mask\.png: No such file"):
        measure(tmp_path, region)


def test_a_station_s_backup_holds_the_mask_image_of_its_recipe(tmp_path):
    (tmp_path / "data").mkdir()
    Image.fromarray(X_UM < 128).save(tmp_path / "mask.png")
    measure(tmp_path, '[region]\ninclude = [{ shape = "image", file = "mask.png" }]')
    config = tmp_path / "station.toml"
    config.write_text('[lines.lab]\nkind = "inbox"\nrecipe = "recipe.toml"')
    files = {file.path.name: file for file in station_files(config, load_config(config))}
    assert files["mask.png"].path == tmp_path / "mask.png"


def test_an_empty_region_gives_nulls_with_a_reason_and_never_passes(tmp_path):
    measured = measure(tmp_path, "[regions.all]\n[regions.away]\nx_um = [900, 999]")
    assert measured.reason == "region away: no point of the map lies in the region"
    assert (measured.features["away.P.Sq"], measured.features["all.P.Sq"] > 1) == (None, True)
    surfgrade.write(tmp_path / "map.x3p", TWO_FINISHES)
    shown = command("measure", tmp_path / "map.x3p", "--recipe", tmp_path / "recipe.toml").stdout
    assert "all.P" in shown
    assert measured.reason in shown


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[region]\nx_um = [5, 1]", "region: x_um must be"),
        ("[regions.WB]", "small letters"),
        ('[region]\ninclude = [{ shape = "star" }]', r"include\[0\].shape"),
        ('[region]\nexclude = [{ shape = "heights" }]', "needs min_um"),
        ("[profile]\nshort_um = 9\nlong_um = 8", "profile: short_um"),
    ],
)
def test_a_bad_table_is_refused_by_key(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        measure(tmp_path, text)


def kept(*arguments, **keywords):
    return ~np.isnan(TWO_FINISHES.mask(*arguments, **keywords).heights_um)


def test_shapes_hold_the_points_of_their_definitions():
    assert kept(Circle(100, 60, 10)).sum() == 81  # Gauss's circle problem, for a radius of 5
    assert kept(exclude=Margin(6)).sum() == (64 - 6) * (128 - 6)
    assert kept(exclude=Margin(500)).sum() == 0
    ring = kept([Circle(100, 60, 10), Rectangle((0, 2), (0, 4))], exclude=Circle(100, 60, 2))
    assert ring.sum() == 81 - 5 + 6
    assert (kept(X_UM >= 128) == kept(HeightRange(min_um=20))).all()


@given(st.lists(st.tuples(st.integers(-20, 150), st.integers(-20, 80)), min_size=3, max_size=7))
def test_a_polygon_agrees_with_matplotlib(corners):
    corners = [(2 * x + 0.1234567 * math.pi, 2 * y + 0.7654321 * math.e) for x, y in corners]
    outline = outlines.Path([*corners, corners[0]], closed=True)
    inside = outline.contains_points(np.column_stack([X_UM.ravel(), Y_UM.ravel()]))
    assert (kept(Polygon(corners)).ravel() != inside).sum() <= 1  # one may lie on the outline


def test_operations_give_new_maps_that_equal_a_recipe_s_band():
    before = TWO_FINISHES.heights_um.copy()
    by_hand = TWO_FINISHES.crop(x_um=(0, 126)).level().filter(short_um=16, long_um=64)
    assert np.array_equal(TWO_FINISHES.heights_um, before)
    gain = 0.5 * (1 - 2.0**-16)
    assert by_hand.heights_um == pytest.approx(gain * WAVE[:, :64], abs=1e-5)
    recipe = Recipe(texture=Texture({"W": Band(16, 64)}), regions={"a": Region(x_um=(0, 126))})
    assert TWO_FINISHES.band("a.W", recipe).heights_um == pytest.approx(
        by_hand.heights_um, abs=1e-6
    )
    smoothed = TWO_FINISHES.crop(x_um=(128, 254)).filter(short_um=16)
    assert smoothed.heights_um == pytest.approx(50 + 1.5 * WAVE[:, :64], abs=1e-5)
    with pytest.raises(InputError, match="shorter side"):
        TWO_FINISHES.filter(long_um=500)
    with pytest.raises(InputError, match=r"its bands are a\.W"):
        TWO_FINISHES.band("W", recipe)


def test_a_recipe_built_in_code_is_checked_and_has_its_file_s_digest(tmp_path):
    built = Recipe(texture=Texture({"P": Band()}), region=Region(x_um=(0, np.int64(126))))
    written = measure(tmp_path, "[region]\nx_um = [0.0, 126.0]")
    assert surfgrade.measure(TWO_FINISHES, built).recipe_digest == written.recipe_digest
    with pytest.raises(InputError, match="form_degree"):
        surfgrade.measure(TWO_FINISHES, Recipe(texture=Texture({"P": Band()}, form_degree=9)))


def test_convert_writes_a_band(tmp_path):
    surfgrade.write(tmp_path / "map.x3p", TWO_FINISHES.crop(x_um=(128, 254)))
    arguments = ("--band", "P", "--recipe", "raw", "--out", tmp_path / "band.sdf")
    json_lines("convert", tmp_path / "map.x3p", *arguments)
    assert surfgrade.read(tmp_path / "band.sdf").heights_um == pytest.approx(3 * WAVE[:, :64])


def test_a_dataframe_has_a_row_for_each_result_and_each_error(tmp_path):
    pytest.importorskip("pandas")
    surfgrade.write(tmp_path / "a.x3p", TWO_FINISHES.crop(x_um=(0, 126)))
    (tmp_path / "b.x3p").touch()
    frame = surfgrade.to_dataframe(surfgrade.measure_all(tmp_path, "raw"))
    assert frame["P.Sq"].tolist() == pytest.approx([math.sqrt(0.5), math.nan], nan_ok=True)
    assert frame["file"].tolist() == [str(tmp_path / name) for name in ("a.x3p", "b.x3p")]
    assert frame["error"][1] == "the file is empty"


def test_the_example_notebook_runs_and_shows_its_pictures(tmp_path, monkeypatch):
    """Each cell runs as Jupyter would run it, but without the start of a kernel."""
    pytest.importorskip("pandas")
    monkeypatch.chdir(tmp_path)
    notebook = shutil.copy(Path(__file__).parents[2] / "examples/surfaces.ipynb", tmp_path)
    names = {}
    pictures = []
    for cell in json.loads(Path(notebook).read_text(encoding="utf-8"))["cells"]:
        if cell["cell_type"] == "code":
            *statements, last = cell["source"]
            exec("".join(statements), names)
            shown = eval(last, names)
            if hasattr(shown, "_repr_png_"):
                pictures.append(shown._repr_png_()[:4])
    assert pictures == [b"\x89PNG"] * 3
    assert names["table"]["R.Ra"].tolist() == pytest.approx([1 / math.pi, 2 / math.pi], rel=0.03)
