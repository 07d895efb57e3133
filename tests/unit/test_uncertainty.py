"""Recipe versions, and what is done with the resolution and the uncertainty of heaps from photos.

The measurements are made up, so that the right answers follow from how they were made.
"""

import msgspec
import numpy as np
import pytest
from msgspec.structs import replace

import surfgrade
from heaps_by_hand import POWDER, heap, heaps, model_of
from inline import json_lines
from inline import surfgrade as command
from surfgrade.analysis.grading import repeatability
from surfgrade.analysis.grading.summary import summary
from surfgrade.analysis.photos.mat import standard_mat
from surfgrade.analysis.pipeline import Options, Recipes, engines, measure_sample
from surfgrade.analysis.quality.criteria import Criteria
from surfgrade.analysis.quality.limits import spec_of
from surfgrade.analysis.recipes import BUILT_IN, Recipe, load_recipe
from surfgrade.analysis.sample_input import PhotoSet
from surfgrade.analysis.tables.features import write_measurements
from surfgrade.api.measurer import Measurer

OLD_DIGEST = "d512d19077010ed9da338c820958482013050920661892e946525bac7259defb"


@pytest.fixture(scope="module")
def model():
    return model_of(heaps())


@pytest.fixture(scope="module")
def old_model():
    return model_of(heaps(version=1), method="ordinal")


def cone(**marks):
    y, x = np.mgrid[-13:13:0.14, -13:13:0.14]
    heights_um = 8e3 * np.maximum(1 - np.hypot(x, y) / 10, 0) + 20 * np.sin(9 * x) * np.sin(3 * y)
    return surfgrade.HeightMap(heights_um, (140, 140), **marks)


def judged(sample, limits, model=None):
    return Criteria(spec_of(limits), model).judge(sample)


def test_a_file_has_the_latest_version_and_a_stored_copy_the_first(tmp_path):
    text = BUILT_IN["powder"].read_text().replace("version = 2", "")
    for stated, version in (("", 2), ("version = 1", 1), ("version = 2", 2)):
        (tmp_path / "own.toml").write_text(f"{stated}\n{text}")
        recipe = load_recipe(tmp_path / "own.toml")
        assert recipe.version == version
        assert (recipe.digest == OLD_DIGEST) == (version == 1)
    stored = msgspec.json.encode(POWDER.at_version(1))
    assert b"version" not in stored
    assert msgspec.json.decode(stored, type=Recipe).digest == OLD_DIGEST
    (tmp_path / "own.toml").write_text(f"version = 3\n{text}")
    with pytest.raises(surfgrade.InputError, match="version"):
        load_recipe(tmp_path / "own.toml")


@pytest.mark.parametrize("ending", [".x3p", ".sdf", ".datx", ".ply"])
def test_a_saved_surface_keeps_its_resolution(tmp_path, ending):
    made = surfgrade.Reconstruction(cone(resolution_um=620.5), views=[])
    path = tmp_path / f"heap{ending}"
    surfgrade.write(path, made.mesh if ending == ".ply" else made.surface)
    assert surfgrade.read(path).resolution_um == 620.5


def test_bands_that_the_photos_did_not_hold_are_null_whatever_the_recipe_s_version():
    scanned = surfgrade.measure(cone(), POWDER)
    assert scanned.features["WB.Sq"] > 0
    assert (scanned.recipe_digest, scanned.resolution_um) == (OLD_DIGEST, None)
    for recipe in (POWDER, POWDER.at_version(1)):
        measured = surfgrade.measure(cone(resolution_um=620), recipe)
        assert measured.features["WB.Sq"] is None
        assert measured.features["WC.Sq"] == scanned.features["WC.Sq"]
        assert (measured.recipe_digest, measured.sampling_um) == (POWDER.digest, (500, 500))


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("engine", [None, engines.BuiltInEngine()], ids=["command", "worker"])
def test_the_recipe_s_version_reaches_the_engine(monkeypatch, version, engine):
    def refuse(*_, version, **__):
        raise surfgrade.InputError(f"asked for version {version}")

    monkeypatch.setattr(engines, "reconstruct_photos", refuse)
    recipes = Recipes.only(POWDER.at_version(version))
    with pytest.raises(surfgrade.InputError, match=f"asked for version {version}"):
        measure_sample(PhotoSet(mat=standard_mat()), [], recipes, Options(engine=engine))


