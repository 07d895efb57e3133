"""Hills and dales, the material ratio and Ssw: closed forms, a plain count and other programs."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage

import surfgrade
from harness import PUBLIC, needs_public_data, public_json
from inline import json_lines
from inline import surfgrade as command
from surfgrade.analysis.parameter_names import AREAL_UNITS
from surfgrade.analysis.recipes import Band, Recipe, Texture
from surfgrade.analysis.texture import parameters
from surfgrade.analysis.texture.watershed import Hills

MOTIFS = ("Spd", "Svd", "Spc", "Svc", "S10z", "S5p", "S5v", "Sha", "Sda", "Shv", "Sdv")
CASES = public_json("references/expected.json").get("cases", [])


def measured(heights, pitch_um=(1, 1), names=MOTIFS, form_degree=0, **settings):
    texture = Texture({"P": Band()}, form_degree, parameters=tuple(names), **settings)
    found = surfgrade.measure(surfgrade.HeightMap(heights, pitch_um), Recipe(texture=texture))
    return {name.removeprefix("P."): value for name, value in found.features.items()}


def grid(shape, pitch_um):
    return np.arange(shape[0])[:, None] * pitch_um[0], np.arange(shape[1]) * pitch_um[1]


def egg_crate(shape=(180, 180), pitch_um=(0.5, 0.5)):
    """72 hills, of which 50 are whole. Each is a square of 112.5 µm², and all saddles are at 0."""
    y, x = grid(shape, pitch_um)
    return np.cos(2 * np.pi * (x - 3.5) / 15) * np.cos(2 * np.pi * (y - 3.5) / 15)


@pytest.mark.parametrize(
    ("shape", "pitch_um"), [((180, 180), (0.5, 0.5)), ((180, 720), (0.5, 0.125))]
)
def test_an_egg_crate_has_its_closed_form_at_any_pitch(shape, pitch_um):
    found = measured(egg_crate(shape, pitch_um), pitch_um, edge_motifs="dropped")
    per_mm2 = 50e6 / ((90 - pitch_um[0]) * (90 - pitch_um[1]))
    curvature = (2 * np.pi / 15) ** 2
    expected = {"Spd": per_mm2, "Svd": per_mm2, "Spc": curvature, "Svc": -curvature}
    expected |= {"S10z": 2, "S5p": 1, "S5v": 1, "Sha": 112.5, "Sda": 112.5}
    # The saddles lie between the points, so the highest way across is a little above 0.
    saddle = np.prod(np.sin(np.pi * np.array(pitch_um) / 15)) if pitch_um[1] == 0.5 else 0
    volume = np.maximum(egg_crate((295, 295), (0.05, 0.05))[145:, 145:] - saddle, 0)
    expected |= dict.fromkeys(["Shv", "Sdv"], volume.sum() * 0.05**2)
    assert found == pytest.approx(expected, rel=0.005)


def test_a_summit_on_the_border_counts_if_edge_motifs_are_kept():
    y, x = grid((154, 205), (0.461, 0.461))
    heights = np.cos(x / 3) + np.sin(y / 3)
    area_mm2 = 153 * 204 * 0.461**2 / 1e6
    for edge_motifs, hills, dales in [("kept", 24, 25), ("dropped", 8, 9)]:
        found = measured(heights, (0.461, 0.461), edge_motifs=edge_motifs)
        assert (found["Spd"], found["Svd"]) == pytest.approx((hills / area_mm2, dales / area_mm2))


def summits_by_prominence(heights, least_rise):
    """A hill for each region above (level - least_rise) whose highest points are at that level."""
    tops = []
    for level in np.unique(heights):
        regions, count = ndimage.label(heights > level - least_rise, np.ones((3, 3)))
        for region in (regions == label for label in range(1, count + 1)):
            if heights[region].max() == level and not region.all():
                tops.append(level)
    return tops


@given(
    arrays(np.int8, (7, 8), elements=st.integers(0, 6), fill=st.nothing()),
    st.sampled_from([0.5, 1, 2, 3.5]),
    st.sampled_from([(1, 1), (1, 5)]),
)
def test_pruning_leaves_the_summits_that_are_prominent_enough(heights, least_rise, pitch_um):
    framed = np.pad(heights.astype(float), 1, constant_values=np.nan)
    hills = Hills(framed, pitch_um, least_rise)
    assert sorted(framed.flat[hills.summits]) == summits_by_prominence(heights, least_rise)
    assert hills.points.sum() in (0, heights.size)


@pytest.mark.parametrize("seed", range(4))
def test_pruning_agrees_with_prominence_where_no_two_points_are_level(seed):
    heights = np.random.default_rng(seed).normal(size=(14, 17))
    framed = np.pad(heights, 1, constant_values=np.nan)
    summits = Hills(framed, (1, 2), 0.7).summits
    assert sorted(framed.flat[summits]) == summits_by_prominence(heights, 0.7)


def test_flat_tops_are_one_hill_each_and_share_a_flat_floor():
    heights = np.tile(np.pad(np.ones((5, 5)), 8), (5, 5))
    found = measured(heights, edge_motifs="dropped")
    assert found["Spd"] == pytest.approx(9e6 / 104**2)
    assert found["Sha"] == pytest.approx(21**2, rel=0.01)
    assert (found["Shv"], found["Spc"]) == pytest.approx((25, 0))
    assert (found["Svd"], found["S5v"], found["S10z"], found["Sda"]) == (0, None, None, None)


def test_a_flat_surface_has_no_motifs_and_no_wavelength():
    found = measured(np.zeros((9, 9)), names=(*MOTIFS, "Ssw"))
    assert found == dict.fromkeys(found) | {"Spd": 0, "Svd": 0}


@pytest.mark.parametrize("edge_motifs", ["kept", "dropped"])
def test_narrow_gaps_neither_split_hills_nor_change_their_density(edge_motifs):
    whole = egg_crate()
    heights = np.where(np.random.default_rng(0).random(whole.shape) < 0.1, np.nan, whole)
    heights[:, 38] = np.nan
    expected = measured(whole, (0.5, 0.5), edge_motifs=edge_motifs)
    assert measured(heights, (0.5, 0.5), edge_motifs=edge_motifs) == pytest.approx(expected, 0.01)


@pytest.mark.parametrize("edge_motifs", ["kept", "dropped"])
def test_missing_points_around_a_map_are_outside_it(edge_motifs):
    expected = measured(egg_crate(), (0.5, 0.5), edge_motifs=edge_motifs)
    padded = np.pad(egg_crate(), 20, constant_values=np.nan)
    padded[5, 5] = 0  # a stray point is no hill
    assert measured(padded, (0.5, 0.5), edge_motifs=edge_motifs) == pytest.approx(expected, 0.005)


def test_the_material_ratio_is_read_at_the_recipe_s_levels():
    ratios = np.linspace(0, 100, 20000)
    heights = np.interp(ratios, [0, 3, 10, 80, 92, 100], [4, 2.2, 1, -1, -2.2, -4]).reshape(100, -1)
    names = ("Smr", "Smc", "Sdc")
    found = measured(heights, names=names, smc_pct=30)  # the mean is -0.235
    assert found == pytest.approx({"Smr": 53.225, "Smc": 0.66357, "Sdc": 3}, rel=5e-4)
    found = measured(
        heights, names=names, level_from="highest", smr_level_um=-1, smc_pct=30, sdc_pct=(2.5, 50)
    )
    assert found == pytest.approx({"Smr": 5 / 3, "Smc": 3 / 7 - 4, "Sdc": 2.64286}, rel=3e-3)
    assert measured(heights, names=names, smr_level_um=0.235)["Smr"] == pytest.approx(45, abs=0.02)


@pytest.mark.parametrize(
    ("wavelength_um", "angle_deg"), [(16, 0), (17.3, 0), (23, 90), (11.1, 125), (9.4, 88)]
)
def test_ssw_is_the_wavelength_of_the_largest_wave(wavelength_um, angle_deg):
    y, x = grid((120, 256), (1, 0.5))
    across = x * np.cos(np.radians(angle_deg)) + y * np.sin(np.radians(angle_deg))
    heights = np.sin(2 * np.pi * across / wavelength_um + 1) + 0.3 * np.sin(x + y)
    assert measured(heights, (1, 0.5), ["Ssw"])["Ssw"] == pytest.approx(wavelength_um, rel=0.004)


@needs_public_data
@pytest.mark.parametrize(
    "case",
    [case for case in CASES if case["topic"] in ("feature", "material_ratio") and "file" in case],
    ids=lambda case: case["id"],
)
def test_real_surfaces_agree_with_another_program(case):
    surface = surfgrade.read(PUBLIC / "references" / case["file"])
    scale = 1e-3 if case["file"].endswith(".tmd") else 1  # that program reads TMD's mm as µm
    stated = case["settings"]
    names = [name for name in case["values"] if name in AREAL_UNITS]
    found = measured(
        surface.heights_um * scale,
        tuple(step * scale for step in surface.pitch_um),
        names,
        form_degree=1,
        pruning_pct=stated.get("wolf_pruning_pct_of_Sz", 5),
        edge_motifs=stated.get("edge_motifs", "kept"),
        smr_level_um=stated.get("Smr_level_um_above_mean", 0),
    )
    for name in names:
        expected = case["values"][name]
        value = expected["value"] * (1e6 if expected["unit"] == "1/um^2" else 1)
        assert found[name] == pytest.approx(value, **expected["tolerance"]), name


def test_each_parameter_alone_has_the_value_that_it_has_among_all():
    heights = ndimage.gaussian_filter(np.random.default_rng(1).normal(size=(48, 64)), 2)
    together = measured(heights, names=AREAL_UNITS)
    assert None not in together.values()
    for name, value in together.items():
        assert measured(heights, names=[name]) == pytest.approx({name: value}, rel=1e-12)


def test_a_recipe_does_not_pay_for_parameters_that_it_leaves_out(monkeypatch):
    for step in (
        "hybrid_parameters",
        "correlation_parameters",
        "direction_deg",
        "motifs",
        "sorted_heights",
    ):
        monkeypatch.setattr(parameters, step, None)
    assert measured(egg_crate(), names=["Sq"]) == pytest.approx({"Sq": 0.5})


def test_a_recipe_file_chooses_parameters_and_names_its_bands_as_the_trade_does(tmp_path):
    surfgrade.write(tile := tmp_path / "a.x3p", surfgrade.HeightMap(egg_crate(), (0.5, 0.5)))
    (recipe := tmp_path / "r.toml").write_text(
        '[texture]\nparameters = ["Spd", "Sa"]\nbands = { Wa = {}, We = { short_um = 1e4 } }'
    )
    (result,) = json_lines("measure", tile, "--recipe", recipe)
    assert list(result["features"]) == ["Wa.Spd", "Wa.Sa", "We.Spd", "We.Sa"]
    assert "1/mm²" in command("measure", tile, "--recipe", recipe).stdout
    in_fields = command("measure", tile, "--recipe", recipe, "--field-mm", 0.04).stdout
    assert "Wa.Spd in 1/mm²" in in_fields


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('parameters = ["SPD"]', "'SPD' is not an areal parameter"),
        ('parameters = ["Sq", "Sq"]', "Sq is named twice"),
        ("parameters = []", "texture.parameters"),
        ("pruning_pct = 101", "texture.pruning_pct"),
        ("sdc_pct = [90, 10]", "smaller number first"),
        ('level_from = "highest"\nsmr_level_um = 1', "must be negative"),
        ("bands = { Wa = {}, WA = {} }", "differ only in their capitals"),
    ],
)
def test_a_mistake_in_the_recipe_is_named(tmp_path, line, message):
    (recipe := tmp_path / "r.toml").write_text(f"[texture]\n{line}")
    assert message in command("measure", "absent.x3p", "--recipe", recipe, status=1).stderr
