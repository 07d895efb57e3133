"""What `train` says about a model must hold for the samples of tomorrow."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import datasets, metrics

import surfgrade
from harness import PUBLIC
from labelled import clusters, ladder, measured, trained
from surfgrade.analysis.grading.intervals import accuracy_interval


@pytest.mark.parametrize("method", ["squid", "svm", "auto"])
def test_accuracy_is_chance_where_only_the_specimen_differs(method):
    specimens, accuracies = np.arange(80).repeat(3), []
    for rng in map(np.random.default_rng, range(4)):
        values = rng.normal(size=(80, 6))[specimens] + rng.normal(0, 0.01, (240, 6))
        accuracies.append(trained(values, specimens % 2, method, specimens).validation.accuracy)
    assert np.mean(accuracies) == pytest.approx(0.5, abs=3 * np.sqrt(0.25 / (4 * 80)))


def test_on_shuffled_labels_accuracy_and_confidence_are_chance():
    values, labels = ladder(0, 50)
    model = trained(values, np.random.default_rng(0).permutation(labels))
    low, high = model.validation.interval
    assert low < 0.25 < high
    assert low < np.mean([model.judge(measured(row)).confidence for row in ladder(1, 25)[0]]) < high


def test_a_copied_sample_is_not_validated_against_itself():
    values = np.random.default_rng(0).normal(size=(60, 6))
    model = trained(np.tile(values, (3, 1)), np.arange(180) % 2, "squid")
    assert model.validation.specimens == 60
    assert model.validation.accuracy < 0.7


@pytest.mark.parametrize("method", ["auto", "squid", "svm"])
def test_accuracy_and_confidence_hold_on_fresh_specimens(method):
    """Over several training sets, since the tree of any one is lucky or not in its features."""
    models = [trained(*ladder(seed, 110, 0.8), method) for seed in range(6)]
    fresh, truths = ladder(99, 600, 0.8)
    verdicts = [models[n // 400].judge(measured(row)) for n, row in enumerate(fresh)]
    right = np.array([each.grade == str(t) for each, t in zip(verdicts, truths, strict=True)])
    reported = np.mean([model.validation.accuracy for model in models])
    assert reported == pytest.approx(right.mean(), abs=0.03)
    confidences = np.array([each.confidence or 0 for each in verdicts])
    for third in np.array_split(confidences.argsort(), 3):
        assert confidences[third].mean() == pytest.approx(right[third].mean(), abs=0.06)
    if method == "auto":  # nothing beats the mean of the six features
        best = 1 - 1.5 * stats.norm.sf(0.5, scale=0.8 / np.sqrt(6))
        assert right.mean() == pytest.approx(best, abs=0.02)


@given(st.integers(2, 60), st.floats(0, 1), st.integers(1, 9))
def test_the_interval_is_wilson_s_however_often_each_specimen_is_repeated(count, share, fields):
    right = np.arange(count) < round(share * count)
    wilson = stats.binomtest(int(right.sum()), count).proportion_ci(method="wilson")
    ours = accuracy_interval(right.repeat(fields), np.arange(count).repeat(fields))
    assert ours == pytest.approx(tuple(wilson), abs=1e-6)


def test_one_specimen_per_grade_is_said_to_prove_nothing():
    values, labels = clusters(0, 2)
    checked = trained(values, labels, specimens=labels).validation
    assert "nothing about new specimens" in checked.caveat
    assert checked.interval is None


@pytest.mark.parametrize("method", ["auto", "squid", "svm", "ordinal", "linear"])
@pytest.mark.parametrize("counts", [(2, 2), (2, 2, 2), (30, 2, 9)])
def test_tiny_and_unequal_sets_with_gaps_and_constants_train(method, counts):
    labels = np.repeat(range(len(counts)), counts)
    values = np.random.default_rng(0).normal(10 + 5 * labels[:, None], 0.1, (len(labels), 6))
    values[:, 0], values[::2, 1], values[0, 2] = 7, np.nan, np.nan
    model = trained(values, labels, method)
    assert model.left_out.items() >= {"a": "constant", "b": "undefined"}.items()
    assert list(map(sum, model.validation.confusion)) == list(counts)
    assert model.judge(measured([7, np.nan, 15, 15, 15, 15])).grade == "1"


def test_a_feature_with_a_rare_gap_is_kept_and_may_have_one_tomorrow():
    values, labels = ladder(0, 10)
    values[3, 0] = np.nan
    model = trained(values, labels, "ordinal")
    assert model.stand_ins == {"a": np.nanmedian(values[:, 0])}
    assert model.judge(measured([np.nan, *[12] * 5])).grade == "2"
    assert "undefined" in model.judge(measured([12, np.nan, *[12] * 4])).reason


def test_sensitivity_and_specificity_are_scikit_learn_s():
    values, labels = ladder(0, 15, 1.5)
    model = trained(values, labels, "ordinal")
    given = np.round(model.held_out.scores).clip(0, 3)
    assert model.validation.confusion == metrics.confusion_matrix(labels, given).tolist()
    for label in range(4):
        pair = model.validation.specificity[label], model.validation.sensitivity[label]
        assert pair == pytest.approx(
            metrics.recall_score(labels == label, given == label, average=None)
        )


def test_a_quantity_is_estimated_with_the_r2_that_its_noise_allows():
    rng = np.random.default_rng(0)
    values = rng.normal(10, 1, (400, 6))
    moisture = 2 * values[:, 0] - values[:, 1] - 5 + rng.normal(0, 1, 400)
    model = trained(values, moisture.tolist(), quantity="moisture")
    checked = model.validation
    assert checked.interval[0] < 5 / 6 < checked.interval[1] < checked.interval[0] + 0.1
    assert checked.r2 == pytest.approx(metrics.r2_score(moisture, model.held_out.scores))
    verdict = surfgrade.adjust(model, pass_to=6).judge(measured([11, 10, 10, 10, 10, 10]))
    assert (verdict.grade, verdict.passed) == (None, False)
    assert verdict.score == pytest.approx(7, abs=0.25)


def test_r2_is_nil_where_only_the_specimen_differs():
    rng, specimens = np.random.default_rng(0), np.arange(10).repeat(8)
    values = rng.normal(size=(10, 6))[specimens] + rng.normal(0, 0.01, (80, 6))
    moisture = rng.normal(size=10)[specimens].tolist()
    assert trained(values, moisture, specimens=specimens, quantity="m").validation.r2 < 0.2


@pytest.mark.parametrize("name", ["wine", "breast_cancer", "burnishing"])
def test_on_real_tables_auto_is_no_worse_than_either_paper_s_method(name, tmp_path):
    table = PUBLIC / "surfaces" / "burnishing_parameters.csv"
    if name != "burnishing":
        real, table = getattr(datasets, f"load_{name}")(), tmp_path / "real.csv"
        header = ",".join(["grade", *real.feature_names])
        np.savetxt(table, np.c_[real.target, real.data], "%g", ",", header=header, comments="")
    elif not table.exists():
        pytest.skip("the public table is absent")
    auto, *papers = (surfgrade.train(table, method=m).validation for m in ("auto", "squid", "svm"))
    assert auto.accuracy >= max(each.accuracy for each in papers)
    assert [auto.compared["squid"], auto.compared["svm"]] == [each.accuracy for each in papers]
