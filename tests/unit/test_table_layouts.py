"""Tables as people lay them out: the same samples come out, and whatever is left out is named."""

import csv
import tracemalloc

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import surfgrade
from surfgrade.analysis.grading.examples import TableOptions, examples_in_table

HEADER = ["specimen", "grade", "Sq", "Sal", "Sdq"]
VALUES = np.random.default_rng(0).uniform(0.1, 0.9, (12, 3)).round(4).tolist()
ROWS = [[f"p{n // 3}", "AB"[n // 6], *values] for n, values in enumerate(VALUES)]
GLOSS = ["Gloss20", "Gloss60", "Haze"]


def saved(path, rows, encoding="utf-8", separator=","):
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=separator).writerows(rows)
    return path


def workbook(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


def found(path, **options):
    """Specimen, grade and values of each example."""
    examples = examples_in_table(path, TableOptions(**options)).examples
    return [[each.specimen, each.grade, *each.measurement.features.values()] for each in examples]


def features(path):
    return examples_in_table(path, TableOptions()).examples[0].measurement.features


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("separator", ",;\t")
def test_a_table_is_read_in_the_encodings_that_excel_saves(tmp_path, encoding, separator):
    rows = [[name, f"{grade}é", *values] for name, grade, *values in ROWS]
    header = ["specimen", "grade", "Sq (µm)", "Sal", "Sdq"]
    assert found(saved(tmp_path / "a.csv", [header, *rows], encoding, separator)) == rows


@pytest.mark.parametrize("blank_columns", [1, 2], ids=["specimen", "specimen and grade"])
def test_a_cell_written_once_applies_to_its_group(tmp_path, blank_columns):
    rows = [
        [""] * blank_columns + row[blank_columns:] if n % 3 else row for n, row in enumerate(ROWS)
    ]
    assert found(saved(tmp_path / "a.csv", [HEADER, *rows])) == ROWS


def test_a_specimen_may_have_a_line_of_its_own_above_its_rows(tmp_path):
    rows = [HEADER]
    for n, row in enumerate(ROWS):
        if n % 3 == 0:
            rows.append([*row[:2], "", "", ""])
        rows.append(["", "", *row[2:]])
    assert found(saved(tmp_path / "a.csv", rows)) == ROWS


def test_a_specimen_written_in_the_middle_of_its_group_is_refused(tmp_path):
    rows = [row if n % 3 == 1 else ["", *row[1:]] for n, row in enumerate(ROWS)]
    with pytest.raises(surfgrade.InputError, match="line 2 has no specimen"):
        found(saved(tmp_path / "a.csv", [HEADER, *rows]))


def test_merged_cells_apply_to_every_row_that_they_span(tmp_path):
    book = workbook([HEADER, *ROWS])
    for cells in ("A2:A4", "A5:A7", "A8:A10", "A11:A13", "B2:B7", "B8:B13"):
        book.active.merge_cells(cells)
    book.save(path := tmp_path / "a.xlsx")
    assert found(path) == ROWS
    assert surfgrade.train(path, method="squid").validation.specimens == 4


def test_a_formatted_far_cell_takes_no_memory(tmp_path):
    book = workbook([HEADER, *ROWS])
    book.active["E1048576"].number_format = "0.00"
    book.save(path := tmp_path / "a.xlsx")
    tracemalloc.start()
    try:
        assert found(path) == ROWS
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


def test_a_sheet_that_is_not_read_is_named(tmp_path, caplog):
    book = workbook([HEADER, *ROWS])
    book.create_sheet("About", 0).append(["Panel grades"])
    book.save(path := tmp_path / "a.xlsx")
    assert found(path) == ROWS
    assert "left out sheet About" in caplog.text


@pytest.mark.parametrize("place", [0, 1])
def test_an_operator_called_max_is_no_statistic(tmp_path, place):
    rows = [["Sample", "Grade", *GLOSS], *map(list, ROWS)]
    for n, row in enumerate(rows):
        row.insert(place, ("Max", "Min")[n % 2] if n else "Operator")
    assert found(saved(tmp_path / "a.csv", rows)) == ROWS


@pytest.mark.parametrize("name", ["Max", "SD", "# 10", "#10"])
def test_a_specimen_may_look_like_a_statistic_or_a_comment(tmp_path, name):
    rows = [[name, *row[1:]] for row in ROWS[:3]] + ROWS[3:]
    expected = [[row[0].casefold(), *row[1:]] for row in rows]
    assert found(saved(tmp_path / "a.csv", [HEADER, *rows])) == expected


def test_every_line_that_is_left_out_is_named(tmp_path, caplog):
    statistics = [["Mean", "", 0.5, 0.5, 0.5], ["Max", "", 0.9, 0.9, 0.9]]
    rows = [["Panels"], HEADER, *ROWS[:6], ["# second day"], HEADER, *ROWS[6:], *statistics]
    assert found(saved(tmp_path / "a.csv", [*rows, ["Checked on Monday"]])) == ROWS
    assert [message.split(": ", 1)[1] for message in caplog.messages] == [
        "left out line 1: above the header",
        "left out line 10: the header again",
        "left out line 9: a comment or a rule",
        "left out lines 17 to 18: statistics of other rows",
        "left out line 19: no measurement",
    ]


def test_every_column_that_is_left_out_is_named(tmp_path):
    rows = [[*HEADER, "Thickness", "Remark", ""], *([*row, row[2], "ok", 7] for row in ROWS)]
    model = surfgrade.train(saved(tmp_path / "a.csv", rows), method="squid")
    assert list(model.left_out) == ["Thickness", "Remark", "(column 8)"]


def test_a_column_is_not_dropped_for_ending_in_std(tmp_path):
    names = ["Thickness", "ThicknessStd", "Weight"]
    path = saved(tmp_path / "a.csv", [["specimen", "grade", *names], *ROWS])
    assert surfgrade.train(path, method="squid").envelope.features == names


@given(
    st.sampled_from(["Sq ({})", "Sq [{}]", "Sq/{}", "Sq_{}", "sq {}", "Sq in {}", "Sq, {}"]),
    st.sampled_from([("µm", 1), ("μm", 1), ("um", 1), ("nm", 1e-3), ("mm", 1e3)]),
)
def test_a_unit_on_some_headings_drops_no_column_and_is_converted(tmp_path, form, unit):
    name, in_um = unit
    header = ["specimen", "grade", form.format(name), "Sal (s = 0.2)", "Sdq"]
    sq, sal, sdq = VALUES[0]
    expected = {"Sq": sq * in_um, "Sal": sal, "Sdq": sdq}
    assert features(saved(tmp_path / "a.csv", [header, *ROWS])) == pytest.approx(expected)


def test_a_model_grades_a_table_in_another_unit(tmp_path):
    model = surfgrade.train(saved(tmp_path / "a.csv", [HEADER, *ROWS]), method="squid")
    rows = [["sample", "Sq [nm]", "Sal [mm]", "Sdq"], ["x", 500.5, 0.0004, 0.3]]
    (verdict,) = surfgrade.grade_all(saved(tmp_path / "b.csv", rows), model)
    assert verdict.features == pytest.approx({"Sq": 0.5005, "Sal": 0.4, "Sdq": 0.3})


@pytest.mark.parametrize(
    "label",
    [("", "grade", ""), ("grade", "", ""), ("grade",) * 3, ("#", "grade", "<no unit>")],
    ids=str,
)
def test_three_header_rows_as_mountainsmap_writes_them(tmp_path, label):
    header = [
        ["#", "#", "OPERATOR:1", "6", "8", "17", "17", "17", label[0]],
        ["#", "#", "a0", "Name", "Name", "Sq", "Sal (s = 0.2000)", "Vmp (p = 10.00%)", label[1]],
        ["#", "#", "nm", "<no unit>", "<no unit>", "nm", "µm", "µm³/µm²", label[2]],
    ]
    rows = [
        ["27.08.2020", rf"C:\data\{n}.mnt", n / 7, "a", "a > Leveled", *row[2:], row[1]]
        for n, row in enumerate(ROWS)
    ]
    path = saved(tmp_path / "a.csv", [*header, *rows], "cp1252")
    sq, sal, vmp = VALUES[0]
    assert features(path) == pytest.approx({"Sq": sq / 1000, "Sal": sal, "Vmp": vmp})
    assert [row[1] for row in found(path)] == [row[1] for row in ROWS]


def test_ditto_marks_repeat_the_cell_above(tmp_path):
    rows = [['"', '"', *row[2:]] if n % 3 else row for n, row in enumerate(ROWS)]
    assert found(saved(tmp_path / "a.csv", [HEADER, *rows])) == ROWS


def test_a_header_may_be_written_as_a_comment(tmp_path):
    assert found(saved(tmp_path / "a.csv", [["# specimen", *HEADER[1:]], *ROWS])) == ROWS
