"""Volume and density are given only for a known scale and a stated mass."""

import msgspec
import numpy as np
import pytest

import surfgrade
from inline import json_lines
from surfgrade.analysis.photos.mat import MatScale
from surfgrade.analysis.pipeline.surfaces import measure_surface
from surfgrade.analysis.recipes import BUILT_IN, Recipe, load_recipe

VOLUME = "heap.volume_ml"
DENSITY = "heap.density_g_ml"
VOLUME_ML = np.pi * 20**2 * 15 / 3e3
# As release 0.2.0 wrote them into its models and tables.
OLD_POWDER = """{"name": "powder", "normals": {"edge_mm": 0.5, "foot_mm": 2.0},
"heap": {"pitch_mm": 0.125, "dose_g": 80.0, "bands": {"WB": {"short_um": 300.0, "long_um": 1000.0},
"WC": {"short_um": 1000.0, "long_um": 3000.0}, "WD": {"short_um": 3000.0, "long_um": 10000.0}}}}"""
OLD_DIGEST = "d512d19077010ed9da338c820958482013050920661892e946525bac7259defb"


def cone(**marks):
    y, x = np.mgrid[-26:26:0.4, -26:26:0.4]
    return surfgrade.HeightMap(15e3 * np.maximum(1 - np.hypot(x, y) / 20, 0), (400, 400), **marks)


def test_the_80_g_in_an_old_model_s_recipe_were_never_stated():
    for recipe in (load_recipe("powder"), msgspec.json.decode(OLD_POWDER, type=Recipe)):
        measured = surfgrade.measure(cone(), recipe)
        assert (measured.features[DENSITY], measured.dose_g) == (None, None)
        assert measured.nominal[DENSITY] == pytest.approx(80 / VOLUME_ML, rel=2e-3)
        assert measured.recipe_digest == OLD_DIGEST


@pytest.mark.parametrize("recipe_g", [50, 80])
def test_a_user_s_recipe_states_a_mass_and_the_sample_s_own_goes_first(tmp_path, recipe_g):
    recipe = tmp_path / "powder.toml"
    text = BUILT_IN["powder"].read_text()
    recipe.write_text(text.replace("[heap]", f"[heap]\ndose_g = {recipe_g}"))
    density = surfgrade.measure(cone(), recipe).features[DENSITY]
    assert density == pytest.approx(recipe_g / VOLUME_ML, rel=2e-3)
    surfgrade.write(tmp_path / "heap.x3p", cone())
    (result,) = json_lines("measure", tmp_path / "heap.x3p", "--recipe", recipe, "--dose-g", "3.5")
    assert result["features"][DENSITY] == pytest.approx(3.5 / VOLUME_ML, rel=2e-3)
    assert result["dose_g"] == 3.5
    assert "nominal" not in result


@pytest.mark.parametrize("dose_g", [0, -80, np.nan, np.inf])
def test_an_impossible_mass_is_refused(dose_g):
    with pytest.raises(surfgrade.InputError, match="is not possible"):
        surfgrade.measure(cone(), "powder", dose_g=dose_g)


def test_old_models_see_the_volume_that_the_unmeasured_print_gave():
    scale = MatScale("measured", 0.97, 0.97)
    measured = measure_surface(cone(), load_recipe("powder"), mat_scale=scale)
    assert measured.features[VOLUME] == pytest.approx(VOLUME_ML, rel=2e-3)
    assert measured.nominal[VOLUME] == pytest.approx(VOLUME_ML / 0.97**3, rel=2e-3)


@pytest.mark.parametrize("ending", [".x3p", ".ply"])
def test_a_saved_surface_from_an_unmeasured_mat_gives_no_volume(tmp_path, ending):
    made = surfgrade.Reconstruction(cone(nominal_scale=True), views=[])
    path = tmp_path / f"heap{ending}"
    surfgrade.write(path, made.mesh if ending == ".ply" else made.surface)
    measured = surfgrade.measure(path, "powder", dose_g=80)
    assert (measured.features[VOLUME], measured.features[DENSITY]) == (None, None)
    assert measured.mat_scale.source == "unmeasured"


def test_an_old_model_that_uses_the_density_goes_on_grading(tmp_path):
    (tmp_path / "old.csv").write_text(
        f"file,recipe,recipe_digest,grade,{VOLUME},{DENSITY}\n"
        + "".join(
            f"{grade}{n},powder,{OLD_DIGEST},{grade},{ml + n / 5},{80 / (ml + n / 5)}\n"
            for grade, ml in (("small", 5.8), ("large", 12))
            for n in range(6)
        )
    )
    model = msgspec.structs.replace(surfgrade.train(tmp_path / "old.csv"), format_version=2)
    assert DENSITY in model.classifier.features
    unmeasured = surfgrade.measure(cone(nominal_scale=True), "powder")
    as_a_row = msgspec.structs.replace(surfgrade.measure(cone(), "powder"), nominal={})
    for measured in (unmeasured, as_a_row):
        verdict = model.judge(msgspec.structs.replace(measured, sampling_um=None))
        assert (verdict.grade, verdict.features[DENSITY]) == ("small", None)
