import json

import msgspec
import numpy as np
import pytest

import surfgrade
from harness import ROOT
from labelled import NAMES, ladder, measured, trained
from surfgrade.analysis.grading.model import load_model
from surfgrade.analysis.grading.scale import in_order

RELEASED = ROOT / "tests" / "released" / "model-1"


@pytest.fixture(scope="module")
def model():
    grades = np.repeat([2, 10, 1], 8)
    values = np.random.default_rng(0).normal(10 * grades[:, None], 0.3, (24, 6))
    return trained(values, grades, product="trim")


@pytest.fixture(scope="module")
def steps():
    return trained(*ladder(0, 25))


def test_an_ordinary_sample_is_graded_also_after_saving(model, tmp_path):
    model.save(tmp_path / "model.json")
    loaded = load_model(tmp_path / "model.json")
    verdict = loaded.judge(measured([20.1] * 6), "Trim")
    assert (model.grades, loaded.digest) == (["1", "2", "10"], model.digest)
    assert (verdict.grade, verdict.reason, verdict.passed) == ("2", None, None)
    assert 0.8 < verdict.confidence <= (24 + 1) / (24 + 2)


@pytest.mark.parametrize("method", ["squid", "svm"])
def test_a_model_of_format_1_grades_as_it_did_under_the_same_digest(method):
    then = json.loads((RELEASED / "verdicts.json").read_text())[method]
    verdicts = surfgrade.grade_all(RELEASED / "rows.csv", RELEASED / f"{method}.json")
    assert [[each.grade, each.confidence, each.reason] for each in verdicts] == then["verdicts"]
    assert load_model(RELEASED / f"{method}.json").digest == then["digest"]
    with pytest.raises(surfgrade.InputError, match="train it again"):
        surfgrade.adjust(RELEASED / f"{method}.json", pass_from=1)


@pytest.mark.parametrize("method", ["ordinal", "linear", "squid", "svm"])
def test_the_score_runs_between_the_grades(method):
    model, levels = trained(*ladder(0, 25, 0.15), method), np.linspace(0, 3, 61)
    verdicts = [model.judge(measured([10 + level] * 6)) for level in levels]
    scores = np.array([each.score for each in verdicts])
    np.testing.assert_allclose(scores, levels, atol=0.25)
    assert (np.diff(scores) > 0).all()
    assert [each.grade for each in verdicts] == [str(round(score)) for score in scores]


def test_confidence_falls_to_a_half_between_two_grades(steps):
    middle, border = (steps.judge(measured([level] * 6)).confidence for level in (11, 11.5))
    assert border < 0.75 < 0.95 < middle


def test_moved_thresholds_change_grades_and_the_validation(steps):
    moved, sample = surfgrade.adjust(steps, thresholds=[0.5, 1, 2.5]), measured([11.25] * 6)
    assert (steps.judge(sample).grade, moved.judge(sample).grade) == ("1", "2")
    assert moved.judge(sample).confidence < 0.5
    assert moved.validation.accuracy == pytest.approx(7 / 8, abs=0.05)  # half of one grade is lost
    assert surfgrade.adjust(moved, thresholds=[0.5, 1.5, 2.5]) == steps


def test_limits_pass_and_fail(steps):
    limited = surfgrade.adjust(surfgrade.adjust(steps, pass_from=0.5), pass_to=2.2)
    passed = [limited.judge(measured([level] * 6)).passed for level in (10, 11, 12, 12.4, 99)]
    assert passed == [False, True, True, False, False]
    assert surfgrade.adjust(limited, pass_to=np.inf).limits == (0.5, None)


@pytest.mark.parametrize(
    "change",
    [
        {"thresholds": [1, 2]},
        {"thresholds": [1, 3, 2]},
        {"thresholds": [1, np.nan, 3]},
        {"pass_from": 2, "pass_to": 1},
        {"pass_to": np.nan},
    ],
)
def test_senseless_thresholds_and_limits_are_refused(steps, change):
    with pytest.raises(surfgrade.InputError, match=r"rising threshold|no score could pass"):
        surfgrade.adjust(steps, **change)


@pytest.mark.parametrize(
    ("grades", "ordered"),
    [
        (["-1", "0", "0.25", "0.5", "10"], True),
        (["PCI 2", "PCI 9", "PCI 10"], True),
        (["A", "B", "C"], True),
        (["fair", "good", "poor"], False),
        (["clay1", "clay2", "stone1"], False),
    ],
)
def test_an_order_is_read_from_the_names_only_where_they_have_one(grades, ordered):
    assert in_order(reversed(grades)) == (grades, ordered)


def test_named_grades_get_a_score_once_their_order_is_given():
    values, labels = ladder(0, 6, grades=3)
    names, sample = np.array(["poor", "fair", "good"])[labels], measured([12] * 6)
    assert trained(values, names).judge(sample).score is None
    verdict = trained(values, names, order=["Poor", "fair", "good"]).judge(sample)
    assert (verdict.grade, round(verdict.score)) == ("good", 3)
    with pytest.raises(surfgrade.InputError, match="each grade once"):
        trained(values, names, order=["poor", "good"])


def test_another_product_gets_no_grade(model):
    verdict = model.judge(measured([20] * 6), "whole")
    assert (verdict.grade, verdict.score) == (None, None)
    assert "for product trim, and this sample is whole" in verdict.reason


@pytest.mark.parametrize(
    ("sample", "reason"),
    [
        (measured([500] * 6), "unlike the training set"),
        (measured([55] * 6), "unlike the training set"),
        (measured([20] * 6, sampling_um=(5.0, 6.0)), "sampling"),
        (measured([20] * 6, recipe_digest="0"), "another"),
        (measured([20] * 6, valid_fraction=0.4), "only 40%"),
        (measured([20] * 6, features=dict.fromkeys(NAMES)), "undefined"),
        (measured([20] * 6, reason="no scale"), "no scale"),
    ],
)
def test_no_grade_beats_a_wrong_one(model, sample, reason):
    verdict = model.judge(sample)
    assert verdict.grade is verdict.confidence is None
    assert reason in verdict.reason
    assert verdict.features == sample.features


def test_a_simulated_model_grades_only_simulated_samples(model):
    simulated = msgspec.structs.replace(model, simulated=True)
    assert "simulated" in simulated.judge(measured([20] * 6)).reason
    assert simulated.judge(measured([20] * 6, simulated=True)).grade == "2"


@pytest.mark.parametrize(
    ("change", "message"),
    [({"format_version": 4}, "newer surfgrade"), ({"grades": ["1"]}, "do not fit together")],
)
def test_a_newer_or_damaged_model_is_refused(model, tmp_path, change, message):
    (path := tmp_path / "model.json").write_text(json.dumps(msgspec.to_builtins(model) | change))
    with pytest.raises(surfgrade.InputError, match=message):
        load_model(path)


def test_ordinary_features_in_a_foreign_combination_get_no_grade():
    def samples(seed, each):  # all six share most of their scatter
        values, labels = ladder(seed, each, 0.03)
        return values + np.random.default_rng(seed).normal(0, 0.3, (len(labels), 1)), labels

    model = trained(*samples(0, 20))
    assert "times as far" in model.judge(measured([10.6, 11.4] * 3)).reason
    assert sum(model.judge(measured(row)).grade is None for row in samples(1, 100)[0]) <= 0.02 * 400
