import datetime

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import surfgrade
from surfgrade.analysis.tables.reading import read_table
from surfgrade.analysis.tables.writing import write_table

CLEAN = "id,grade,Gloss,Haze\n" + "".join(
    f"{n + 1},{'ab'[n % 2]},{40 + 30 * (n % 2) + n / 8},{1.5 + n % 3 / 4}\n" for n in range(12)
)


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    (path := tmp_path_factory.mktemp("tables") / "clean.csv").write_text(CLEAN)
    return surfgrade.train(path)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        "Panel grades,,,\n\n" + CLEAN.replace("\n", "\n\n") + ",,,\n",
        CLEAN.replace("grade", "Grade ").replace("3,a,", "3,A,"),
    ],
)
def test_a_table_as_people_save_it_gives_the_clean_one_s_model(tmp_path, clean, text):
    (tmp_path / "saved.csv").write_text(text, newline="")
    assert clean.envelope.features == ["Gloss", "Haze"]
    assert surfgrade.train(tmp_path / "saved.csv") == clean


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("40.25", "4O.25"), "line 4, column Gloss: '4O.25' is not a number"),
        (CLEAN.replace("40.25,", ""), "line 4 has 3 cells"),
        (CLEAN.replace("3,a,", "3,,"), "line 4 has no grade"),
        (CLEAN.replace("grade", "panel"), "has no column grade: name one with --label"),
        ("grade;Sq\na;1,234\nb;2,345\n", "line 2, column Sq: .* a decimal or thousands"),
    ],
)
def test_a_bad_table_is_refused_by_line_and_cause(tmp_path, text, message):
    (path := tmp_path / "bad.csv").write_text(text)
    with pytest.raises(surfgrade.InputError, match=rf"bad\.csv: .*{message}"):
        surfgrade.train(path)


@given(st.text("=+-@a,;\"' é", min_size=1).filter(lambda s: s == s.strip() and s[0] != "'"))
def test_text_stays_text_in_a_spreadsheet(tmp_path, text):
    write_table(path := tmp_path / "a.csv", ["n", "name"], [[-1.5, text], [2, "b"], [3, "c"]])
    table = read_table(path)
    assert table.rows[0].cells[1][0] not in "=+-@"
    assert (table.numbers(0)[0], table.texts(1)[0]) == (-1.5, text)


def test_a_workbook_gives_the_clean_table_s_model(tmp_path, clean):
    (book := openpyxl.Workbook()).active.append(["Panel grades"])
    book.active.append([*CLEAN.splitlines()[0].split(","), "taken"])
    for number, grade, *readings in (line.split(",") for line in CLEAN.splitlines()[1:]):
        day = datetime.date(2026, 1, int(number))
        book.active.append([int(number), grade, *map(float, readings), day])
    book.save(path := tmp_path / "saved.xlsx")
    model = surfgrade.train(path)
    assert model.training_digest == clean.training_digest
    assert [verdict.grade for verdict in surfgrade.grade_all(path, model)] == list("ab" * 6)
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(surfgrade.InputError, match=r"saved\.xlsx: truncated or damaged workbook"):
        surfgrade.train(path)


def test_names_are_alike_despite_odd_spaces_and_a_number_s_point(tmp_path):
    (path := tmp_path / "a.csv").write_text(
        "n,name\n1,a\xa0b\n2,a  b\n3,2.0\n4,2\n5,2.05\n", "utf-8"
    )
    assert read_table(path).names(1) == ["a b", "a b", "2", "2", "2.05"]


def test_a_model_takes_measurements_only(tmp_path):
    rng, n = np.random.default_rng(0), np.arange(20)
    columns = {"grade": n // 10, "thickness": rng.random(20), "SampleID": n * 1.5, "": n}
    columns |= {"made": 20260101 + n // 3, "pos": rng.permutation(20), "left": 90 - 2 * n}
    columns |= {"Run2": n // 4, "Timestamp": 46000.5 + n, "File name": n // 2, "class": n // 10}
    write_table(
        path := tmp_path / "a.csv", list(columns), np.transpose([*columns.values()]).tolist()
    )
    assert surfgrade.train(path).envelope.features == ["thickness"]
    assert surfgrade.train(path, columns=["Left"]).envelope.features == ["left"]


def test_a_table_s_product_column_selects_and_guards(tmp_path):
    header, *rows = CLEAN.splitlines()
    lines = [f"{header},product", *(f"{row},trim" for row in rows), *(f"{r},whole" for r in rows)]
    (path := tmp_path / "both.csv").write_text("\n".join(lines))
    model = surfgrade.train(path, product="whole")
    assert model.validation.samples == 12
    assert [each.grade for each in surfgrade.grade_all(path, model)] == [None] * 12 + list("ab" * 6)
