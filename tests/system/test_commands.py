import contextlib
import csv
import json
import os
import pty
import re
import subprocess
import sys

import numpy as np
import pytest

import harness
import surfgrade as api
from harness import COMMAND
from inline import json_lines, surfgrade
from labelled import ladder
from specimens import rough, zygo_dat
from surfgrade.analysis.tables.writing import write_table
from surfgrade.api.measurer import Measurer


@pytest.fixture
def graded(tmp_path):
    for grade, sq_um in (("fine", 0.1), ("coarse", 1.0)):
        (tmp_path / "set" / grade).mkdir(parents=True)
        for n in range(8):
            (tmp_path / "set" / grade / f"{n}.dat").write_bytes(zygo_dat(rough(n, (96, 96), sq_um)))
    (tmp_path / "new.dat").write_bytes(zygo_dat(rough(99, (96, 96), 0.1)))
    return tmp_path / "set"


def test_a_bad_input_gets_one_line_and_the_others_are_still_measured(graded, tmp_path):
    (tmp_path / "cut.dat").write_bytes(zygo_dat(rough(0))[:999])
    inputs = [tmp_path / name for name in ("cut.dat", "new.dat", "absent.dat")]
    done = harness.surfgrade("measure", *inputs, "--json", status=1)
    assert json.loads(done.stdout)["features"] == api.measure(inputs[1]).features
    cut, absent = done.stderr.splitlines()
    assert "cut.dat: truncated" in cut
    assert "absent.dat: No such file" in absent


@pytest.mark.parametrize("method", ["auto", "squid", "svm"])
def test_train_then_grade(graded, tmp_path, method):
    model = tmp_path / "model.json"
    (trained,) = json_lines("train", graded, "--out", model, "--method", method, "--recipe", "raw")
    assert (trained["accuracy"], trained["samples"]) == (1, 16)
    (verdict,) = json_lines("grade", tmp_path / "new.dat", "--model", model)
    assert (verdict["grade"], verdict["reason"]) == ("fine", None)
    assert verdict["features"] == api.grade(tmp_path / "new.dat", model).features


def test_a_measured_table_trains_a_model_for_rows_and_for_files(graded, tmp_path):
    table, model = tmp_path / "table.csv", tmp_path / "model.json"
    surfgrade("measure", graded, "--csv", table)
    header, *rows = table.read_text().splitlines()
    grades = [row["file"].split("/")[-2] for row in csv.DictReader([header, *rows])]
    table.write_text(
        "\n".join(map(",".join, zip([header, *rows], ["panel", *grades], strict=True)))
    )
    assert "accuracy 100.0%" in surfgrade("train", table, "--label", "panel", "--out", model).stdout
    verdicts = json_lines("grade", table, tmp_path / "new.dat", "--model", model)
    assert [verdict["grade"] for verdict in verdicts] == [*grades, "fine"]


def test_a_bad_training_file_is_named_and_no_model_is_written(graded, tmp_path):
    (graded / "fine" / "other zoom.dat").write_bytes(zygo_dat(rough(0), pitch_um=2))
    done = surfgrade("train", graded, "--out", tmp_path / "model.json", status=1)
    assert "other zoom.dat: has a sampling of 2" in done.stderr
    assert not (tmp_path / "model.json").exists()


def test_an_input_is_never_overwritten(graded, tmp_path):
    field = tmp_path / "new.dat"
    assert "overwritten" in surfgrade("measure", field, "--csv", field, status=1).stderr
    assert api.info(field)["shape"] == [96, 96]


def test_a_terminal_gets_a_progress_bar_and_a_file_only_results(graded, tmp_path):
    (ours, theirs), shown = pty.openpty(), b""
    arguments, terminal = [COMMAND, "measure", graded, "--json"], {**os.environ, "TERM": "xterm"}
    with (
        (tmp_path / "out").open("w") as out,
        subprocess.Popen(arguments, stdout=out, stderr=theirs, env=terminal),
        contextlib.suppress(OSError),  # how a terminal says that its other end has closed
    ):
        os.close(theirs)
        while text := os.read(ours, 1 << 16):
            shown += text
    os.close(ours)
    assert b"Measuring" in shown
    assert len([json.loads(line) for line in (tmp_path / "out").read_text().splitlines()]) == 16


def test_the_light_commands_load_no_numerical_library():
    code = "import sys, surfgrade.cli; surfgrade.Client; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code]) == b"False\n"


def test_every_public_name_exists():
    assert [getattr(api, name).__name__ for name in api.__all__] == api.__all__


def test_training_again_measures_only_what_is_new(graded, monkeypatch):
    first, measured, anew = api.train(graded, recipe="raw"), [], Measurer.measure
    monkeypatch.setattr(Measurer, "measure", lambda *a: measured.append(a[1].name) or anew(*a))
    (graded / "fine" / "0.dat").rename(graded / "fine" / "00.dat")
    assert api.train(graded, recipe="raw") == first
    (graded / "fine" / "1.dat").write_bytes(zygo_dat(rough(50, (96, 96), 0.1)))
    assert api.train(graded, recipe="raw").training_digest != first.training_digest
    assert measured == ["1.dat"]
    api.train(graded, recipe="coating")
    assert len(measured) == 17


def test_a_model_s_report_and_the_papers_tables(tmp_path):
    values, labels = ladder(0, 20, 0.1, grades=3)
    names = np.array(["<script>", "$a_{$", "良"])
    header = ["grade", "WA.Sq", "WA.Sal", "WB.Sq", "WB.Sal", "Gloss60", "DOI"]
    rows = [[name, *row] for name, row in zip(names[labels], values.tolist(), strict=True)]
    write_table(table := tmp_path / "table.csv", header, rows)
    options = "--method", "squid", "--order", ",".join(names), "--paper-tables"
    report = tmp_path / "model.html"
    done = harness.surfgrade(
        "train", table, "--out", tmp_path / "m.json", "--report", report, *options
    )
    assert not done.stderr
    assert re.search(r"grade 良 if .* > 11\.\d+", done.stdout)
    for title in ("WA", "WB", "gloss", "all"):
        assert re.search(rf"squid, {title} +1.00 +1.00 +1.00", done.stdout)
    page = report.read_text()
    assert "<script>" not in page
    for part in ("Confusion chart", "specificity", "d′ matrix", "decision tree", "PCA", "ECDF"):
        assert part in page


def test_a_quantity_is_trained_limited_and_estimated_without_scikit_learn(tmp_path):
    rows = [[2 + 3 * row[0], *row] for row in ladder(0, 5)[0][:, :2].tolist()]
    write_table(table := tmp_path / "table.csv", ["moisture", "Sq", "Sal"], rows)
    model, report = tmp_path / "model.json", tmp_path / "model.html"
    (trained,) = json_lines(
        "train", table, "--out", model, "--quantity", "moisture", "--report", report
    )
    assert trained["r2"] > 0.999
    assert "Model of moisture" in report.read_text()
    assert "at most 36.5" in surfgrade("adjust", model, "--out", model, "--pass-to", "36.5").stdout
    command = [sys.executable, "-X", "importtime", COMMAND, "grade", table, "--model", model]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert [line.endswith("pass") for line in done.stdout.splitlines()] == [
        r[0] < 36.5 for r in rows
    ]
    assert "numpy" in done.stderr
    assert "sklearn" not in done.stderr
