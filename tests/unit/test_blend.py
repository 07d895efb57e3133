"""The default method: its parts against scikit-learn, and the whole against plain baselines."""

import json

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import datasets
from sklearn.covariance import ledoit_wolf_shrinkage
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.kernel_ridge import KernelRidge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import surfgrade
from harness import ROOT
from labelled import clusters, measured, trained
from surfgrade import Measurement
from surfgrade.analysis.grading import blend_fit, covariance, nearness_fit
from surfgrade.analysis.grading.dataset import Dataset
from surfgrade.analysis.grading.examples import Example
from surfgrade.analysis.grading.forest import grow_forest
from surfgrade.analysis.grading.mixtures import fit_mixtures
from surfgrade.analysis.grading.model import load_model
from surfgrade.analysis.grading.nearness import nearness
from surfgrade.analysis.grading.training import ModelOptions, train_model


def fitted(values, labels):
    names = [f"x{n}" for n in range(values.shape[1])]
    blend = blend_fit.fit(Dataset(values, names, labels, np.arange(len(labels))))
    return lambda fresh: blend.predict(fresh[:, [names.index(name) for name in blend.features]])


@settings(max_examples=20)
@given(st.integers(0, 999), st.integers(3, 20), st.integers(2, 20))
def test_the_algebra_is_the_same_for_tall_and_wide_tables(seed, count, width):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(count, width)) @ rng.normal(size=(width, width))
    right = rng.normal(size=(width, 3))
    full = rows.T @ rows
    expected = ledoit_wolf_shrinkage(rows, assume_centered=True)
    assert covariance.ledoit_wolf_share(rows) == pytest.approx(expected)
    solved = covariance.solve_ridge(rows, 0.3, right)
    np.testing.assert_allclose((full + 0.3 * np.eye(width)) @ solved, right, atol=1e-8)
    variances, directions = covariance.leading_directions(rows, 2)
    np.testing.assert_allclose(variances, np.linalg.eigvalsh(full)[-2:], atol=1e-8)
    np.testing.assert_allclose(directions @ full @ directions.T, np.diag(variances), atol=1e-7)


def test_the_forest_votes_as_scikit_learn_s_extra_trees_do():
    values, labels = datasets.load_wine(return_X_y=True)
    values = StandardScaler().fit_transform(values)
    forest = grow_forest(values[::2], labels[::2], relevance=np.ones(13))
    peer = ExtraTreesClassifier(200, random_state=0).fit(values[::2], labels[::2])
    difference = forest.votes(values[1::2], 3) - peer.predict_proba(values[1::2])
    assert np.abs(difference).mean() < 0.04
    np.testing.assert_array_equal(forest.votes(values[::2], 3), np.eye(3)[labels[::2]])


def test_equal_rows_with_different_grades_share_the_votes():
    forest = grow_forest(np.zeros((4, 2)), np.array([0, 0, 1, 1]), relevance=np.ones(2))
    np.testing.assert_allclose(forest.votes(np.zeros((1, 2)), 2), 0.5, atol=0.15)


def test_many_classes_in_many_correlated_columns_need_more_than_a_dozen_of_them():
    rng = np.random.default_rng(0)
    labels = np.tile(np.arange(11), 45)
    shared = rng.normal(size=(len(labels), 4)) @ rng.normal(size=(4, 120))
    own = rng.normal(0, 0.5, (11, 120))[labels] + rng.normal(size=shared.shape)
    values = np.exp(0.3 * (shared + own))
    peer = make_pipeline(StandardScaler(), LinearDiscriminantAnalysis("lsqr", "auto"))
    peer_errors = np.mean(peer.fit(values[:55], labels[:55]).predict(values[55:]) != labels[55:])
    errors = np.mean(fitted(values[:55], labels[:55])(values[55:]) != labels[55:])
    assert errors < 2 / 3 * peer_errors


