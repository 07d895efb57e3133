"""The layouts here are our own guesses: no real export of a gloss meter was at hand."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import surfgrade
from specimens import rough, zygo_dat
from surfgrade.analysis.tables.headings import gloss_name
from surfgrade.analysis.tables.writing import write_table

HEADER = ["Batch", "grade", "Gloss 20°", "LogH", "HAZE", "R_spec (GU)", "Temp", "12.75"]
FEATURES = ["gloss.Gloss20", "gloss.LogHaze", "gloss.Haze", "gloss.Rspec"]
RNG = np.random.default_rng(0)
ROWS = [
    [f"panel {n}", "AB"[n % 2], *RNG.normal(50 + 30 * (n % 2), 1, 6).round(2).tolist()]
    for n in np.arange(8).repeat(3)
]


def saved(path, rows):
    write_table(path, rows[0], rows[1:])
    return path


@given(
    st.sampled_from(["Gloss20", "Gloss60", "Gloss85", "Haze", "LogHaze", "DOI", "RIQ", "Rspec"]),
    st.lists(st.sampled_from(["", " ", "_"]), min_size=7, max_size=7),
    st.sampled_from([str.upper, str.lower, str]),
)
def test_a_quantity_is_found_whatever_its_case_and_spacing(name, gaps, case):
    assert gloss_name(case("".join(map(str.__add__, name, gaps)))) == f"gloss.{name}"


def test_other_headings_are_other_quantities():
    names = list(map(gloss_name, ["20°", "LogH C", "20", "Hazel", "Haze SD"]))
    assert names == ["gloss.Gloss20", "gloss.LogHazeC", None, None, None]


@pytest.mark.parametrize(
    "rows",
    [
        [["Serial", "1234"], *zip(HEADER, *ROWS, strict=True)],
        [HEADER, *ROWS[:9], *ROWS],
        [
            HEADER,
            ["", "-", *["GU"] * 6],
            *ROWS,
            ["Average", "", *[65] * 6],
            ["Std. Dev.", "", *[15] * 6],
        ],
    ],
    ids=["on its side", "exported twice", "with statistics"],
)
def test_readings_alone_train_a_model_in_any_layout(tmp_path, rows):
    clean = surfgrade.train(saved(tmp_path / "clean.csv", [HEADER, *ROWS]), method="squid")
    assert (clean.envelope.features, clean.validation.specimens) == (FEATURES, 8)
    assert surfgrade.train(path := saved(tmp_path / "saved.csv", rows), method="squid") == clean
    assert [each.grade for each in surfgrade.grade_all(path, clean)] == [row[1] for row in ROWS]


def test_readings_join_topography_by_sample(tmp_path):
    gloss = saved(tmp_path / "gloss.csv", [HEADER, *ROWS])
    for n in range(9):
        (folder := tmp_path / "set" / "AB"[n % 2]).mkdir(parents=True, exist_ok=True)
        (folder / f"Panel {n}.dat").write_bytes(zygo_dat(rough(n)))
    with pytest.raises(surfgrade.InputError, match="has no reading of sample Panel 8"):
        surfgrade.train(tmp_path / "set", recipe="raw", gloss=gloss)
    stranger = (tmp_path / "set" / "A" / "Panel 8.dat").rename(tmp_path / "Panel 8.dat")
    model = surfgrade.train(tmp_path / "set", recipe="raw", gloss=gloss, method="squid")
    assert {"P.Sq", *FEATURES} < set(model.envelope.features)
    inputs = [tmp_path / "set" / "B" / "Panel 1.dat", stranger]
    known, unknown = surfgrade.grade_all(inputs, model, gloss=gloss)
    assert known.features["gloss.Gloss20"] == pytest.approx(np.mean([r[2] for r in ROWS[3:6]]))
    assert (known.grade, unknown.grade) == ("B", None)
    assert "gloss." in surfgrade.grade(inputs[0], model).reason


def test_an_unknown_layout_is_refused_with_the_labels_found(tmp_path):
    table = saved(tmp_path / "other.csv", [["Batch", "Sheen"], ["a", 1], ["b", 2]])
    with pytest.raises(surfgrade.InputError, match=r"other\.csv: needs .* it has Batch, Sheen"):
        surfgrade.train(table, gloss=table)
