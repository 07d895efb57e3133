"""Comparing groups, against SciPy's tests and against the rate of false alarms."""

import base64
import re
from pathlib import Path

import numpy as np
import openpyxl
import pypdf
import pytest
from scipy import stats

import surfgrade
from inline import json_lines
from inline import surfgrade as command
from surfgrade.analysis.quality.comparison import compare_groups


def samples(**columns):
    rows = zip(*columns.values(), strict=True)
    return [
        surfgrade.Measurement(recipe="", features=dict(zip(columns, row, strict=True)))
        for row in rows
    ]


def test_a_difference_is_that_of_welch_s_test_with_holm_s_adjustment():
    old = {"Sa": [1, 2, 3, None], "Sq": [1, 1.2, 0.9, 1.1], "Std": [1, 179, 2, 178]}
    new = {"Sa": [2, 4, 9], "Sq": [3, 3.4, 2.9], "Std": [90, 91, 92]}
    first, second = compare_groups({"old": samples(**old), "new": samples(**new)}).differences
    expected = stats.ttest_ind(new["Sq"], old["Sq"], equal_var=False)
    assert (first.feature, first.group, first.certainty) == ("Sq", "new", "sure")
    assert (first.p_value, first.p_adjusted) == pytest.approx(
        (expected.pvalue, 2 * expected.pvalue)
    )
    assert first.interval == pytest.approx(expected.confidence_interval())
    assert (second.in_reference.count, second.difference_pct) == (3, 150)
    assert (second.d_prime, second.certainty) == (pytest.approx(3 / np.sqrt(7)), "not shown")


def test_a_single_master_is_one_sample_with_the_group_s_spread():
    groups = {"master": samples(Sq=[1.0]), "a": samples(Sq=[2, 2.5, 2.2]), "b": samples(Sq=[3.0])}
    tested, untested = compare_groups(groups, "master").differences
    assert tested.p_value == pytest.approx(stats.ttest_ind([2, 2.5, 2.2], [1.0]).pvalue)
    assert (untested.group, untested.difference, untested.certainty) == ("b", 2, "untested")


def test_constant_counts_differ_only_as_surely_as_their_number_allows():
    groups = {"a": samples(n=[0] * 3, m=[0.1] * 3), "b": samples(n=[1] * 3, m=[0.1] * 3)}
    differing, equal = compare_groups(groups).differences
    assert (differing.p_value, differing.certainty, equal.p_value) == (0.1, "not shown", 1)


def test_equal_groups_seldom_have_any_sure_difference():
    rng = np.random.default_rng(0)

    def group():
        return samples(**{f"f{index}": rng.normal(size=5) for index in range(20)})

    runs = [compare_groups({"a": group(), "b": group()}).differences for _ in range(100)]
    assert sum(any(each.certainty == "sure" for each in run) for run in runs) <= 10


@pytest.fixture
def lots(tmp_path, monkeypatch):
    """Two folders of three maps. Those of `$new$` are twice as high."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    for folder, height_um in [("old", 1), ("$new$", 2)]:
        Path(folder).mkdir()
        for index in range(3):
            heights = rng.normal(0, height_um, (48, 48))
            surfgrade.write(f"{folder}/{index}.x3p", surfgrade.HeightMap(heights, 1))
    return ["old", "$new$", "--recipe", "raw"]


def test_folders_give_differences_a_table_and_overlaid_spectra(lots):
    lines = json_lines("compare", *lots, "--table", "t.xlsx", "--report", "r.html")
    by_feature = {line["feature"]: line for line in lines}
    assert by_feature["P.Sq"]["difference_pct"] == pytest.approx(100, abs=8)
    assert by_feature["P.Sku"]["certainty"] == "not shown"
    header, first, *_ = openpyxl.load_workbook("t.xlsx").active.values
    assert dict(zip(header, first, strict=True))["feature"] == lines[0]["feature"]
    page = Path("r.html").read_text(encoding="utf-8")
    plot = base64.b64decode(re.search(r'svg\+xml;base64,([^"]*)', page)[1])
    assert b"<!-- $new$ -->" in plot
    assert "Method: recipe raw" in page


def test_a_master_in_a_group_s_folder_is_not_compared_with_itself(lots):
    printed = command("compare", *lots, "--master", "old/0.x3p", "--report", "r.pdf").stdout
    assert "Groups: master (n = 1), old (n = 2), $new$ (n = 3)" in printed
    assert "$new$ against master" in pypdf.PdfReader("r.pdf").pages[0].extract_text()


def test_a_table_stands_for_the_files_that_it_was_measured_from(lots):
    command("measure", "old", "--recipe", "raw", "--table", "old.csv")
    of_files = surfgrade.compare(lots[:2], "raw")
    assert surfgrade.compare({"old": "old.csv", "$new$": ["$new$"]}, "raw") == of_files
    assert "different recipes" in command("compare", "old.csv", "$new$", status=1).stderr


def test_what_would_bias_a_comparison_is_refused_or_named(lots):
    assert "needs 2 to 20 groups" in command("compare", "old", status=1).stderr
    surfgrade.write("old/3.x3p", surfgrade.HeightMap(np.eye(24), 2))
    assert "pitches range from 1 to 2 µm" in command("compare", *lots).stderr
    Path("old/4.x3p").write_bytes(b"")
    assert "4.x3p" in command("compare", *lots, status=1).stderr
