"""The classifiers, as scikit-learn estimators and as the JSON that they become."""

import warnings

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

from labelled import NAMES, clusters
from surfgrade import PcaSvmClassifier, SquidClassifier
from surfgrade.analysis.grading.classifiers import DecisionTree, Leaf, Split
from surfgrade.analysis.grading.linear import LinearClassifier, OrdinalClassifier
from surfgrade.analysis.grading.methods import Classifier
from surfgrade.analysis.grading.squid import d_prime

KINDS = SquidClassifier, PcaSvmClassifier, OrdinalClassifier, LinearClassifier


def stored(estimator):
    return msgspec.json.decode(msgspec.json.encode(estimator.as_data(NAMES)), type=Classifier)


def test_d_prime_is_the_gap_over_the_rms_spread():
    values = np.array([[0], [2], [4], [9], [12], [15]], float)
    assert d_prime(values, np.repeat([0, 1], 3)) == pytest.approx(10 / np.sqrt((4 + 9) / 2))


@pytest.mark.parametrize("kind", KINDS)
@given(st.integers(0, 999), st.integers(2, 5), st.sampled_from([1e-9, 1, 1e6]), st.booleans())
def test_the_json_predicts_as_the_fitted_estimator_does(kind, seed, classes, unit, rounded):
    (values, labels), fresh = clusters(seed, classes), clusters(seed + 1, classes, 40)[0]
    if rounded:  # fresh values then lie exactly on the tree's thresholds
        values, fresh = 2 * values.round(), (2 * fresh).round()
    values, fresh = ((rows + np.array([0, 0, 0, 9, 9, 9])) * unit for rows in (values, fresh))
    estimator = kind().fit(values, 2 * labels)
    data = stored(estimator)
    ours = data.predict(fresh[:, [NAMES.index(name) for name in data.features]])
    np.testing.assert_array_equal(ours, estimator.predict(fresh))


@settings(max_examples=20)
@given(st.integers(0, 999), st.integers(2, 5))
def test_squid_is_a_tree_on_each_pair_s_best_feature_even_on_tiny_values(seed, classes):
    (values, labels), fresh = clusters(seed, classes), clusters(seed + 1, classes)[0]
    chosen = np.unique(d_prime(values, labels).argmax(axis=1))
    peer = DecisionTreeClassifier(random_state=0).fit(values[:, chosen], labels)
    ours = SquidClassifier().fit(values * 1e-9, labels).predict(fresh * 1e-9)
    np.testing.assert_array_equal(ours, peer.predict(fresh[:, chosen]))


@settings(max_examples=20)
@given(st.integers(0, 999), st.integers(2, 5))
def test_svm_is_a_cubic_svm_on_the_heaviest_loadings(seed, classes):
    (values, labels), fresh = clusters(seed, classes), clusters(seed + 1, classes)[0]
    chosen = []
    for vector in np.linalg.eigh(np.corrcoef(values.T))[1].T[:-4:-1]:
        chosen.append(next(n for n in np.argsort(-abs(vector)) if n not in chosen))
    peer = make_pipeline(StandardScaler(), SVC(kernel="poly", degree=3, gamma=1 / 3, coef0=1))
    expected = peer.fit(values[:, chosen], labels).predict(fresh[:, chosen])
    np.testing.assert_array_equal(PcaSvmClassifier().fit(values, labels).predict(fresh), expected)


@pytest.mark.parametrize("kind", KINDS[:2])
def test_the_papers_methods_pass_scikit_learn_s_checks(kind):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of checks that it skips
        results = check_estimator(kind(), on_fail=None)
    assert len(results) > 40
    assert not [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"]


def test_a_tree_reads_as_rules_with_units():
    upper = Split("WB.Sal", 400, Split("normals.angle_p90", 7.5, Leaf(1), Leaf(2)), Leaf(2))
    tree = DecisionTree(["WB.Sal", "normals.angle_p90"], Split("WB.Sal", 250, Leaf(0), upper))
    assert tree.rules(["A", "B", "C"]) == [
        "grade A if WB.Sal ≤ 250 µm",
        "grade B if 250 µm < WB.Sal ≤ 400 µm and normals.angle_p90 ≤ 7.5 °",
        "grade C if 250 µm < WB.Sal ≤ 400 µm and normals.angle_p90 > 7.5 °",
        "grade C if WB.Sal > 400 µm",
    ]


def test_the_printed_sum_can_be_worked_by_hand():
    values, labels = clusters(0, 3)
    values[:, :3] += 20
    index = OrdinalClassifier().fit(values, labels).as_data(NAMES)
    formula = " ".join(index.formula("sum")).removeprefix("sum = ")
    by_hand = eval(formula.replace("×", "*"), dict(zip(NAMES, values.T, strict=True), ln=np.log))
    ordered = values[:, [NAMES.index(name) for name in index.features]]
    np.testing.assert_allclose(by_hand, index.total(ordered), atol=2e-3)
