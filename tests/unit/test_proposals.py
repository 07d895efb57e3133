"""Limits from good samples, the error rates of limits on a score, and lots."""

import numpy as np
import pytest
from msgspec import structs
from scipy import stats

import surfgrade as sg
from surfgrade.analysis.grading.findings import HeldOut
from surfgrade.analysis.quality.error_rates import error_rates
from surfgrade.analysis.quality.lots import compare_with_good_lots, lot_verdict
from surfgrade.analysis.quality.proposal import propose_limits


def samples_of(columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def test_one_limit_is_students_prediction_interval_widened_for_long_tails():
    # Mean -4.5 and s 3.0277; t(0.975, 9) is 2.262, so the half width is 7.183. With 5 degrees
    # of freedom, t is 2.571 and its deviation 1.291. That is 1.016 times the normal 1.960.
    limit = propose_limits(samples_of({"x": range(-9, 1)}), ["x"], false_reject_rate=0.05)

    assert structs.astuple(limit.spec.limits["x"]) == (-11.8, 2.8)


def test_fresh_good_samples_are_rejected_no_more_often_than_stated():
    features = {
        "P.Ssk": stats.norm(0, 1),
        "WB.Sq": stats.lognorm(0.25),
        "heap.lump_count": stats.nbinom(20, 0.2),
        "defects.pit_count": stats.poisson(0.3),
    }
    random = np.random.default_rng(1)
    rates = []
    for _ in range(100):
        good = {name: each.rvs(10, random_state=random) for name, each in features.items()}
        proposal = propose_limits(samples_of(good), list(features), false_reject_rate=0.1)
        passing = [
            features[name].cdf(limit.max) - features[name].cdf(limit.min or -np.inf)
            for name, limit in proposal.spec.limits.items()
        ]
        rates.append(1 - np.prod(passing))

    assert 0.04 < np.mean(rates) < 0.1
    assert np.mean(np.array(rates) > proposal.unlucky_rate) <= 0.05


def test_the_stated_rate_holds_for_a_feature_with_outliers():
    feature = stats.t(5)
    rates = []
    for good in feature.rvs((150, 12), random_state=np.random.default_rng(0)):
        limit = propose_limits(samples_of({"x": good}), ["x"]).spec.limits["x"]
        rates.append(feature.cdf(limit.min) + feature.sf(limit.max))

    assert 0.004 < np.mean(rates) < 0.013  # Student's interval alone gives 2%


def test_ten_samples_without_a_pit_do_not_prove_that_good_ones_have_none():
    proposal = propose_limits([{"defects.pit_count": 0.0}] * 10)

    assert proposal.spec.limits["defects.pit_count"].max == 1


def test_a_bad_sample_among_the_good_is_pointed_out():
    proposal = propose_limits(samples_of({"WB.Sq": [*np.linspace(1, 1.2, 11), 3]}))

    assert "WB.Sq 3, far from the others" in proposal.notes[0]


@pytest.mark.parametrize(
    ("values", "message"),
    [(range(9), "at least 10"), ([0] * 9 + [3], "scatter"), ([*range(10), None], "undefined on 1")],
)
def test_no_limit_is_proposed_from_too_little(values, message):
    with pytest.raises(sg.InputError, match=message):
        propose_limits(samples_of({"x": values}), ["x"])


def test_error_rates_count_the_held_out_samples_on_the_wrong_side(tmp_path):
    rows = [f"{x + 0.01 * n},{x}" for x in (5, 6, 7) for n in range(4)]
    (tmp_path / "t.csv").write_text("\n".join(["x,grade", *rows]))
    held_out = HeldOut([0, 1, 1, 1, 2, 2], [5.0, 6.0, 6.4, 6.6, 6.3, 7.0], list(range(6)))
    model = structs.replace(sg.train(tmp_path / "t.csv", method="squid"), held_out=held_out)

    rates = error_rates(sg.adjust(model, pass_from=6.5))

    assert (rates.false_pass.rate, rates.false_fail.rate) == (1 / 4, 1 / 2)
    assert rates.false_pass.interval == pytest.approx((0.0456, 0.6994), abs=1e-3)  # Wilson's
    assert error_rates(sg.adjust(model, pass_from=1)).false_pass is None
    assert error_rates(model) is None


@pytest.mark.parametrize(
    ("passes", "passed"),
    [([True, True], True), ([True, None], None), ([True, None, False], False), ([], None)],
)
def test_a_lot_passes_only_if_every_sample_does(passes, passed):
    assert lot_verdict(passes).passed is passed


def test_a_lot_is_unusual_only_beyond_the_differences_between_good_lots():
    random = np.random.default_rng(0)

    def lot(count, shift=0):
        return samples_of({"x": random.normal(random.normal(shift, 1), 3, count).tolist()})

    def share_unusual(count, shift):
        trials = [(lot(count, shift), [lot(9) for _ in range(6)]) for _ in range(200)]
        return np.mean([compare_with_good_lots(*each, ["x"])[0].unusual for each in trials])

    assert share_unusual(9, 0) < 0.08
    assert share_unusual(1, 0) < 0.08
    assert share_unusual(9, 8) > 0.9
    assert compare_with_good_lots(lot(3), [lot(3), lot(3)], ["x"])[0].unusual is None
