"""What passes and what fails: the ends of the scale, defects, stitches and released models."""

import json

import numpy as np
import pytest
from msgspec import structs

import surfgrade
from harness import ROOT
from labelled import RAW, ladder, measured, trained
from surfgrade.analysis.grading import defects
from surfgrade.analysis.grading.examples import Example
from surfgrade.analysis.grading.model import load_model
from surfgrade.analysis.grading.stitch import stitch_verdict
from surfgrade.analysis.grading.training import ModelOptions, train_model

RELEASED = ROOT / "tests" / "released" / "model-2"
METHODS = ["ordinal", "linear", "squid", "svm"]
NO_DEFECTS = dict.fromkeys(defects.FEATURES, 0.0)


def like(grade, **changes):
    """A sample in the middle of a grade of `ladder`, or beyond its grades 0 to 3."""
    return measured([10 + grade] * 6, **changes)


def with_pits(sample, count, depth_um=5.0, side_mm=6.0):
    pits = {
        "defects.pit_count": count,
        "defects.pit_depth_max_um": depth_um if count else 0.0,
        "defects.pit_diameter_max_um": 100.0 if count else 0.0,
    }
    return structs.replace(sample, features=sample.features | NO_DEFECTS | pits, side_mm=side_mm)


@pytest.fixture(scope="module", params=[*METHODS, "quantity"])
def any_model(request):
    values, labels = ladder(0, 5, 0.1)
    if request.param == "quantity":
        return trained(values, labels.astype(float).tolist(), quantity="moisture")
    return trained(values, labels, request.param)


@pytest.fixture(scope="module")
def model():
    """Grade 0 has up to 9 pits in a field, grade 1 up to 4, and grades 2 and 3 up to 1."""
    values, labels = ladder(0, 5, 0.1)
    examples = [
        Example(with_pits(measured(row), [9, 4, 1, 1][label] if n < 4 else 0), str(label), str(n))
        for n, (row, label) in enumerate(zip(values, labels, strict=True))
    ]
    return train_model(examples, [RAW], ModelOptions(method="ordinal")).model


@pytest.mark.parametrize(
    ("limits", "below", "above"),
    [
        ({"pass_from": 1.5}, False, None),
        ({"pass_to": 1.5}, None, False),
        ({"pass_from": 0.5, "pass_to": 2.5}, False, False),
        ({}, None, None),
    ],
)
def test_a_sample_beyond_a_failing_end_fails_without_a_grade(any_model, limits, below, above):
    limited = surfgrade.adjust(any_model, **limits)
    for grade, passed in [(-4, below), (-9.5, below), (-30, below), (8, above), (500, above)]:
        verdict = limited.judge(like(grade))
        assert (verdict.grade, verdict.score, verdict.passed) == (None, None, passed)
        assert ("failing end" in verdict.reason) == (passed is False)


def test_no_method_passes_a_sample_anywhere_past_the_failing_grade(any_model):
    limited = surfgrade.adjust(any_model, pass_from=1.5)
    assert {limited.judge(like(grade)).passed for grade in np.linspace(-9, 1, 41)} == {False}


@pytest.mark.parametrize(
    "sample",
    [
        like(-5, valid_fraction=0.3),
        like(-5, sampling_um=(9.0, 9.0)),
        like(-5, reason="blurred"),
        measured([2, 30] * 3),
        measured([np.nan] * 6),
    ],
)
def test_a_badly_measured_or_foreign_sample_neither_passes_nor_fails(any_model, sample):
    verdict = surfgrade.adjust(any_model, pass_from=0.5, pass_to=2.5).judge(sample)
    assert (verdict.grade, verdict.passed) == (None, None)


@pytest.mark.parametrize("name", [*METHODS, "quantity"])
def test_a_model_of_format_2_grades_as_it_did_and_fails_what_is_beyond_its_scale(name):
    then = json.loads((RELEASED / "verdicts.json").read_text())[name]
    assert load_model(RELEASED / f"{name}.json").digest == then["digest"]
    verdicts = list(surfgrade.grade_all(RELEASED / "rows.csv", RELEASED / f"{name}.json"))
    # The scale is 3 to 9. Row 8 is like -2 and row 9 like 16. Grades pass from 6.5, moisture to 6.
    beyond = 9 if name == "quantity" else 8
    for row, (now, was) in enumerate(zip(verdicts, then["verdicts"], strict=True)):
        if row == beyond:
            assert (was["passed"], now.passed, now.grade) == (None, False, None)
        else:
            assert {key: getattr(now, key) for key in was} == pytest.approx(was)


def test_a_released_model_judges_a_heap_whose_amount_is_unknown_as_it_did(any_model):
    known = like(2)
    unknown = structs.replace(known, features=dict.fromkeys(known.features), nominal=known.features)
    verdict = structs.replace(any_model, format_version=2).judge(unknown)
    assert verdict.score == any_model.judge(known).score
    assert verdict.features == unknown.features
    assert any_model.judge(unknown).score is None


def test_defects_are_never_inputs(model):
    inputs = [*model.classifier.features, *model.envelope.features, *model.likeness.features]
    assert not [name for name in inputs if name.startswith("defects.")]


