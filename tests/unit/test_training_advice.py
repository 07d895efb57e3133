"""What a model says beside the grade: doubt, reasons, order, and whether it is any good."""

import json
import re

import numpy as np
import pytest
from msgspec import structs

import surfgrade
from inline import surfgrade as run
from labelled import NAMES, ladder, measured, trained
from surfgrade.analysis.grading.advice import more_specimens
from surfgrade.analysis.grading.envelope import Envelope
from surfgrade.analysis.grading.findings import CurvePoint, Validation
from surfgrade.analysis.grading.model import load_model
from surfgrade.analysis.grading.summary import remarks
from surfgrade.analysis.recipes import load_recipe


@pytest.fixture(scope="module")
def steps():
    return trained(*ladder(0, 25))


def table_of(path, values, grades):
    cells = np.column_stack([np.array(grades, str), values.astype(str)])
    np.savetxt(path, cells, "%s", ",", header=",".join(["grade", *NAMES]), comments="")
    return path


def test_a_sample_on_a_border_could_be_either_grade(steps):
    assert steps.judge(measured([11.5] * 6)).possible_grades == ["1", "2"]
    assert steps.judge(measured([11] * 6)).possible_grades == ["1"]
    assert steps.judge(measured([99] * 6)).possible_grades == []


@pytest.mark.parametrize("method", ["ordinal", "blend"])
def test_the_possible_grades_hold_the_true_one_19_times_in_20(method):
    models = [trained(*ladder(seed, 25, sd=1.2), method) for seed in range(4)]
    fresh, truths = ladder(99, 200, sd=1.2)
    verdicts = [models[n // 200].judge(measured(row)) for n, row in enumerate(fresh)]
    held = [str(truth) in v.possible_grades for v, truth in zip(verdicts, truths, strict=True)]
    assert np.mean(held) == pytest.approx(0.95, abs=0.025)
    assert np.mean([len(verdict.possible_grades) for verdict in verdicts]) < 2.2


@pytest.mark.parametrize("method", ["blend", "ordinal", "linear", "squid"])
def test_the_deciding_feature_is_the_one_in_which_the_grades_differ(method):
    labels = np.arange(90) % 3
    values = np.random.default_rng(0).normal(10, 0.2, (90, 6))
    values[:, 3] += 5 * labels
    verdict = trained(values, labels, method).judge(measured([10, 10, 10, 19.5, 10, 10]))
    assert verdict.deciding_features[0] == "d"
    found = re.match(
        r"Grade 2 and not 1, mainly because d is 19.5 \(typically (\S+) in 2, (\S+) in 1\)",
        verdict.explanation,
    )
    assert list(map(float, found.groups())) == pytest.approx([20, 15], abs=0.15)


def test_an_estimate_names_what_moved_it():
    values = np.random.default_rng(0).normal(10, 1, (60, 6))
    model = trained(values, (3 * values[:, 1]).tolist(), quantity="moisture")
    assert "by b = 12 (+" in model.judge(measured([10, 12, 10, 10, 10, 10])).explanation


def test_the_rules_speak_of_the_score_and_say_how_it_moves(steps):
    rules = steps.rules()
    assert "grade 1 if 0.5 < score ≤ 1.5" in rules
    assert "index" not in " ".join(rules)
    # One grade is 1 in every feature, so 10% of 11.5 in all of them is 1.15 grades.
    effects = [float(line.split()[1]) for line in rules if "10% higher" in line]
    assert sum(effects) == pytest.approx(1.15, rel=0.15)


def test_numbers_in_names_give_no_score_if_the_measurements_contradict_them():
    values, labels = ladder(0, 6, grades=7)
    names = np.array([f"TW0{n}" for n in (4, 1, 7, 3, 6, 2, 5)])[labels]
    model = trained(values, names)
    verdict = model.judge(measured([12] * 6))
    assert (model.order_contradicted, verdict.grade, verdict.score) == (True, "TW07", None)
    insisted = trained(values, names, order=sorted(set(names)))
    assert insisted.order_contradicted
    assert insisted.judge(measured([12] * 6)).score == pytest.approx(7, abs=0.5)


@pytest.mark.parametrize("sd", [0.1, 1, 3])
def test_a_true_order_is_kept_however_noisy_the_samples_are(sd):
    assert trained(*ladder(0, 4, sd, grades=5)).scale


def test_more_specimens_are_asked_of_the_grades_that_have_few():
    values, labels = ladder(0, 8, sd=0.1)
    keep = (labels != 2) | (np.arange(len(labels)) < 12)
    assert more_specimens(trained(values[keep], labels[keep])) == {"2": 2}


def test_the_recipe_octaves_is_suggested_for_confused_kinds_of_surface(steps):
    def suggests(accuracy, **changes):
        validation = structs.replace(steps.validation, accuracy=accuracy)
        model = structs.replace(steps, validation=validation, **changes)
        return any("--recipe octaves" in text for _, text in remarks(model))

    coating = load_recipe("coating")
    assert suggests(0.9, recipe=coating, scale=None)
    assert not suggests(1.0, recipe=coating, scale=None)
    assert not suggests(0.9, recipe=coating)
    assert not suggests(0.9, recipe=load_recipe("octaves"), scale=None)


def test_the_learning_curve_ends_at_the_reported_accuracy():
    """Each grade comes in three kinds, and a third of its specimens often lacks one of them."""
    values, kinds = ladder(0, 5, grades=12)
    validation = trained(values, kinds % 4, "blend").validation
    first, _, last = validation.learning_curve
    assert (first.specimens, last.specimens) == (pytest.approx(18, abs=1), 54)
    assert first.accuracy < last.accuracy == validation.accuracy


@pytest.mark.parametrize(("earlier", "wanted"), [(0.6, {"1": 17, "2": 17}), (0.8, {})])
def test_a_rising_curve_asks_for_the_grades_that_are_confused(steps, earlier, wanted):
    """If errors halve as specimens double, a third more of the 100 removes a quarter of them."""
    validation = structs.replace(
        steps.validation,
        confusion=[[25, 0, 0, 0], [0, 15, 10, 0], [0, 10, 15, 0], [0, 0, 0, 25]],
        learning_curve=[CurvePoint(45, earlier), CurvePoint(90, 0.8)],
    )
    assert more_specimens(structs.replace(steps, validation=validation)) == wanted


@pytest.mark.parametrize(
    ("confusion", "interval", "beats"),
    [
        ([[27, 0], [0, 3]], (0.89, 1), True),  # without an error, though few samples are bad
        ([[27, 0], [3, 0]], (0.74, 0.97), False),  # always the commonest grade
        ([[9, 6], [6, 9]], (0.42, 0.75), False),
    ],
)
def test_what_counts_as_better_than_guessing(confusion, interval, beats):
    validation = Validation(np.trace(confusion) / 30, confusion, 10, 30, 30, None, interval)
    assert validation.beats_guessing == beats


def test_three_specimens_a_grade_are_enough_to_decline_foreign_samples():
    ordinary = []
    foreign = []
    for seed in range(5):
        model = trained(*ladder(seed, 3, sd=0.1, grades=3))
        ordinary += [model.judge(measured(row)).grade for row in ladder(9, 30, 0.1, grades=3)[0]]
        foreign.append(model.judge(measured([10, 12] * 3)).grade)
    assert ordinary.count(None) <= 0.02 * len(ordinary)
    assert foreign == [None] * 5


def test_one_outlying_feature_is_forgiven_only_if_it_matters_little():
    names = [f"x{n}" for n in range(20)]
    envelope = Envelope(names, low=[[0] * 20], high=[[1] * 20], least=[-1] * 20, most=[2] * 20)

    def why_unlike(**changes):
        return envelope.why_unlike(dict.fromkeys(names, 0.5) | changes, used=names)

    assert why_unlike(x19=3) is None
    assert why_unlike(x19=4) == "x19 is 4, outside -1 to 2"
    assert why_unlike(x0=3) == "x0 is 3, outside -1 to 2"
    assert why_unlike(x18=3, x19=3) == "x18 is 3, outside -1 to 2"


def test_train_leads_with_five_lines(tmp_path):
    table = table_of(tmp_path / "steps.csv", *ladder(0, 8))
    model = tmp_path / "model.json"
    lines = run("train", table, "--out", model).stdout.split("\n\n")[0].splitlines()
    assert [line.split()[0] for line in lines] == ["accuracy", "chance", "most", "in", "more"]
    border = table_of(tmp_path / "border.csv", np.full((1, 6), 11.5), ["1"])
    said = run("grade", border, "--model", model, "--explain").stdout
    assert "could be 1 or 2" in said
    assert "mainly because" in said


def test_train_says_first_that_a_model_only_guesses(tmp_path):
    values, _ = ladder(0, 8)
    grades = np.arange(32) // 8  # each has two samples of every level
    table = table_of(tmp_path / "noise.csv", values, grades)
    model = tmp_path / "model.json"
    assert run("train", table, "--out", model).stdout.startswith("warning: these data do not show")
    assert load_model(model).needs_acceptance
    said = run("adjust", model, "--out", model, "--accept-guessing", "--json").stdout
    assert json.loads(said)["beats_guessing"] is False
    assert not load_model(model).needs_acceptance
    assert surfgrade.train(table, model).needs_acceptance  # each new model is asked about again
