"""Verdicts on simulated tiles, from their files, through the commands."""

from dataclasses import replace

import numpy as np
import pytest

import surfgrade as api
from inline import json_lines, surfgrade
from surfgrade.analysis.grading.examples import Example
from surfgrade.analysis.grading.model import load_model
from surfgrade.analysis.grading.training import ModelOptions, train_model
from surfgrade.analysis.recipes import load_recipe
from surfgrade.simulators.tiles import PITCH_UM, tile_field

SIDE_PX = 256
FIELD_MM = SIDE_PX * PITCH_UM / 1e3


def with_pinholes(tile):
    """Three, each 20 µm deep and 0.1 mm wide."""
    heights_um = tile.heights_um.copy()
    y, x = np.indices(heights_um.shape)
    for row, column in [(60, 60), (130, 190), (200, 90)]:
        heights_um[np.hypot(y - row, x - column) < 50 / PITCH_UM] -= 20
    return replace(tile, heights_um=heights_um)


def write_map(path, rows):
    heights_um = np.block([[tile.heights_um for tile in row] for row in rows])
    api.write(path, replace(rows[0][0], heights_um=heights_um))
    return path


@pytest.fixture(scope="module")
def tiles(tmp_path_factory):
    """Each specimen has three fields. One also has a stitched map beside its fields."""
    folder = tmp_path_factory.mktemp("tiles")
    for grade in (5, 7, 9):
        for specimen in range(3):
            place = folder / str(grade) / str(specimen)
            place.mkdir(parents=True)
            fields = [tile_field(grade, specimen, SIDE_PX, field=field) for field in range(3)]
            for number, field in enumerate(fields):
                api.write(place / f"{number}.x3p", field)
    write_map(place / "all.x3p", [fields[:2], fields[1:]])
    return folder


@pytest.fixture(scope="module")
def model(tiles, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.json"
    api.adjust(api.train(tiles, method="ordinal"), path, pass_from=6)
    return path


def test_a_stitched_map_beside_its_fields_is_not_trained_on(model):
    trained = load_model(model)
    assert trained.validation.samples == 27
    assert trained.sides_mm == pytest.approx((FIELD_MM, FIELD_MM))


def test_the_worst_tile_and_a_good_one_with_pinholes_fail(model, tmp_path):
    good = tile_field(9, 50, SIDE_PX)
    samples = {"a": good, "b": with_pinholes(good), "c": tile_field(1, 50, SIDE_PX)}
    files = [write_map(tmp_path / f"{name}.x3p", [[tile]]) for name, tile in samples.items()]
    results = json_lines("grade", *files, "--model", model)
    assert [(each["grade"], each["passed"], each["reason_code"]) for each in results] == [
        ("9", True, None),
        (None, False, "defects"),
        (None, False, "beyond_scale"),
    ]
    assert "3 pits, up to 20" in results[1]["reason"]
    lines = surfgrade("grade", *files, "--model", model).stdout.splitlines()
    assert [line.rpartition(", ")[2] for line in lines] == ["pass", "FAIL", "FAIL"]


def test_pinholes_in_one_field_fail_the_map(model, tmp_path):
    good = tile_field(9, 50, SIDE_PX)
    path = write_map(tmp_path / "map.x3p", [[good, good], [good, with_pinholes(good)]])
    report = tmp_path / "map.html"
    options = ["--model", model, "--field-mm", FIELD_MM, "--report", report]
    last_line = surfgrade("grade", path, *options).stdout.splitlines()[-1]
    assert last_line.startswith("all fields together: no grade: in 1 of 4 fields")
    assert last_line.endswith("FAIL")
    assert "All fields together: <b>FAIL</b>" in report.read_text()


def test_a_model_of_a_quantity_scores_each_field_and_the_map(tmp_path):
    examples = [
        Example(api.measure(tile_field(grade, specimen, SIDE_PX)), grade, f"{grade} {specimen}")
        for grade in (5, 7, 9)
        for specimen in range(4)
    ]
    trained = train_model(examples, [load_recipe("coating")], ModelOptions(quantity="level"))
    api.adjust(trained.model, tmp_path / "level.json", pass_from=6)
    tile = tile_field(9, 50, SIDE_PX)
    path = write_map(tmp_path / "map.x3p", [[tile, tile]])
    options = ["--model", tmp_path / "level.json", "--field-mm", FIELD_MM]
    _, fields, together = surfgrade("grade", path, *options).stdout.splitlines()
    scores = fields.split()
    assert [float(score) for score in scores] == pytest.approx([9, 9], abs=1)
    assert together == f"all fields together: level {scores[0]}, pass"