def test_the_nearness_is_scikit_learn_s_kernel_ridge():
    rng = np.random.default_rng(0)
    points, fresh, targets = rng.normal(size=(3, 20, 4))
    weights = nearness_fit.kernel_ridge(points, targets, points, penalty=0.1)
    expected = KernelRidge(0.1, kernel="rbf", gamma=0.5).fit(points, targets).predict(fresh)
    np.testing.assert_allclose(nearness(fresh, points) @ weights, expected, atol=1e-4)


def test_the_penalty_is_large_if_only_the_specimens_differ():
    rng = np.random.default_rng(0)
    specimens = np.arange(20).repeat(4)
    points = rng.normal(0, 0.3, (20, 10))[specimens] + rng.normal(0, 0.01, (80, 10))
    labels = specimens % 2
    assert nearness_fit.choose_penalty(points, labels, specimens) > 0.3
    assert nearness_fit.choose_penalty(points, labels, np.arange(80)) < 0.01


def test_mixtures_are_uncorrelated_and_do_not_magnify_two_equal_inputs():
    inputs = np.random.default_rng(0).normal(size=(50, 2))[:, [0, 0, 1]]
    mixed = fit_mixtures(inputs, relevance=np.ones(3))(inputs)
    np.testing.assert_allclose(np.cov(mixed.T, bias=True), np.diag([0, 1, 1]), atol=1e-3)


def test_grades_that_differ_only_in_a_ratio_of_correlated_parameters_are_told_apart():
    """The two grades are 5 standard deviations apart, so the best possible rule gets 99.4%."""
    rng = np.random.default_rng(0)
    labels = np.arange(440) % 2
    logarithms = rng.normal(size=(440, 1)) + rng.normal(0, 0.02, (440, 8))
    logarithms[:, 0] += 0.107 * labels
    values = np.exp(logarithms)
    assert np.mean(fitted(values[:40], labels[:40])(values[40:]) == labels[40:]) > 0.93


def test_a_blend_without_a_metric_and_mixtures_keeps_its_digest_and_its_grades():
    folder = ROOT / "tests" / "released" / "model-3"
    expected = json.loads((folder / "verdicts.json").read_text())
    model = load_model(folder / "blend.json")
    verdicts = list(surfgrade.grade_all(folder / "rows.csv", model))
    assert model.digest == expected["digest"]
    assert [verdict.grade for verdict in verdicts] == expected["grades"]
    assert [verdict.confidence for verdict in verdicts] == pytest.approx(expected["confidences"])


def test_auto_does_not_prefer_ordinal_where_its_answers_do_not_follow_the_order():
    values = np.random.default_rng(0).normal(size=(18, 6))
    assert trained(values, np.arange(18) % 3).method == "blend"


def test_grades_that_no_plane_divides_are_told_apart():
    right = []
    for values in np.random.default_rng(0).normal(size=(4, 600, 3)):  # one draw scatters by 2.5%
        labels = (values[:, 0] * values[:, 1] > 0).astype(int)
        right.append(fitted(values[:150], labels[:150])(values[150:]) == labels[150:])
    assert np.mean(right) > 0.9


@pytest.mark.parametrize("unit", [1e-9, 1e6])
def test_the_grades_do_not_depend_on_the_unit(unit):
    values, labels = clusters(0, 3, each=40)
    values[:, :3] += 20
    plain = fitted(values[::4], labels[::4])(values)
    np.testing.assert_array_equal(fitted(unit * values[::4], labels[::4])(unit * values), plain)


def test_a_blend_is_saved_whole_and_a_damaged_tree_is_refused(tmp_path):
    values, labels = clusters(0, 3)
    model = trained(values, labels, "blend")
    path = tmp_path / "model.json"
    model.save(path)
    assert load_model(path).judge(measured(values[0])) == model.judge(measured(values[0]))
    damaged = msgspec.to_builtins(model)
    damaged["classifier"]["forest"]["targets"][0] = 0  # the first root leads to itself
    path.write_text(json.dumps(damaged))
    with pytest.raises(surfgrade.InputError, match="do not fit together"):
        load_model(path)


