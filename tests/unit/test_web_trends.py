"""Control limits, and which samples share them."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from logbook import Logbook
from surfgrade.analysis.quality.control_charts import ControlLimits, limits_of, signals_of
from surfgrade.analysis.report.picture import number
from surfgrade.daemon.store.index import SampleIndex
from surfgrade.daemon.web.charts import Axis
from surfgrade.daemon.web.parameters import TrendQuery
from surfgrade.daemon.web.trends import trend
from surfgrade.daemon.web.wording import digits_for, score_text

FLOW_RATES = [49.6, 47.6, 49.9, 51.3, 47.8, 51.2, 52.6, 52.4, 53.6, 52.1]  # NIST 6.3.2.2


def test_limits_are_those_of_the_nist_handbook_s_example():
    limits = limits_of(FLOW_RATES)
    found = limits.centre, limits.mean_range, limits.upper, limits.lower
    assert found == pytest.approx((50.81, 1.8778, 55.8041, 45.8159), abs=5e-5)
    assert not any(signals_of(FLOW_RATES, limits))
    assert limits_of(FLOW_RATES[1:]) is None


def test_a_normal_process_has_limits_at_three_sigma():
    limits = limits_of(np.random.default_rng(0).normal(5, 2, 50_000).tolist())
    assert (limits.lower, limits.upper) == pytest.approx((-1, 11), abs=0.08)
    # The range of two has the mean 2σ/√π, and the deviation σ√(2 − 4/π).
    upper_range = 2 * (2 / np.pi**0.5 + 3 * (2 - 4 / np.pi) ** 0.5)
    assert limits.upper_range == pytest.approx(upper_range, rel=0.015)


def test_each_rule_signals_where_it_is_broken():
    values = [1, -1, 3.5, -1, *[1] * 7, 0, *[-1] * 9]
    signals = signals_of(values, ControlLimits(0, -3, 3, 1.128, 3.686))
    assert {n: each for n, each in enumerate(signals) if each} == {
        **{2: ["beyond", "jump"], 3: ["jump"], 20: ["run"]}
    }


@given(st.floats(-1e30, 1e30), st.integers(10, 40))
def test_a_constant_never_signals(value, count):
    assert not any(signals_of([value] * count, limits_of([value] * count)))


@given(st.lists(st.floats(width=32, allow_nan=False, allow_infinity=False), min_size=1))
def test_an_axis_holds_its_values_and_a_few_ticks(values):
    axis = Axis.over(values)
    assert all(0 <= axis.across(value) <= 100 for value in [*values, *axis.ticks])
    assert 2 <= len(axis.ticks) <= 8


def test_a_trend_keeps_products_models_and_simulated_samples_apart(tmp_path):
    with Logbook(tmp_path) as book:
        for rate in FLOW_RATES:
            its = {"product": "Trim", "features": {"WB.Sq": rate}, "lot": "1"}
            book.grade("a", score=rate, model="old", **its)
            book.grade("b", score=99.0, product="whole")
            book.grade("c", score=99.0, **its | {"reference": "tile"})
        book.grade("d", score=1.0, model="new", **its)
        book.grade("e", score=2.0, model="new", simulated=False, **its)
        book.grade("f", grade=None, model="new", product="trim")
    (index := SampleIndex(tmp_path)).catch_up()
    scores = trend(index, TrendQuery())
    features = trend(index, TrendQuery(product="TRIM", quantity="WB.Sq"))
    assert not trend(index, TrendQuery(no_product=True)).stages
    index.close()
    assert [[p.value for p in stage.points] for stage in scores.stages] == [FLOW_RATES, [1], [2]]
    assert scores.stages[0].limits.upper == pytest.approx(55.8041, abs=5e-5)
    assert scores.lots[-1].deviation == pytest.approx(np.std(FLOW_RATES, ddof=1))
    assert scores.without_value == 1
    assert [len(stage.points) for stage in features.stages] == [11, 1]
    assert (features.unit, features.stages[0].points[0].value) == ("µm", 49.6)


@given(st.floats(1, 9), st.floats(1, 9), st.booleans())
@example(4.497, 4.5, False)
def test_a_score_is_never_rounded_across_its_pass_limit(score, least, is_estimate):
    shown = float(score_text(score, (least, None), is_estimate=is_estimate))
    assert (shown >= least) == (score >= least)
    assert shown == pytest.approx(score, abs=0.00501)


def test_limits_that_lie_close_together_are_shown_with_enough_digits():
    shown = [number(level, digits_for(level, 0.0012)) for level in (3.0012, 3.0, 2.9988)]
    assert shown == ["3.0012", "3", "2.9988"]