@pytest.mark.parametrize(
    ("grade", "count", "depth_um", "result", "reason"),
    [
        (3, 0, 0, ("3", True), None),
        (3, 2, 6, ("3", True), None),  # one more, and a little deeper, is chance
        (3, 8, 5, (None, False), "8 pits, up to 5 µm deep"),
        (3, 1, 20, (None, False), "at most 5 µm deep"),
        (0, 8, 5, ("0", False), None),  # ordinary in this grade, which fails anyway
        (0, 40, 5, (None, False), "at most 9 on the same area"),
    ],
)
def test_defects_beyond_those_of_passing_grades_fail(model, grade, count, depth_um, result, reason):
    verdict = surfgrade.adjust(model, pass_from=1.5).judge(with_pits(like(grade), count, depth_um))
    assert (verdict.grade, verdict.passed) == result
    assert reason in verdict.reason if reason else verdict.reason is None


def test_without_limits_only_defects_beyond_all_training_withhold_the_grade(model):
    assert model.judge(with_pits(like(3), 8)).grade == "3"
    verdict = model.judge(with_pits(like(3), 40))
    assert (verdict.grade, verdict.passed, verdict.reason_code) == (None, None, "defects")


def test_a_kind_of_defect_that_training_never_saw_fails(model):
    sample = with_pits(like(3), 0)
    bump = {"defects.bump_count": 1.0, "defects.bump_height_max_um": 2.0}
    sample = structs.replace(sample, features=sample.features | bump)
    verdict = surfgrade.adjust(model, pass_from=1.5).judge(sample)
    assert verdict.passed is False
    assert "1 bump, up to 2 µm high" in verdict.reason
    assert "the training samples had none" in verdict.reason


@pytest.mark.parametrize(
    ("sq_um", "height_um", "passed"), [(0.01, 0.09, True), (0.5, 0.4, True), (0.5, 0.6, False)]
)
def test_a_bump_lower_than_the_texture_is_no_defect(model, sq_um, height_um, passed):
    sample = with_pits(like(3), 0)
    bump = {"P.Sq": sq_um, "defects.bump_count": 1.0, "defects.bump_height_max_um": height_um}
    sample = structs.replace(sample, features=sample.features | bump)
    assert surfgrade.adjust(model, pass_from=1.5).judge(sample).passed is passed


def test_counts_are_compared_by_area(model):
    any_size = structs.replace(surfgrade.adjust(model, pass_from=1.5), sides_mm=None)
    assert any_size.judge(with_pits(like(3), 20, side_mm=30)).passed is True
    assert any_size.judge(with_pits(like(3), 20, side_mm=6)).passed is False


def test_where_defects_cannot_be_compared_the_grade_stays_and_nothing_passes(model):
    new = surfgrade.adjust(model, pass_from=1.5)
    old = structs.replace(new, format_version=2, defects_seen=[])
    assert old.judge(with_pits(like(3), 0)).passed is True
    assert old.judge(with_pits(like(0), 3, 20)).passed is False
    for verdict, advice in [
        (old.judge(with_pits(like(3), 3, 20)), "train the model again"),
        (new.judge(like(3)), "measure it again"),
    ]:
        assert (verdict.grade, verdict.passed) == ("3", None)
        assert advice in verdict.reason


@pytest.mark.parametrize(
    ("fields", "grade", "passed"),
    [
        ("3332", "3", True),
        ("333?", "3", True),
        ("3330", "3", True),
        ("33??", None, None),
        ("0011", None, False),  # no grade has a majority, but every field fails
        ("<<<0", None, False),
        ("000<", "0", False),
        ("333<", None, False),
        ("333p", None, False),
    ],
)
def test_a_stitch_passes_only_if_most_fields_do_and_none_has_a_fault(model, fields, grade, passed):
    samples = {name: with_pits(like(int(name)), 0) for name in "0123"}
    samples["?"] = like(3, reason="blurred")
    samples["<"] = with_pits(like(-6), 0)
    samples["p"] = with_pits(like(3), 3, 20)
    limited = surfgrade.adjust(model, pass_from=1.5)
    whole = limited.judge(with_pits(like(3), 0, side_mm=30))
    verdict = stitch_verdict(whole, [limited.judge(samples[name]) for name in fields])
    assert (verdict.grade, verdict.passed) == (grade, passed)
    assert verdict.features == whole.features


def test_a_stitch_whose_passing_fields_are_a_minority_does_not_pass(model):
    limited = surfgrade.adjust(model, pass_from=2)
    fields = [limited.judge(with_pits(like(grade), 0)) for grade in (2.2, 2.2, 1.8, 0, 0)]
    verdict = stitch_verdict(limited.judge(like(2, side_mm=30)), fields)
    assert (verdict.grade, verdict.passed) == ("2", False)


def test_a_stitch_has_the_median_score_of_its_fields(any_model):
    limited = surfgrade.adjust(any_model, pass_from=1.5)
    fields = [limited.judge(like(grade)) for grade in (2.2, 1.8, 2)]
    verdict = stitch_verdict(limited.judge(like(2, reason="too large")), fields)
    assert verdict.score == pytest.approx(2, abs=0.25)
    assert verdict.passed is True
