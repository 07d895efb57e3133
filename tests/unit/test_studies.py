"""Gauge studies, capability and control charts, from tables and from a station's samples."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score

import surfgrade as sg
from inline import json_lines, surfgrade
from logbook import Logbook
from surfgrade.analysis.quality.agreement import cohen_kappa, fleiss_kappa
from surfgrade.analysis.quality.control_charts import control_chart, stated_limits
from surfgrade.analysis.quality.gauge import Reading, gauge_study
from surfgrade.analysis.quality.limits import load_spec

FLOW_RATES = [49.6, 47.6, 49.9, 51.3, 47.8, 51.2, 52.6, 52.4, 53.6, 52.1]  # NIST 6.3.2.2
# Parts at 0 and 10, operators at 0 and 4, and errors of ±1. The mean squares are 200 for parts,
# 32 for operators, 0 for their interaction, and 8/5 for the error once that is pooled.
CROSSED = [
    (part, operator, at_part + at_operator + error)
    for part, at_part in (("a", 0), ("b", 10))
    for operator, at_operator in (("Ann", 0), ("Max", 4))
    for error in (-1, 1)
]


def table(folder, header, rows):
    path = folder / "study.csv"
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
    return path


@pytest.fixture
def station(tmp_path):
    """A config whose data folder a test fills with a `Logbook`."""
    surfgrade("init", tmp_path, "--simulated")
    return tmp_path / "station.toml"


def test_gauge_prints_the_standard_deviations_of_a_study_worked_by_hand(tmp_path):
    path = table(tmp_path, "Tile,Who,Sq", CROSSED)
    columns = ["--part", "tile", "--operator", "who", "--value", "Sq"]

    (study,) = json_lines("gauge", path, *columns)

    variances = [study[name] ** 2 for name in ("repeatability", "reproducibility", "gauge", "part")]
    assert variances == pytest.approx([1.6, (32 - 1.6) / 4, 9.2, (200 - 1.6) / 4])
    assert study["ndc"] == 3


def test_merged_cells_and_a_row_of_means_change_nothing(tmp_path):
    rows = [
        ("" if n % 4 else part, "" if n % 2 else operator.upper() if n > 3 else operator, value)
        for n, (part, operator, value) in enumerate(CROSSED)
    ]

    study = sg.gauge(table(tmp_path, "part,operator,value", [*rows, ("Mean", "", 7)]))

    assert study == gauge_study([Reading(*row) for row in CROSSED])


@given(st.floats(-1e6, 1e6), st.floats(1e-3, 1e3), st.permutations(CROSSED))
def test_a_gauge_study_follows_the_unit_and_ignores_offset_and_order(offset, scale, rows):
    study = gauge_study([Reading(part, who, offset + scale * value) for part, who, value in rows])

    assert study.gauge == pytest.approx(scale * math.sqrt(9.2), rel=1e-5)


def test_one_operator_may_measure_parts_unequally_often():
    random = np.random.default_rng(0)
    readings = [
        Reading(str(part), "", true + error)
        for part, true in enumerate(random.normal(0, 2, 2000))
        for error in random.normal(0, 3, random.choice([1, 2, 9]))
    ]

    study = gauge_study(readings)

    assert (study.part, study.gauge) == pytest.approx((2, 3), rel=0.06)
    assert study.reproducibility == 0


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (CROSSED[1:], "readings of part a by operator Ann is 1"),
        (CROSSED[2:], "readings of part a by operator Ann is 0"),
        ([("a", "Ann", ""), *CROSSED[1:]], "unbalanced"),
        (CROSSED[::2], "at least twice"),
        (CROSSED[:4], "at least two parts"),
        (CROSSED[:2] + CROSSED[6:], "only one operator"),
        ([(part, who, 0.1) for part, who, _ in CROSSED], "all readings are equal"),
        ([*CROSSED[:7], ("b", "Max", "l5")], "line 9, column value"),
    ],
)
def test_a_study_that_cannot_be_evaluated_is_refused(tmp_path, rows, message):
    with pytest.raises(sg.InputError, match=message):
        sg.gauge(table(tmp_path, "part,operator,value", rows))


def test_operators_are_not_overlooked_because_their_column_has_another_name(tmp_path):
    path = table(tmp_path, "part,appraiser,value", CROSSED)

    with pytest.raises(sg.InputError, match="--operator none"):
        sg.gauge(path)
    assert sg.gauge(path, operator="none").operators == 1


def test_a_type_1_study_of_a_single_column(tmp_path):
    path = table(tmp_path, "value", [[9], [9], [10], [11], [11]])  # mean 10, SD 1

    study = sg.type1(path, reference=9, tolerance=60)

    assert (study.cg, study.cgk, study.t_bias) == pytest.approx((2, 5 / 3, math.sqrt(5)))


def test_a_single_column_may_have_a_title_and_decimal_commas(tmp_path):
    path = table(tmp_path, "Tile 5\nvalue", [["1,5"], ["2"], ["2,5"], ["1,25"], ["2,75"]])

    assert sg.type1(path).values == [1.5, 2, 2.5, 1.25, 2.75]


def test_average_is_a_grade_and_na_is_none(tmp_path):
    rows = [("Average", "Bad"), ("Bad", "bad"), ("Average", "Average"), ("n/a", "Bad")]

    study = sg.agreement(table(tmp_path, "panel,machine", rows), raters=["panel", "machine"])

    assert (study.parts, study.categories) == (3, ["Average", "Bad"])


def test_capability_with_one_limit_has_no_cp(tmp_path):
    path = table(tmp_path, "value", [[rate] for rate in FLOW_RATES])

    study = sg.capability(path, upper=55.8041)  # the handbook's upper control limit

    assert (study.cp, study.pp) == (None, None)
    assert study.cpk == pytest.approx(1, abs=1e-4)


def test_subgroups_of_any_size_give_the_scatter_within_them(tmp_path):
    random = np.random.default_rng(0)
    rows = [(lot, x) for lot in range(2000) for x in random.normal(lot, 2, 1 + lot % 7)]
    path = table(tmp_path, "lot,value", rows)

    for within in ("range", "sd"):
        study = sg.capability(path, lower=0, upper=12, subgroup="lot", within=within)
        assert study.cp == pytest.approx(1, rel=0.035)  # three standard errors


@pytest.mark.parametrize(
    ("rule", "values"),
    [
        (1, [3, -3.1]),
        (2, [0, *[0.1] * 9]),
        (3, [0, 0, 0.1, 0.2, 0.3, 0.4, 0.5]),
        (4, [0, *[0, 1] * 7]),
        (5, [-2.1, 2.1, 0, 2.1]),
        (6, [-1.1, 1.1, 1.1, 0, 1.1, 1.1]),
        (7, [1.1, *[0.9] * 15]),
        (8, [*[1.1] * 8, -1.1]),
    ],
)
def test_each_of_nelsons_rules_marks_only_the_point_that_completes_it(rule, values):
    for side in (1, -1):
        chart = control_chart([side * value for value in values], stated_limits(0, 1), [rule])
        assert chart.rules == {rule: [len(values)]}


@given(st.lists(st.tuples(*[st.sampled_from("abc")] * 2), max_size=20))
def test_cohens_kappa_is_scikit_learns(pairs):
    pairs = [("a", "b"), *pairs]

    assert cohen_kappa(pairs) == pytest.approx(cohen_kappa_score(*zip(*pairs, strict=True)))


def test_fleisss_kappa_by_hand():
    # Two of three parts agree, and chance would give one half.
    assert fleiss_kappa(["aa", "bb", "ab"]) == pytest.approx((2 / 3 - 1 / 2) / (1 / 2))
    assert fleiss_kappa(["aa", "aa"]) is None


def test_ratings_may_be_in_rows_or_in_columns_but_not_incomplete(tmp_path):
    wide = [("x", "01", "1"), ("y", "02", "2"), ("z", "01", "2")]
    rows = [(part, rater, row[rater]) for (part, *row), rater in itertools.product(wide, (0, 1))]

    by_columns = sg.agreement(table(tmp_path, "part,a,b", wide), raters=["a", "b"])
    by_rows = sg.agreement(table(tmp_path, "part,operator,rating", rows))

    assert by_columns.pairs[0].counts == by_rows.pairs[0].counts == [[1, 1], [0, 1]]
    with pytest.raises(sg.InputError, match="ratings of part z by 1 is 0"):
        sg.agreement(table(tmp_path, "part,operator,rating", rows[:-1]))


def test_a_station_is_charted_in_sampling_order_without_what_is_no_product(station, tmp_path):
    with Logbook(tmp_path / "data") as book:
        taken = [book.take() for _ in FLOW_RATES]
        for number, rate in reversed(list(zip(taken, FLOW_RATES, strict=True))):
            book.grade("a", acquisition=number, product="trim", features={"WB.Sq": rate})
        book.fail("b", product="trim")
        book.grade("c", product="trim", features={"WB.Sq": 9.0}, valid_fraction=0.1)
        book.grade("d", product="whole", features={"WB.Sq": 9.0})
        for value in (9.0, 9.0, 10.0, 11.0, 11.0):
            book.grade("e", reference="tile", features={"WB.Sq": value})

    (chart,) = json_lines("chart", station, "--value", "WB.Sq", "--product", "Trim")
    (checks,) = json_lines("type1", station, "--value", "WB.Sq", "--artefact", "tile")
    surfgrade("propose", station, "--product", "trim", "--out", tmp_path / "spec.toml")

    assert chart["values"] == FLOW_RATES
    assert chart["limits"]["upper"] == pytest.approx(55.8041, abs=5e-5)
    assert checks["sd"] == 1
    assert load_spec(tmp_path / "spec.toml").good.ranges == {"WB.Sq": (47.6, 53.6)}
    mixed = surfgrade("chart", station, "--value", "WB.Sq", status=1)
    assert "narrow it with --product" in mixed.stderr
    late = surfgrade("chart", station, "--since", "2030-01-01", status=1)
    assert "no samples" in late.stderr


def test_a_stations_samples_make_a_gauge_study_and_are_compared_with_the_panel(station, tmp_path):
    with Logbook(tmp_path / "data") as book:
        for part, operator, value in CROSSED:
            event = book.grade(part, lot=operator, grade=part, features={"WB.Sq": float(value)})
            book.database.run(
                "INSERT INTO labels (acquisition, entered, grade) VALUES (?, '', ?)",
                event.acquisition,
                "a" if value < 10 else "b",
            )

    assert sg.gauge(station, operator="lot", value="WB.Sq").gauge ** 2 == pytest.approx(9.2)
    assert sg.agreement(station).pairs[0].cohen == pytest.approx((7 / 8 - 1 / 2) / (1 / 2))


def test_limits_that_are_proposed_from_a_table_grade_it(tmp_path):
    path = table(tmp_path, "sample,WB.Sq", enumerate(FLOW_RATES))
    spec = tmp_path / "spec.toml"

    assert "about 1% of further good samples" in surfgrade("propose", path, "--out", spec).stdout

    assert all(each.passed for each in sg.grade_all([path], spec=spec))
    (rough,) = sg.grade_all([table(tmp_path, "sample,WB.Sq", [("x", 70)])], spec=spec)
    assert rough.why.endswith("passing samples had at most 53.6 µm")
    assert "exists already" in surfgrade("propose", path, "--out", spec, status=1).stderr


@pytest.mark.parametrize(
    "command",
    [
        ["gauge"],
        ["type1", "--reference", 7, "--tolerance", 50],
        ["agreement", "--rating", "value"],
        ["capability", "--max", 30],
        ["chart", "--baseline", 10],
    ],
    ids=lambda command: command[0],
)
def test_a_report_has_the_conclusion_and_a_chart_and_keeps_text_as_text(tmp_path, command):
    rows = [(f"<i>{part}$^$", f"<i>{who}", value) for part, who, value in CROSSED * 2]
    path = table(tmp_path, "part,operator,value", rows)

    text = surfgrade(*command, path, "--report", tmp_path / "r.html").stdout

    page = (tmp_path / "r.html").read_text()
    assert text.splitlines()[1].partition("'")[0] in page
    assert "data:image/svg+xml" in page
    assert "<i>" not in page
