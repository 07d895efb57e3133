"""Pits and bumps of known size, cut into simulated tiles."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import inline
import surfgrade
from surfgrade.analysis.recipes import Band, Recipe, Texture
from surfgrade.analysis.texture.bands import Bands
from surfgrade.simulators.tiles import PITCH_UM, tile_field

SIDE = 512
TEXTURE = Texture({"P": Band()}, spike_sigma=6)
PINHOLES_UM = [(700, 900), (1500, 2400), (2300, 500)]


def distance_um(y_um, x_um):
    rows, columns = np.indices((SIDE, SIDE)) * PITCH_UM
    return np.hypot(rows - y_um, columns - x_um)


def defects_of(heights):
    return Bands(surfgrade.HeightMap(heights, (PITCH_UM, PITCH_UM)), TEXTURE).defects


def tile(grade, seed=0):
    return tile_field(grade, seed, SIDE).heights_um.copy()


@pytest.mark.parametrize("grade", [1, 5, 10])
@pytest.mark.parametrize(("kind", "height_um"), [("pit", -20), ("bump", 20), ("pit", -7)])
def test_three_defects_are_found_with_their_sizes_and_places(grade, kind, height_um):
    heights = tile(grade)
    for place in PINHOLES_UM:
        heights += height_um * (distance_um(*place) <= 50)
    found = defects_of(heights)
    assert found.counts == {"pit": 0, "bump": 0} | {kind: 3}
    by_row = sorted(found.largest, key=lambda defect: defect.y_um)
    for defect, place in zip(by_row, PINHOLES_UM, strict=True):
        assert (defect.y_um, defect.x_um) == pytest.approx(place, abs=PITCH_UM)
        assert defect.diameter_um == pytest.approx(100, rel=0.05)
        assert defect.height_um == pytest.approx(abs(height_um), abs=2 if grade == 1 else 0.7)


def test_the_coating_recipe_reports_pinholes_and_keeps_them_out_of_the_texture():
    heights = tile(7)
    clean = surfgrade.measure(surfgrade.HeightMap(heights.copy(), (PITCH_UM, PITCH_UM))).features
    for place in PINHOLES_UM:
        heights -= 20 * (distance_um(*place) <= 50)
    pitted = surfgrade.measure(surfgrade.HeightMap(heights, (PITCH_UM, PITCH_UM))).features
    assert {value for name, value in clean.items() if name.startswith("defects.")} == {0}
    assert (pitted["defects.pit_count"], pitted["defects.bump_count"]) == (3, 0)
    assert pitted["defects.pit_depth_max_um"] == pytest.approx(20, rel=0.03)
    assert pitted["defects.pit_diameter_max_um"] == pytest.approx(100, rel=0.05)
    assert pitted["WB.Sq"] == pytest.approx(clean["WB.Sq"], rel=0.01)


@settings(max_examples=25)
@given(grade=st.integers(1, 10), seed=st.integers(0, 10_000), side=st.integers(8, 400))
def test_spikes_of_a_point_or_two_are_no_defects(grade, seed, side):
    heights = tile_field(grade, seed, side).heights_um.copy()
    heights[side // 2, 3:5] += 40
    heights[1:3, side // 2] -= 40
    heights[-1, -1] += 25
    assert defects_of(heights).counts == {"pit": 0, "bump": 0}


@pytest.mark.parametrize("radius_um", [60, 200, 450])
def test_a_crater_with_a_rim_is_one_pit(radius_um):
    reach = distance_um(1500, 1400) / radius_um
    bowl = -15 * np.maximum(1 - reach**2, 0)
    rim = 3 * np.exp(-(((reach - 1.25) / 0.12) ** 2))
    found = defects_of(tile(8) + bowl + rim)
    assert found.counts == {"pit": 1, "bump": 0}
    assert found.largest[0].height_um == pytest.approx(15, rel=0.12)
    assert found.largest[0].diameter_um == pytest.approx(radius_um * 2**0.5, rel=0.1)


@pytest.mark.parametrize("unseen", ["wall", "floor", "half of all points"])
def test_a_pit_that_the_instrument_saw_in_part_is_one_pit(unseen):
    distance = distance_um(1000, 2000)
    heights = tile(6) - 20 * (distance <= 80)
    missing = {
        "wall": abs(distance - 80) < 10,
        "floor": distance < 50,
        "half of all points": np.random.default_rng(0).random(heights.shape) < 0.5,
    }
    found = defects_of(np.where(missing[unseen], np.nan, heights))
    assert found.counts == {"pit": 1, "bump": 0}
    assert found.largest[0].diameter_um == pytest.approx(160, rel=0.2)


def test_defects_on_a_perfect_plane_and_at_its_edge_are_found():
    heights = -20.0 * (distance_um(0, 1000) <= 50) + 5 * (distance_um(2000, 2000) <= 30)
    assert defects_of(heights).counts == {"pit": 1, "bump": 1}


def test_many_defects_are_all_counted():
    heights = tile(9)
    for row in range(3):
        for column in range(3):
            heights[8 + row :: 20, 8 + column :: 20] -= 20
    assert defects_of(heights).counts == {"pit": 26 * 26, "bump": 0}


def test_a_recipe_that_removes_no_spikes_reports_no_defects():
    surface = surfgrade.HeightMap(tile(5), (PITCH_UM, PITCH_UM))
    features = surfgrade.measure(surface, Recipe(texture=Texture({"P": Band()}))).features
    assert all(name.startswith("P.") for name in features)


def test_the_report_gives_the_place_of_each_defect(tmp_path):
    heights = tile(7) - 20 * (distance_um(709.2, 1182) <= 50) + 9 * (distance_um(2364, 591) <= 90)
    surfgrade.write(tmp_path / "tile.x3p", surfgrade.HeightMap(heights, (PITCH_UM, PITCH_UM)))
    inline.surfgrade("measure", tmp_path / "tile.x3p", "--report", tmp_path / "tile.html")
    page = (tmp_path / "tile.html").read_text(encoding="utf-8")
    assert "The map with its defects ringed" in page
    assert "<th>1, pit</th><td>1.182</td><td>0.7092</td>" in page
    assert "<th>2, bump</th><td>0.591</td><td>2.364</td>" in page


@pytest.mark.parametrize("grade", [1, 7, 10])
def test_the_corners_of_small_clean_fields_are_no_defects(grade):
    heights = tile_field(grade, 0, 1280).heights_um
    fields = heights.reshape(8, 160, 8, 160).swapaxes(1, 2).reshape(-1, 160, 160)
    assert not [found.largest for found in map(defects_of, fields) if found.largest]
