"""`train` and `grade` read what surfgrade writes, and each output is what its ending says."""

import csv
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import openpyxl
import pytest

import surfgrade
from inline import json_lines
from inline import surfgrade as command
from specimens import rough, zygo_dat
from surfgrade.analysis.tables.reading import read_table
from surfgrade.analysis.tables.writing import write_table

RELEASED = Path(__file__).parents[1] / "released" / "station-2"
EXPORT_COLUMNS = [
    *("acquisition", "station", "sample_id", "lot", "reference", "accepted", "panel_grade", "type"),
    *("time", "line", "product", "grade", "confidence", "score", "passed", "code", "reason"),
    *("simulated", "valid_fraction", "recipe", "model", "archive", "source", "sha256"),
    *("WB.Sq", "WB.Sal", "WB.Sdq"),
]
NO_MODEL = "no model: coating.json: No such file or directory; see `surfgrade train`"


def exported(path, changes=(), decimal_comma=False):
    """Twelve samples of a new station in the columns that release 0.2.0 exports."""
    rng = np.random.default_rng(0)
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, EXPORT_COLUMNS, delimiter=";" if decimal_comma else ",")
        writer.writeheader()
        for n in range(12):
            row = {"acquisition": n + 1, "sample_id": f"'-{n}", "panel_grade": "AB"[n % 2]}
            row |= {"type": "grade", "line": "coating", "reason": NO_MODEL, "recipe": "coating"}
            for name in EXPORT_COLUMNS[-3:]:
                number = str(rng.normal(1 + n % 2, 0.05))
                row[name] = number.replace(".", ",") if decimal_comma else number
            writer.writerow(row | dict(changes).get(n, {}))
    return path


@pytest.mark.parametrize("decimal_comma", [False, True])
def test_an_export_trains_on_its_labelled_product_samples(tmp_path, caplog, decimal_comma):
    no_features = dict.fromkeys(EXPORT_COLUMNS[-3:], "")
    changes = {
        0: {"type": "failed", "reason": "truncated; cut", "recipe": "", **no_features},
        1: {"reference": "tile 7"},
        2: {"panel_grade": ""},
    }
    path = exported(tmp_path / "a.csv", changes, decimal_comma)

    model = surfgrade.train(path, method="squid")

    assert (model.grades, model.validation.samples) == (["A", "B"], 9)
    assert model.envelope.features == ["WB.Sq", "WB.Sal", "WB.Sdq"]
    for named in ("line 2: the sample failed", "line 3: a check of", "line 4: no panel_grade"):
        assert named in caplog.text
    verdicts = list(surfgrade.grade_all(path, model))
    assert [each.grade for each in verdicts] == [None, None, *"AB" * 5]
    assert "truncated; cut" in verdicts[0].reason


def test_an_export_does_not_train_on_the_grades_of_a_model(tmp_path):
    by_model = {n: {"panel_grade": "", "grade": "AB"[n % 2], "model": "0f"} for n in range(12)}
    with pytest.raises(surfgrade.InputError, match="no row has a panel_grade"):
        surfgrade.train(exported(tmp_path / "a.csv", by_model))


def test_an_export_of_two_lines_needs_a_choice(tmp_path):
    path = exported(tmp_path / "a.csv", {0: {"line": "powder", "recipe": "powder"}})
    with pytest.raises(surfgrade.InputError, match="choose one with --line"):
        surfgrade.train(path)
    assert surfgrade.train(path, line="coating", method="squid").validation.samples == 11


@pytest.fixture
def config(tmp_path):
    shutil.copytree(RELEASED, tmp_path / "station")
    data = tmp_path / "station" / "data"
    with closing(sqlite3.connect(data / "station.sqlite")) as database:
        database.executescript((data / "station.sql").read_text(encoding="utf-8"))
    return tmp_path / "station" / "station.toml"


@pytest.mark.parametrize("options", [["b.xlsx"], ["b.tsv"], ["b.csv", "--decimal-comma"]], ids=str)
def test_every_form_of_an_export_holds_the_same_table(tmp_path, config, options):
    name, *others = options
    command("export", "--config", config, "--out", tmp_path / "a.csv")
    command("export", "--config", config, "--out", tmp_path / name, *others)

    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    table = read_table(tmp_path / name)
    assert table.header == list(rows[0])
    assert table.texts(table.find("reason")) == [row["reason"] for row in rows]
    sq = next(name for name in table.header if name.endswith(".Sq"))
    expected = [float(row[sq]) if row[sq] else None for row in rows]
    assert any(expected)
    # A workbook keeps 16 digits, and None becomes NaN here.
    values = np.array(table.numbers(table.find(sq)), float)
    np.testing.assert_allclose(values, np.array(expected, float), rtol=1e-14)


@pytest.mark.parametrize("ending", [".csv", ".tsv", ".xlsx"])
def test_a_table_of_measurements_is_graded_as_its_files_are(tmp_path, ending):
    for n in range(4):
        (folder := tmp_path / "set" / "AB"[n % 2]).mkdir(parents=True, exist_ok=True)
        (folder / f"a;=b,{n}.dat").write_bytes(zygo_dat(rough(n) * (1 + n % 2)))
    model = tmp_path / "model.json"
    surfgrade.train(tmp_path / "set", model, recipe="raw", method="squid")
    command("measure", tmp_path / "set", "--recipe", "raw", "--csv", tmp_path / f"t{ending}")

    def grades(source):
        lines = json_lines("grade", source, "--model", model)
        return [(line["file"], line["grade"]) for line in lines]

    assert [grade for _, grade in grades(tmp_path / "set")] == list("AABB")
    assert grades(tmp_path / f"t{ending}") == grades(tmp_path / "set")


def test_a_workbook_keeps_text_as_text(tmp_path):
    write_table(path := tmp_path / "t.XLSX", ["a", "b", "c", "d"], [["=1+1", "007", "x\x07", 1.5]])
    cells = openpyxl.load_workbook(path).active[2]
    assert [cell.value for cell in cells] == ["=1+1", "007", "x\ufffd", 1.5]
    assert [cell.data_type for cell in cells] == ["s", "s", "s", "n"]


@pytest.mark.parametrize(
    "arguments",
    [
        "measure absent.dat --csv out.ods",
        "measure absent.dat --psd out.png",
        "measure absent.dat --report out.docx",
        "train absent.csv --out out.pkl",
        "train absent.csv --out model.json --report out.pdf",
        "adjust absent.json --out out.toml",
        "grade absent.dat --model absent.json --report out.docx",
        "keys issue lab --role watch --out out.pem",
        "export --config station/station.toml --out out.xls",
    ],
)
def test_another_ending_is_refused_before_any_input_is_read(
    tmp_path, config, monkeypatch, arguments
):
    monkeypatch.chdir(tmp_path)
    assert "cannot be written as" in command(*arguments.split(), status=1).stderr
    assert not list(tmp_path.glob("out.*"))