def wide_model_and_sample(last_feature="x59"):
    """Twelve of 60 features tell the two grades apart. The sample is typical of grade 0."""
    rng = np.random.default_rng(0)
    names = [*(f"x{n}" for n in range(59)), last_feature]
    examples = []
    for number in range(40):
        values = rng.normal(10, 0.3, 60)
        values[:12] += 2 * (number % 2)
        sample = Measurement(recipe="", features=dict(zip(names, values.tolist(), strict=True)))
        examples.append(Example(sample, str(number % 2), str(number)))
    return train_model(examples, [], ModelOptions()).model, dict.fromkeys(names, 10.0)


def test_a_speck_that_moves_two_minor_features_of_many_does_not_cost_the_grade():
    model, typical = wide_model_and_sample()

    def grade(*moved):
        features = typical | dict.fromkeys(moved, 13.5)
        return model.judge(Measurement(recipe="", features=features)).grade

    assert grade("x57", "x58") == "0"
    assert grade("x56", "x57", "x58") is None


def test_the_size_of_lumps_has_no_lower_bound_since_a_good_heap_may_have_none():
    model, typical = wide_model_and_sample("heap.lump_d50_mm")
    used = model.classifier.features
    assert model.envelope.why_unlike(typical | {"heap.lump_d50_mm": 0.0}, used) is None
    assert "x58 is 0" in model.envelope.why_unlike(typical | {"x58": 0.0}, used)


def test_a_blend_spares_only_a_feature_that_matters_little():
    labels = np.arange(60) % 2
    values = np.random.default_rng(0).normal(10, 0.3, (60, 6))
    values[:, 0] += 3 * labels
    model = trained(values, labels)
    assert model.judge(measured([13, np.nan, 10, 10, 10, 10])).grade == "1"
    assert "needs a" in model.judge(measured([np.nan, 10, 10, 10, 10, 10])).reason
    never_measured = measured([13] * 6, features={"a": 13, "c": 10, "d": 10, "e": 10, "f": 10})
    assert "needs b" in model.judge(never_measured).reason


@pytest.mark.parametrize("each", [2, 3, 5])
@pytest.mark.parametrize("grades", [(3, 8), (3, 5, 8)])
def test_fresh_samples_score_near_their_grade_however_few_the_specimens(grades, each):
    """In a wide table, the evidence of a fold with one specimen less can be 100 times as large."""
    rng = np.random.default_rng(0)
    slopes = rng.normal(0, 0.1, 100)

    def sample(grade):
        values = np.exp(grade * slopes + rng.normal(0, 0.03, 100)).tolist()
        return Measurement(recipe="", features={f"x{n}": value for n, value in enumerate(values)})

    examples = [Example(sample(g), str(g), f"{g}/{n}") for g in grades for n in range(each)]
    model = train_model(examples, [], ModelOptions(method="blend")).model
    for grade in (3, 8):
        verdicts = [model.judge(sample(grade)) for _ in range(5)]
        assert [verdict.score for verdict in verdicts] == pytest.approx([grade] * 5, abs=1)
        assert [verdict.possible_grades for verdict in verdicts] == [[str(grade)]] * 5


def test_a_feature_with_a_long_tail_in_training_has_a_wider_bound_on_that_side_only():
    """Minus a lognormal variable: 1 value in 1000 lies below -485, and none above 0."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(60, 6))
    values[:, 0] = -np.exp(rng.normal(0, 2, 60))
    envelope = trained(values, np.arange(60) % 2).envelope
    assert envelope.least[0] < -485
    assert envelope.most[0] < 485 / 2
    # A normal feature keeps Student's margin of 4.1 beyond its extreme, which is near 2.3.
    assert np.median(envelope.most[1:]) == pytest.approx(6.4, abs=1)
