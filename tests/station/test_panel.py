"""Several panellists' grades, and the order in which samples are offered to them."""

import re
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from browsing import InProcessDashboard
from logbook import Logbook
from surfgrade.daemon.store.history import labelled_samples
from surfgrade.daemon.store.panel import combined_grade


@pytest.mark.parametrize(
    ("grades", "combined"),
    [
        ("", None),
        ("9 10 02", "9"),
        ("6 5", "6"),
        ("5 6", "5"),
        ("5 6 4 9", "6"),
        ("3 7", None),
        ("good poor", None),
        ("good poor poor", "poor"),
    ],
)
def test_grades_are_combined_by_their_median_or_majority(grades, combined):
    assert combined_grade(grades.split()) == combined


@given(st.lists(st.integers(0, 10).map(str), min_size=1, max_size=7), st.integers(0, 10).map(str))
def test_a_majority_always_decides(minority, grade):
    assert combined_grade(minority + [grade] * (len(minority) + 1)) == grade


def test_training_gets_the_combined_grade_and_every_entry_is_kept(inprocess_station):
    station = inprocess_station()
    station.take("smooth")
    station.work()
    with closing(InProcessDashboard(station)) as web:

        def enter(panellist, grade, **more):
            body = {"acquisition": 1, "grade": grade, "panellist": panellist, **more}
            answer = web.ask("/api/labels", body).json()
            trained_on = [each.grade for each in labelled_samples(station.parts.config)]
            return answer.get("reason") or trained_on

        assert enter("A", "ROUGH") == ["rough"]
        assert enter("B", "smooth") == []
        assert enter("C", "smooth") == ["smooth"]
        assert enter("c", "rough") == ["rough"]
        assert enter("C", None) == []
        assert enter(None, "smooth") == ["smooth"]  # the whole panel's decision
        assert enter("D", "rough") == ["smooth"]
        assert "banana is not a grade" in enter("E", "banana")
        assert enter(None, "wavy", is_new_grade=True) == ["wavy"]
        entries = web.json("/api/samples/1")["panellist_entries"]
    assert [entry["panellist"] for entry in entries] == list("ABCcCD")


@pytest.mark.parametrize(
    ("confidences", "first"), [([0.9, 0.5, None, 0.7], ["c", "b", "d"]), ([None] * 4, ["d", "a"])]
)
def test_doubtful_samples_come_first_or_else_the_most_different(
    inprocess_station, tmp_path, confidences, first
):
    with Logbook(tmp_path / "data") as book:
        for name, confidence, sq_um in zip("abcd", confidences, [1, 4, 5, 10], strict=True):
            book.grade(f"tile-{name}", confidence=confidence, features={"P.Sq": sq_um})
    with closing(InProcessDashboard(inprocess_station(tmp_path))) as web:
        offered = re.findall(r"tile-(\w)", web.text("/panel?panellist=A"))
    assert offered[: len(first)] == first
