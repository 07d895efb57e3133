"""Limits alone, or with a model, give a verdict that says why."""

import csv
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import surfgrade as sg
from inline import json_lines, surfgrade
from surfgrade.analysis.quality.criteria import Criteria
from surfgrade.analysis.quality.feature_names import features_of
from surfgrade.analysis.quality.limits import GoodSamples, Limit, Spec, Violation, spec_of
from surfgrade.analysis.recipes import load_recipe


def measured(features, **others):
    return sg.Measurement(recipe="", features=features, **others)


def spec_file(folder, *lines):
    path = folder / "spec.toml"
    path.write_text("\n".join(["[limits]", *lines]))
    return path


def ripple(amplitudes_um):
    """A sine wave of whole periods, whose Sq is its amplitude over the root of 2."""
    heights = np.cos(2 * np.pi * (np.arange(128) + 0.5) / 16) * np.ones((128, 1)) * amplitudes_um
    return sg.HeightMap(heights.astype(np.float32), (10.0, 10.0))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Estimates moisture, which is ten times x."""
    table = tmp_path_factory.mktemp("limits") / "lab.csv"
    noise = np.random.default_rng(0).normal(0, 0.1, 30)
    rows = [f"{x:.3f},{10 * x + e:.3f}" for x, e in zip(np.linspace(0, 1, 30), noise, strict=True)]
    table.write_text("\n".join(["x,moisture", *rows]))
    return sg.train(table, quantity="moisture")


@given(st.floats() | st.none(), st.floats(-1e9, 1e9), st.floats(0, 1e9))
def test_only_a_value_within_its_limits_passes(value, least, width):
    criteria = Criteria(Spec({"x": Limit(least, least + width)}))

    verdict = criteria.judge(measured({"x": value}))

    assert verdict.passed is (value is not None and least <= value <= least + width)
    assert bool(verdict.violations) == bool(verdict.why) == (not verdict.passed)


def test_a_failure_is_explained_with_what_good_samples_had():
    good = GoodSamples(count=12, ranges={"heap.lump_count": (80, 123)})
    spec = Spec({"heap.lump_count": Limit(max=140), "WB.Sq": Limit(min=0.1)}, good)

    verdict = Criteria(spec).judge(measured({"heap.lump_count": 195.0, "WB.Sq": 0.099999}))

    assert verdict.why == (
        "195 lumps; the limit is 140, and passing heaps had at most 123. "
        "Also, WB.Sq is 0.099999 µm; the lower limit is 0.1 µm"
    )


@pytest.mark.parametrize("fault", [{"reason": "the photos are blurred"}, {"valid_fraction": 0.2}])
def test_an_unsound_measurement_has_no_verdict(fault):
    verdict = Criteria(Spec({"x": Limit(max=1)})).judge(measured({"x": 0.5}, **fault))

    assert verdict.passed is None
    assert verdict.reason
    assert verdict.why


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('"P.Sq" = { min = 2, max = 1 }', "P.Sq: min 2 is above max 1"),
        ('"P.Sq" = { max = nan }', "P.Sq: a limit must be a finite number"),
        ('"P.Sq" = { max = "0.1 µm" }', "P.Sq: min and max must be plain numbers"),
        ('"P.Sq" = { maximum = 1 }', "only min and max"),
        ('"P.Sq" = {}', "needs a min, a max or both"),
        ('"P.Sq" = 0.1', "must name its min or max"),
        ('"p.sq" = { max = 1 }', "did you mean P.Sq?"),
        ('"P.Sq" = { max = 1 }\nP.Sq = { min = 0 }', "two limits"),
        ('"heap.lump_count" = { max = 1 }', "recipe coating has no such feature"),
        ("score = { min = 1 }", "only a model gives one"),
        ("", "[limits] is empty"),
    ],
)
def test_bad_limits_are_refused(tmp_path, line, message):
    sg.write(tmp_path / "a.x3p", ripple(1))

    result = surfgrade("grade", tmp_path / "a.x3p", "--spec", spec_file(tmp_path, line), status=1)

    assert message in result.stderr
    assert not result.stdout


def test_limits_alone_grade_files_into_json_a_table_and_a_report(tmp_path):
    files = [tmp_path / "fine.x3p", tmp_path / "rough.x3p"]
    sg.write(files[0], ripple(0.1))
    sg.write(files[1], ripple(1.0))
    spec = spec_file(tmp_path, "P.Sq = { max = 0.5 }")
    outputs = ["--csv", tmp_path / "out.csv", "--report", tmp_path / "out.html"]

    fine, rough = json_lines("grade", *files, "--spec", spec, "--recipe", "raw", *outputs)

    assert (fine["passed"], fine["violations"]) == (True, [])
    value = pytest.approx(math.sqrt(0.5), rel=1e-3)
    assert rough["violations"] == [{"feature": "P.Sq", "value": value, "min": None, "max": 0.5}]
    rows = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    assert [(row["passed"], row["violations"]) for row in rows] == [("true", ""), ("false", "P.Sq")]
    assert "P.Sq is 0.7071 µm; the limit is 0.5 µm" in (tmp_path / "out.html").read_text()


def test_a_limit_on_a_band_that_the_map_is_too_small_for_fails():
    verdict = sg.grade(ripple(1), spec={"WE.Sq": {"max": 100}})

    assert verdict.passed is False
    assert verdict.violations == [Violation("WE.Sq", None, None, 100)]


def test_one_bad_field_fails_its_map(tmp_path):
    amplitudes_um = np.full((128, 128), 0.1)
    amplitudes_um[64:, 64:] = 1
    sg.write(tmp_path / "a.x3p", ripple(amplitudes_um))
    options = ["--spec", spec_file(tmp_path, "P.Sq.max = 0.5"), "--recipe", "raw"]

    text = surfgrade("grade", tmp_path / "a.x3p", *options, "--field-mm", 0.64).stdout

    assert "all fields together: FAIL: in 1 of 4 fields" in text


def test_a_table_is_judged_in_the_units_of_the_limits(tmp_path):
    table = tmp_path / "lab.csv"
    table.write_text("sample;WB Sq [nm];moisture\na;90,5;3\nb;110,5;3\nc;;3\n")
    spec = {"WB.Sq": {"max": 0.1}, "moisture": {"max": 4}}

    assert [each.passed for each in sg.grade_all([table], spec=spec)] == [True, False, False]
    (error,) = sg.grade_all([table], spec={"WB.Sa": {"max": 1}})
    assert "this table has no such feature" in str(error)


def test_the_models_own_limits_and_the_products_both_apply(model):
    spec = spec_of({"score": {"min": 3}, "y": {"max": 1}})
    criteria = Criteria(spec, sg.adjust(model, pass_to=7))

    def missed(x, y):
        verdict = criteria.judge(measured({"x": x, "y": y}))
        return verdict.passed, [(each.feature, each.min, each.max) for each in verdict.violations]

    assert missed(0.5, 0) == (True, [])
    assert missed(0.2, 0) == missed(0.8, 0) == (False, [("score", 3, 7)])
    assert missed(0.5, 2) == (False, [("y", None, 1)])
    assert missed(None, 0) == (None, [])
    with pytest.raises(sg.InputError, match="no score could pass"):
        Criteria(spec, sg.adjust(model, pass_to=2))


def test_a_stitch_must_meet_limits_as_a_whole_and_satisfy_the_model_in_its_fields(model):
    criteria = Criteria(spec_of({"score": {"max": 7}, "WD.Sq": {"max": 1}}), model)

    def passed(wd_sq, x):
        fields = [measured({"x": x, "WD.Sq": None})] * 3
        return criteria.judge_stitch(measured({"WD.Sq": wd_sq}), fields)[0].passed

    assert [passed(0.5, 0.5), passed(2.0, 0.5), passed(0.5, 0.9)] == [True, False, False]


def test_the_names_that_limits_are_checked_against_are_those_measured():
    y_mm, x_mm = np.mgrid[-25:25:0.25, -25:25:0.25]
    cone_um = 700 * np.maximum(18 - np.hypot(y_mm, x_mm), 0)
    heap = sg.HeightMap(cone_um.astype(np.float32), (250.0, 250.0))

    for surface, name in ((ripple(1), "coating"), (heap, "powder")):
        assert set(features_of(load_recipe(name))) == set(sg.measure(surface, name).features)


def test_setting_a_limit_on_the_score_shows_its_error_rates(model, tmp_path):
    model.save(tmp_path / "m.json")
    (tmp_path / "new.csv").write_text("sample,x\na,0.9\n")
    spec = spec_file(tmp_path, "score = { max = 7 }")

    graded = surfgrade(
        "grade", tmp_path / "new.csv", "--model", tmp_path / "m.json", "--spec", spec
    )
    adjusted = surfgrade(
        "adjust", tmp_path / "m.json", "--out", tmp_path / "a.json", "--pass-to", 7
    )

    assert "FAIL: the score is" in graded.stdout
    for output in (graded.stdout, adjusted.stdout):
        assert "False passes:" in output
        assert "False fails:" in output