def test_measure_shows_both_to_people_and_to_programs(tmp_path, monkeypatch):
    surfgrade.write(tmp_path / "heap.x3p", cone())
    monkeypatch.setattr(Measurer, "measure", lambda *_: [heap(1)])
    text = command("measure", tmp_path / "heap.x3p").stdout
    assert all(words in text for words in ("resolution 280 µm", "60 ± 1.2", "19 times in 20"))
    (result,) = json_lines("measure", tmp_path / "heap.x3p")
    assert (result["resolution_um"], result["uncertainty"]["WC.Sq"]) == (280, 1.2)
    assert surfgrade.to_dataframe(heap(1))["uncertainty.WC.Sq"].item() == 1.2


def test_neither_version_grades_the_other_s_numbers(model, old_model):
    assert (model.recipe.version, old_model.recipe.version) == (2, 1)
    assert (model.judge(heap(2)).grade, old_model.judge(heap(2, version=1)).grade) == ("2", "2")
    for verdict in (model.judge(heap(2, version=1)), old_model.judge(heap(2))):
        assert verdict.grade is None
        assert "recipe version 2" in verdict.reason
    from_bare_table = replace(old_model, recipe=None)
    assert "recipe version 2" in from_bare_table.judge(replace(heap(2), recipe_digest=None)).reason
    with pytest.raises(surfgrade.InputError, match="do not mean the same"):
        model_of(heaps() + heaps(version=1))


def test_the_user_of_an_old_photo_model_is_told(tmp_path, model, old_model, caplog):
    assert "old method" in str(summary(old_model))
    assert "old method" not in str(summary(model))
    old_model.save(tmp_path / "old.json")
    write_measurements(tmp_path / "old.csv", [heap(1, version=1)])
    (verdict,) = surfgrade.grade_all(tmp_path / "old.csv", tmp_path / "old.json", recipe="powder")
    assert verdict.grade == "1"
    assert "old method" in caplog.text


@pytest.mark.parametrize(
    ("limits", "passed", "near"),
    [
        ({"WC.Sq": {"max": 41}}, True, ["WC.Sq"]),
        ({"WC.Sq": {"max": 39}}, False, ["WC.Sq"]),
        ({"WC.Sq": {"min": 39.5, "max": 40.5}}, True, ["WC.Sq"]),
        ({"WC.Sq": {"min": 41, "max": 41.5}}, False, ["WC.Sq"]),
        ({"WC.Sq": {"min": 37, "max": 43}}, True, []),
        ({"WC.Sq": {"max": 37}}, False, []),
        ({"WC.Sq": {"max": 39}, "WD.Sq": {"max": 1}}, False, []),  # it fails for certain
        ({"WC.Sq": {"max": 39}, "WB.Sz": {"max": 1}}, False, []),  # undefined
    ],
)
def test_a_verdict_within_its_uncertainty_of_a_limit_says_so(limits, passed, near):
    sample = replace(heap(0), features={"WC.Sq": 40.0, "WD.Sq": 90.0}, uncertainty={"WC.Sq": 2.0})
    verdict = judged(sample, limits)
    assert (verdict.passed, verdict.near_limits, bool(verdict.caution)) == (
        passed,
        near,
        bool(near),
    )
    if near:
        assert "WC.Sq may be 38 to 42 µm" in verdict.caution


def test_the_range_of_an_estimate_follows_the_law_of_propagation():
    model = model_of(heaps(), quantity="level")
    sample = heap(1.5)
    fitted = model.classifier
    values = np.array([sample.features[name] for name in fitted.features])
    widths = np.array([sample.uncertainty.get(name, 0) for name in fitted.features])
    is_logged = [floor is not None for floor in fitted.scaling.floors]
    terms = (
        np.divide(fitted.weights, fitted.scaling.scale) * widths / np.where(is_logged, values, 1)
    )
    low, high = model.judge(sample).score_range
    assert (high - low) / 2 == pytest.approx(
        max(np.hypot.reduce(terms), abs(terms.sum())), rel=0.01
    )
    assert model.judge(heap(1.5, share=0.4)).reason_code == "too_uncertain"


