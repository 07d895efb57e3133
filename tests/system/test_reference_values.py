"""MountainsMap's results, closed forms and a second tool's results, each within its tolerance."""

import functools
import re

import numpy as np
import pytest

import surfgrade
from harness import PUBLIC, needs_public_data, public_json
from surfgrade.analysis.recipes import Band, Recipe, Texture
from surfgrade.analysis.texture.bands import Bands

pytestmark = needs_public_data
REFERENCES = public_json("surfaces/reference_values.json").get("values", [])


def built(shape, pitch_um, z):
    """The file gives each surface in words and mathematics."""
    r, c = np.indices(shape)
    y, x, u = r * pitch_um[0], c * pitch_um[1], (200 * r + c) / 19999
    if wave := re.match(r"(1\.5 )?sin\(2 pi x/(\d+)\)", z):
        return float(wave[1] or 1) * np.sin(2 * np.pi * x / int(wave[2]))
    cubic = np.random.default_rng(0).permuted(1 - 2.7 * u + 5.1 * u**2 - 3.4 * u**3)
    formulas = {
        "1 - 2.7 u + 5.1 u^2 - 3.4 u^3": cubic,
        "-4 (u - 0.4)^3 - 0.5 (u - 0.4)": -4 * (u - 0.4) ** 3 - 0.5 * (u - 0.4),
        "2 where c < 50, else 0": np.where(c < 50, 2.0, 0),
        "4 x + 3 y": 4.0 * x + 3 * y,
        "cos(2 pi x/32) cos(2 pi y/64)": np.cos(2 * np.pi * x / 32) * np.cos(2 * np.pi * y / 64),
    }
    return next(heights for text, heights in formulas.items() if z.startswith(text))


@functools.cache
def features_of(file, degree, cutoff_um):
    recipe = Recipe(texture=Texture({"P": Band()}, degree, lowpass_um=cutoff_um))
    return surfgrade.measure(PUBLIC / "surfaces" / file, recipe).features


def result_for(reference):
    steps = {key: value for step in reference["steps"] for key, value in step.items()}
    assert {step["op"] for step in reference["steps"]} <= {"remove_form", "gaussian_lowpass"}
    degree, cutoff_um, name = steps.get("degree", 0), steps.get("cutoff_um"), reference["parameter"]
    if reference["file"]:
        return features_of(reference["file"], degree, cutoff_um)[f"P.{name}"]
    surface = surfgrade.HeightMap(
        built(**reference["surface"]), tuple(reference["surface"]["pitch_um"])
    )
    texture = Texture({"P": Band()}, degree, lowpass_um=cutoff_um)
    if name != "amplitude_ratio":
        return surfgrade.measure(surface, Recipe(texture=texture)).features[f"P.{name}"]
    before, after = (
        surface.heights_um[0, 24:-24],
        Bands(surface, texture).heights_um("P")[0, 24:-24],
    )
    return np.polyfit(before, after, 1)[0]


@pytest.mark.parametrize("reference", REFERENCES, ids=lambda r: f"{r['file']}-{r['parameter']}")
def test_reference_value(reference):
    result, value, tolerance = result_for(reference), reference["value"], reference.get("tolerance")
    if reference["parameter"] == "Sdr" and reference["kind"] == "closed_form":
        # The file rounds this one by 4e-8, forty times its own tolerance: so take it exactly.
        value = 100 * (np.sqrt(26) - 1)
        assert reference["value"] == round(value, 7)
    if value is None:
        assert result is None
    else:
        assert abs(result - value) <= tolerance.get("abs", 0) + tolerance.get("rel", 0) * abs(value)


def test_the_mountainsmap_ramp_lies_the_right_way_round():
    expected = (30 * np.arange(20)[:, None] + np.arange(30)) * 0.001
    expected[0, 29] = np.nan
    surface = surfgrade.read(PUBLIC / "surfaces" / "mountains11_ramp.sdf")
    np.testing.assert_allclose(surface.heights_um, expected)
