"""The weights of a blend's parts follow the held-out specimens, and validation stays honest."""

from dataclasses import replace

import numpy as np
import pytest

from labelled import NAMES, clusters, trained
from surfgrade.analysis.grading import blend_fit, blend_weights
from surfgrade.analysis.grading.dataset import Dataset


def dataset(values, labels, specimens=None):
    return Dataset(
        values, NAMES, labels, np.arange(len(labels)) if specimens is None else specimens
    )


def error_rate(classifier, data):
    return np.mean(classifier.predict(data.columns(classifier.features)) != data.labels)


def crossed(rng, count):
    """No plane divides these two grades."""
    values = rng.normal(size=(count, 6))
    return dataset(values, (values[:, 0] * values[:, 1] > 0).astype(int))


def test_a_weighted_blend_gives_the_weighted_sum_of_its_parts():
    data = dataset(*clusters(0, 3))
    parts = blend_fit.fit_parts(data)
    values = np.random.default_rng(1).normal(size=(20, 6))
    by_part = parts.evidence(values)
    np.testing.assert_allclose(parts.blend.evidence(values), by_part.sum(axis=0), atol=1e-9)
    for factors in np.eye(4):
        expected = by_part[factors.argmax()]
        np.testing.assert_allclose(parts.weighted(factors).evidence(values), expected, atol=1e-9)


def test_the_discriminants_lose_weight_where_no_plane_divides_the_grades():
    data = crossed(np.random.default_rng(0), 200)
    usual = blend_fit.fit(data)
    adapted = trained(data.values, data.labels, "blend").classifier
    assert np.abs(adapted.weights).sum() < np.abs(usual.weights).sum()
    fresh = crossed(np.random.default_rng(1), 2000)
    assert error_rate(adapted, fresh) < error_rate(usual, fresh)


def test_fewer_errors_are_made_where_the_fields_of_a_specimen_resemble_each_other():
    """The grades are two normal distributions, and a forest learns the single specimens."""
    rng = np.random.default_rng(0)

    def drawn(specimen_count, fields):
        specimens = np.arange(specimen_count).repeat(fields)
        values = rng.normal(size=(specimen_count, 6))[specimens]
        values += rng.normal(0, 0.05, values.shape)
        labels = specimens % 2
        return dataset(values + 0.8 * labels[:, None], labels, specimens)

    fresh = drawn(1000, fields=1)
    gains = []
    for _ in range(6):
        data = drawn(30, fields=4)
        adapted = blend_weights.fit_folds(list(data.folds(5))).fit(data)
        gains.append(error_rate(blend_fit.fit(data), fresh) - error_rate(adapted, fresh))
    assert np.mean(gains) > 0


def test_a_fold_s_weights_do_not_depend_on_the_grades_that_it_holds_out():
    first, *others = dataset(*clusters(0, 3)).folds(4)
    relabelled = replace(first.held_out, labels=(first.held_out.labels + 1) % 3)
    before = blend_weights.fit_folds([first, *others]).by_fold
    after = blend_weights.fit_folds([first._replace(held_out=relabelled), *others]).by_fold
    assert after[0] == before[0]
    assert after[1] != before[1]


def test_the_usual_weights_stay_if_each_grade_has_only_one_specimen():
    data = crossed(np.random.default_rng(0), 60)
    adapted = trained(data.values, data.labels, "blend", specimens=data.labels).classifier
    usual = blend_fit.fit(replace(data, specimens=data.labels))
    assert adapted.forest_weights == pytest.approx(usual.forest_weights)