@pytest.mark.parametrize("method", ["ordinal", "blend", "linear", "squid", "svm"])
def test_a_limit_on_the_score_is_near_if_the_features_could_cross_it(method):
    model = model_of(heaps(each=6), method=method)
    limits = {"score": {"max": 1.5}}
    levels = np.linspace(1, 2, 21)
    border = next(level for level in levels if not judged(heap(level), limits, model).passed)
    # A grade is 50% rougher than the one before, so 4% is a tenth of a grade.
    near = judged(heap(border, share=0.04), limits, model)
    assert (near.passed, near.near_limits) == (False, ["score"])
    assert near.score_range[0] <= 1.5 < near.score_range[1]
    assert near.possible_grades == ["1", "2"]
    assert [judged(heap(level), limits, model).near_limits for level in (1, 2)] == [[], []]


def test_training_passes_over_what_a_rig_cannot_repeat(model):
    assert model.left_out == {
        "WB.Sq": repeatability.TOO_FINE,
        "WC.Sku": repeatability.SOMETIMES_MISSING,
        "heap.repose_deg": repeatability.TOO_UNCERTAIN,
        "heap.colour_l": repeatability.DEPENDS_ON_LIGHT,
    }
    assert {"heap.colour_b", "heap.density_g_ml"} <= set(model.envelope.features)
    assert model.rigs.resolution_um == (280, 280)
    widths = [each.measurement.uncertainty["WC.Sq"] for each in heaps()]
    assert model.rigs.uncertainty["WC.Sq"] == (min(widths), max(widths))


def test_a_model_for_its_own_rig_uses_the_fine_band_and_asks_for_it():
    model = model_of(heaps(), own_rig=True, method="ordinal")
    assert {"WB.Sq", "heap.colour_l"} <= set(model.envelope.features)
    assert "needs band WB" in model.judge(heap(1, resolution_um=700)).reason


def test_a_model_travels_to_a_coarser_rig_with_other_lamps(model):
    for level in range(4):
        sample = heap(level, resolution_um=900, share=0.035)
        features = {
            name: value + sample.uncertainty.get(name, 0) * 0.9 if value else value
            for name, value in sample.features.items()
        }
        features["heap.colour_l"] -= 12
        assert model.judge(replace(sample, features=features)).grade == str(level)


def test_a_model_declines_what_was_not_shown_to_work(model):
    assert "1400 µm" in model.judge(heap(1, resolution_um=1400)).reason
    blurred = judged(heap(1.4, share=0.25), {"score": {"max": 2.5}}, model)
    assert (blurred.grade, blurred.passed, blurred.reason_code) == (None, None, "too_uncertain")
    assert "in training" in blurred.why
    foreign = heap(1, share=10)
    foreign = replace(foreign, features=foreign.features | {"WC.Sq": 400.0})
    assert model.judge(foreign).reason_code == "unlike_training"


@pytest.mark.parametrize("with_units", [False, True])
def test_tables_carry_both_through_train_grade_and_the_report(tmp_path, model, with_units):
    examples = heaps()
    table = tmp_path / "heaps.csv"
    write_measurements(table, [each.measurement for each in examples], with_units=with_units)
    header, *rows = table.read_text().splitlines()
    graded = [f"{row},{each.grade}" for row, each in zip(rows, examples, strict=True)]
    table.write_text("\n".join([f"{header},grade", *graded]))
    again = surfgrade.train(table, tmp_path / "model.json", method="ordinal")
    assert (again.rigs, again.left_out) == (model.rigs, model.left_out)

    sample = heap(1)
    write_measurements(table, [sample], with_units=with_units)
    spec = tmp_path / "spec.toml"
    spec.write_text(f'[limits]\n"WC.Sq" = {{ max = {1.01 * sample.features["WC.Sq"]} }}')
    arguments = ("grade", table, "--model", tmp_path / "model.json", "--spec", spec)
    (result,) = json_lines(*arguments, "--csv", tmp_path / "verdicts.csv")
    assert (result["near_limits"], result["resolution_um"]) == (["WC.Sq"], 280)
    assert result["uncertainty"]["WC.Sq"] == sample.uncertainty["WC.Sq"]
    assert "this pass is not certain" in (tmp_path / "verdicts.csv").read_text()
    report = tmp_path / "report.html"
    assert "this pass is not certain" in str(command(*arguments, "--report", report))
    assert "pass, not certain" in report.read_text()
    assert "60 ± 1.2" in report.read_text()
