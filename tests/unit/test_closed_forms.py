"""Areal parameters of surfaces whose values follow from calculus. No outside file is needed."""

import math

import numpy as np
import pytest
from numpy.polynomial import Polynomial
from scipy.optimize import brentq

from surfgrade.analysis.texture.parameters import areal_parameters


def assert_parameters(heights, expected, tolerance):
    found = areal_parameters(heights, (1.0, 1.0))
    assert {name: found[name] for name in expected} == pytest.approx(
        expected, rel=tolerance, abs=1e-9
    )


def test_a_sine_wave():
    heights = np.tile(1.5 * np.sin(2 * np.pi * np.arange(1024) / 128), (16, 1))
    expected = {"Sa": 3 / math.pi, "Sq": 1.5 / math.sqrt(2), "Ssk": 0, "Sku": 1.5}
    assert_parameters(heights, expected | {"Sp": 1.5, "Sv": 1.5, "Sz": 3}, 1e-3)


def test_a_step_that_covers_a_quarter_of_the_area():
    heights = np.tile(np.where(np.arange(200) < 50, 2.0, 0), (100, 1))
    expected = {"Sa": 0.75, "Sq": math.sqrt(0.75), "Ssk": 2 / math.sqrt(3), "Sku": 7 / 3}
    assert_parameters(heights, expected | {"Sp": 1.5, "Sv": 0.5}, 1e-9)


def test_a_product_of_cosines_decays_twice_as_slowly_along_its_longer_wave():
    y, x = np.indices((1024, 1024))
    heights = np.cos(2 * np.pi * x / 32) * np.cos(2 * np.pi * y / 64)
    # Along the diagonals, the product of two cosines decays later than along x.
    assert_parameters(heights, {"Sal": 32 * math.acos(0.2) / (2 * math.pi), "Str": 0.5}, 0.01)


@pytest.mark.parametrize(("middle", "cubic", "linear"), [(0.5, 3.0, 0.2), (0.35, 5.0, 0.4)])
def test_a_cubic_material_ratio_curve(middle, cubic, linear):
    offset = Polynomial([-middle, 1])
    curve = -cubic * offset**3 - linear * offset
    # The flattest 40% lie within 0.2 of the inflection. The best line through t³ on ±w is 0.6 w² t.
    core = -(linear + 0.6 * cubic * 0.2**2) * offset
    top = core(0)
    bottom = core(1)
    peaks = brentq(curve - top, 0, 1)
    dales = brentq(curve - bottom, 0, 1)

    def material_above(ratio):
        return (curve - curve(ratio)).integ(lbnd=0)(ratio)

    def void_below(ratio):
        return (curve(ratio) - curve).integ(lbnd=ratio)(1)

    expected = {
        "Sk": top - bottom,
        "Smr1": 100 * peaks,
        "Smr2": 100 * dales,
        "Spk": 2 * material_above(peaks) / peaks,
        "Svk": 2 * void_below(dales) / (1 - dales),
        "Vmp": material_above(0.1),
        "Vmc": material_above(0.8) - material_above(0.1),
        "Vvc": void_below(0.1) - void_below(0.8),
        "Vvv": void_below(0.8),
        "Sxp": curve(0.025) - curve(0.5),
    }
    heights = np.random.default_rng(0).permuted(curve(np.linspace(0, 1, 40_000)))
    assert_parameters(heights.reshape(200, 200), expected, 2e-3)
