import pytest
from hypothesis import given
from hypothesis import strategies as st

import surfgrade
from surfgrade.analysis.tables import read_table, write_table

CLEAN = "id,grade,Gloss,Haze\n" + "".join(
    f"{n + 1},{'ab'[n % 2]},{40 + 30 * (n % 2) + n / 8},{1.5 + n % 3 / 4}\n" for n in range(12)
)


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
def test_a_table_as_people_save_it_gives_the_clean_one_s_model(tmp_path, text):
    (tmp_path / "clean.csv").write_text(CLEAN)
    (tmp_path / "saved.csv").write_text(text, newline="")
    clean = surfgrade.train(tmp_path / "clean.csv")
    assert clean.envelope.features == ["Gloss", "Haze"]
    assert surfgrade.train(tmp_path / "saved.csv") == clean


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("40.25", "4O.25"), "line 4, column Gloss: '4O.25' is not a number"),
        (CLEAN.replace("40.25,", ""), "line 4 has 3 cells"),
        (CLEAN.replace("3,a,", "3,,"), "line 4 has no grade"),
        (CLEAN.replace("grade", "panel"), "has no column grade: name one with --label"),
        ("grade;Sq\na;1,234\nb;2,345\n", "could be a decimal or thousands"),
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
    assert table.rows[0][1][0] not in "=+-@"
    assert (table.numbers(0)[0], table.texts(1)[0]) == (-1.5, text)
