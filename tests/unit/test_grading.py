import json

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import surfgrade
from surfgrade.analysis.grading.examples import Example
from surfgrade.analysis.grading.model import load_model
from surfgrade.analysis.grading.squid import d_prime, fit_squid
from surfgrade.analysis.grading.svm import fit_svm
from surfgrade.analysis.grading.training import train_model
from surfgrade.analysis.recipes import load_recipe

RAW = load_recipe("raw")
NAMES = list("abcdef")


def measured(values, **changes):
    fields = {"recipe": "raw", "recipe_digest": RAW.digest, "sampling_um": (5.0, 5.0)}
    features = {name: float(value) for name, value in zip(NAMES, values, strict=True)}
    return surfgrade.Measurement(**{**fields, "features": features, **changes})


def clusters(seed, classes, each=12):
    rng, labels = np.random.default_rng(seed), np.repeat(np.arange(classes), each)
    return rng.normal(0, 1.5, (classes, 6))[labels] + rng.normal(size=(len(labels), 6)), labels


@pytest.fixture(scope="module")
def model():
    rng = np.random.default_rng(0)
    examples = [
        Example(measured(rng.normal(10 * grade, 0.3, 6)), str(grade), f"{grade}/{n}")
        for grade in (2, 10, 1)
        for n in range(8)
    ]
    return train_model(examples, [RAW], "auto")


def test_d_prime_is_the_gap_over_the_rms_spread():
    values = np.array([[0], [2], [4], [9], [12], [15]], float)
    assert d_prime(values, np.repeat([0, 1], 3)) == pytest.approx(10 / np.sqrt((4 + 9) / 2))


@given(st.integers(0, 999), st.integers(2, 5))
def test_the_stored_svm_predicts_as_scikit_learn_does(seed, classes):
    values, labels = clusters(seed, classes)
    svm, fresh = fit_svm(values, labels, NAMES), clusters(seed + 1, classes)[0]
    values, fresh = (rows[:, [NAMES.index(n) for n in svm.features]] for rows in (values, fresh))
    mean, scale = values.mean(axis=0), values.std(axis=0)
    peer = SVC(kernel="poly", degree=3, gamma=1 / 3, coef0=1).fit((values - mean) / scale, labels)
    np.testing.assert_array_equal(svm.predict(fresh), peer.predict((fresh - mean) / scale))


@given(st.integers(0, 999), st.integers(2, 5))
def test_the_stored_tree_predicts_as_scikit_learn_does_even_on_tiny_values(seed, classes):
    values, labels = clusters(seed, classes)
    tree, fresh = fit_squid(values * 1e-9, labels, NAMES), clusters(seed + 1, classes)[0]
    chosen = np.unique(d_prime(values, labels).argmax(axis=1))
    peer = DecisionTreeClassifier(random_state=0).fit(values[:, chosen], labels)
    ours = tree.predict(fresh[:, [NAMES.index(name) for name in tree.features]] * 1e-9)
    np.testing.assert_array_equal(ours, peer.predict(fresh[:, chosen]))


@pytest.mark.parametrize("method", ["squid", "svm", "auto"])
def test_accuracy_is_chance_where_only_the_specimen_differs(method):
    rng = np.random.default_rng(1)
    examples = [
        Example(measured(centre + rng.normal(0, 0.01, 6)), str(specimen % 2), str(specimen))
        for specimen, centre in enumerate(rng.normal(size=(80, 6)))
        for _ in range(3)
    ]
    assert 0.33 < train_model(examples, [RAW], method).validation.accuracy < 0.67


def test_one_specimen_per_grade_is_said_to_prove_nothing():
    values, labels = clusters(0, 2)
    examples = [Example(measured(v), str(n), str(n)) for v, n in zip(values, labels, strict=True)]
    assert "nothing about new specimens" in train_model(examples, [RAW], "auto").validation.caveat


def test_an_ordinary_sample_is_graded_also_after_saving(model, tmp_path):
    model.save(tmp_path / "model.json")
    verdict = load_model(tmp_path / "model.json").judge(measured([20.1] * 6))
    assert model.grades == ["1", "2", "10"]
    assert (verdict.grade, verdict.reason) == ("2", None)
    assert verdict.confidence == pytest.approx((8 + 1) / (8 + 2))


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
    [({"format_version": 2}, "newer surfgrade"), ({"grades": ["1"]}, "do not fit together")],
)
def test_a_newer_or_damaged_model_is_refused(model, tmp_path, change, message):
    (path := tmp_path / "model.json").write_text(json.dumps(msgspec.to_builtins(model) | change))
    with pytest.raises(surfgrade.InputError, match=message):
        load_model(path)
