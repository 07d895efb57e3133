"""Retraining keeps what the user has set, or else keeps the earlier model."""

import shutil

import numpy as np
import pytest

import inline
import surfgrade
from harness import ROOT
from surfgrade.analysis.grading.model import load_model

RELEASED = ROOT / "tests" / "released" / "model-2"
WORDS = {"poor": 1, "fair": 2, "good": 3}


@pytest.fixture
def out(tmp_path):
    return tmp_path / "model.json"


def train(out, levels, heading="grade", **options):
    """`levels` gives the true roughness of each grade. A list is of grades that are their level."""
    levels = levels if isinstance(levels, dict) else {level: level for level in levels}
    noise = np.random.default_rng(0)
    lines = [f"{heading},Sq,Sal"]
    for grade, level in list(levels.items()) * 3:
        lines.append(",".join(map(str, [grade, *noise.normal(10 + level, 0.1, 2)])))
    table = out.with_name("table.csv")
    table.write_text("\n".join(lines))
    if heading != "grade":
        return surfgrade.train(table, out, quantity=heading, **options)
    return surfgrade.train(table, out, method="linear", **options)


def test_the_command_keeps_the_limits_and_thresholds_of_a_released_model(out):
    shutil.copy(RELEASED / "ordinal.json", out)
    printed = inline.surfgrade("train", RELEASED / "graded.csv", "--out", out, "--method", "squid")
    model = load_model(out)
    assert (model.format_version, model.method) == (3, "squid")
    assert (model.limits, model.scale.thresholds) == ((6.5, None), [4, 6.4, 8])
    assert "passes: a score of at least 6.5" in printed.stdout


def test_a_quantity_keeps_its_limits(out):
    shutil.copy(RELEASED / "quantity.json", out)
    assert surfgrade.train(RELEASED / "moisture.csv", out, quantity="Moisture").limits == (None, 6)


def test_settings_survive_more_grades(out):
    surfgrade.adjust(train(out, [2, 3, 4]), out, thresholds=[2.5, 3.2], pass_to=3.2)
    model = train(out, [1, 2, 3, 4, 5])
    assert (model.limits, model.scale.thresholds) == ((None, 3.2), [1.5, 2.5, 3.2, 4.5])
    assert load_model(out) == model


def test_the_order_of_named_grades_survives_with_the_limits(out):
    surfgrade.adjust(train(out, WORDS, order=list(WORDS)), out, pass_from=1.5)
    model = train(out, WORDS)
    assert (model.grades, model.limits) == (list(WORDS), (1.5, None))


@pytest.mark.parametrize(
    ("levels", "options", "why"),
    [
        ({"A": 1, "B": 2, "C": 3}, {}, "the new ones are A, B, C"),
        (WORDS, {}, "no order"),
        ([3, 4], {}, "one side of 2.5"),
        ({1: 4, 2: 3, 3: 2, 4: 1}, {}, "grade 1 a score of about"),
        ({1: 1, 2: 1.5, 4: 2, 6: 3, 10: 4}, {}, "grade 4 a score of about 2"),
        ([1, 1.5, 2, 3, 4], {}, "no longer neighbours"),
        ([1, 2, 3, 4], {"product": "whole"}, "for product trim"),
        ([1, 2, 3, 4], {"heading": "moisture"}, "estimates moisture"),
    ],
)
def test_settings_that_would_mean_something_else_keep_the_old_model(out, levels, options, why):
    first = train(out, [1, 2, 3, 4], product="trim")
    surfgrade.adjust(first, out, thresholds=[1.7, 2.5, 3.5], pass_from=2.5)
    before = out.read_bytes()
    with pytest.raises(surfgrade.InputError, match=f"model.json: was not replaced.*{why}.*adjust"):
        train(out, levels, **options)
    assert out.read_bytes() == before


def test_a_grade_put_between_named_ones_keeps_the_old_model(out):
    surfgrade.adjust(train(out, WORDS, order=list(WORDS)), out, pass_from=2.5)
    with pytest.raises(surfgrade.InputError, match="grade fair would score 3 and not 2"):
        train(out, WORDS | {"weak": 1.5}, order=["poor", "weak", "fair", "good"])


def test_a_model_without_settings_or_an_empty_file_is_simply_replaced(out):
    out.touch()
    train(out, [1, 2])
    assert train(out, WORDS).grades == sorted(WORDS)


@pytest.mark.parametrize("text", ['{"format_version": 99}', '{"format_version": 2, "limi', "notes"])
def test_a_file_that_cannot_be_read_is_not_replaced(out, text):
    out.write_text(text)
    with pytest.raises(surfgrade.InputError, match="cannot be read as a model"):
        train(out, [1, 2])
    with pytest.raises(surfgrade.InputError, match="cannot be read as a model"):
        surfgrade.adjust(RELEASED / "svm.json", out, pass_from=5)
    assert out.read_text() == text


def test_adjusting_another_model_onto_one_with_limits_does_not_drop_them(out):
    unlimited = train(out, [1, 2])
    surfgrade.adjust(out, out, pass_from=1.5)
    with pytest.raises(surfgrade.InputError, match="has no limits"):
        surfgrade.adjust(unlimited, out, thresholds=[1.4])
    assert not surfgrade.adjust(out, out, pass_from=-np.inf).has_limits
