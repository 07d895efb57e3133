"""The index of samples follows the log, whatever happens to either."""

import shutil
import time
from contextlib import closing, suppress
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from logbook import Logbook
from surfgrade.daemon.store import index as indexing
from surfgrade.daemon.store.index import IndexNotReady, SampleIndex
from surfgrade.daemon.web.parameters import LotPageQuery, SamplePageQuery
from surfgrade.daemon.web.search import find_lots, find_samples

STEPS = (
    "take",
    "take",
    "grade",
    "grade",
    "fail",
    "regrade",
    "unable",
    "catch_up",
    "fill",
    "reopen",
    "delete",
)


def listed(index, **asked):
    index.catch_up()
    while index.share < 1:
        index.fill()
    found = find_samples(index, SamplePageQuery(limit=1000, **asked)).samples
    return [(each.sample_id, each.grade) for each in reversed(found)]


def written(data, names):
    with Logbook(data) as book, book.database.transaction():
        for name in names:
            book.grade(name, features=dict.fromkeys(map(str, range(50)), 1.0))
    return [(name, "5") for name in names]


@settings(max_examples=15)
@given(st.lists(st.tuples(st.sampled_from(STEPS), st.integers(0, 50)), min_size=12, max_size=40))
def test_it_ends_up_with_each_sample_s_last_result_in_the_order_of_sampling(
    tmp_path_factory, monkeypatch, steps
):
    monkeypatch.setattr(indexing, "STEP", 2)
    monkeypatch.setattr(indexing, "MOST_BEHIND", 5)
    data, expected, graded, taken = tmp_path_factory.mktemp("data"), {}, [], []
    with Logbook(data) as book:
        book.database.run("PRAGMA synchronous=OFF")
        index = SampleIndex(data)
        for number, (step, pick) in enumerate(steps):
            name = str(number)
            if step in ("grade", "fail"):
                acquisition = taken.pop(pick % len(taken)) if taken else book.take()
            if step == "take":
                taken.append(book.take())
            elif step == "grade":
                graded.append(book.grade(name, grade=name, acquisition=acquisition))
                expected[acquisition] = name, name
            elif step == "fail":
                book.fail(name, acquisition=acquisition)
                expected[acquisition] = name, None
            elif step == "regrade" and graded:
                event = book.regrade(graded[pick % len(graded)], grade=name)
                expected[event.acquisition] = event.sample_id, name
            elif step == "unable" and graded:
                book.regrade(graded[pick % len(graded)], grade=None, recipe="")
            elif step == "catch_up" or (step == "fill" and index.share < 1):
                getattr(index, step)()
            elif step == "reopen":
                index.close()
                index = SampleIndex(data)
            elif step == "delete":
                shutil.rmtree(data / ".surfgrade-cache", ignore_errors=True)
    with closing(index):
        assert listed(index) == [expected[number] for number in sorted(expected)]


def test_the_newest_samples_come_first_and_records_wait_for_the_rest(tmp_path):
    written(tmp_path, map(str, range(500)))
    with closing(SampleIndex(tmp_path)) as index:
        index.catch_up()
        found = find_samples(index, SamplePageQuery())
        assert (found.samples[0].sample_id, found.indexed) == ("499", 0.4)
        with pytest.raises(IndexNotReady, match="still being indexed"), index.complete():
            pass


@pytest.mark.parametrize("change", ["went back", "went back and on", "another id"])
def test_another_log_is_indexed_afresh(tmp_path, change):
    expected = written(tmp_path, "ab")
    shutil.copy(tmp_path / "station.sqlite", tmp_path / "backup")
    written(tmp_path, "cd")
    with closing(SampleIndex(tmp_path)) as index:
        assert len(listed(index)) == 4
        for path in tmp_path.glob("station.sqlite*"):
            path.unlink()
        if change == "another id":
            expected = written(tmp_path, "wxyz")
        else:
            (tmp_path / "backup").rename(tmp_path / "station.sqlite")
            expected += written(tmp_path, "xyz" * (change == "went back and on"))
        assert listed(index) == expected


@pytest.mark.parametrize("start", [0, 4096, 40960])
def test_a_damaged_file_is_made_anew(tmp_path, start):
    expected = written(tmp_path, list(map(str, range(300))))
    with closing(SampleIndex(tmp_path)) as index:
        listed(index)
    (path,) = tmp_path.glob(".surfgrade-cache/dashboard/*")
    path.write_bytes(path.read_bytes()[:start].ljust(path.stat().st_size, b"\xa5"))
    with closing(SampleIndex(tmp_path)) as index:
        with suppress(IndexNotReady):
            listed(index)
        assert listed(index) == expected


def test_without_room_on_the_disk_it_lives_in_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(indexing, "MOST_BEHIND", 100)
    expected = written(tmp_path, list(map(str, range(300))))
    with closing(SampleIndex(tmp_path)) as index:
        index.catch_up()
        index.select("PRAGMA max_page_count=1")  # fails further writes as a full disk does
        index.fill()
        assert listed(index) == expected
        assert not list(tmp_path.glob(".surfgrade-cache/dashboard/*"))
    (tmp_path / ".surfgrade-cache" / "dashboard").write_text("in the way")
    with closing(SampleIndex(tmp_path)) as index:
        assert listed(index) == expected


def test_searches_take_text_as_text_and_days_in_the_station_s_time(tmp_path, monkeypatch, request):
    request.addfinalizer(time.tzset)
    with Logbook(tmp_path, step_min=720) as book:  # taken from 1 March, 12:00 UTC
        for name in ("100%", "1000", "Straße_7", "x' OR 1 --"):
            book.grade(name, lot=f"Lot {name}")
        book.grade("check", lot="Lot 1000", reference="tile", grade=None, passed=True)
    with closing(SampleIndex(tmp_path)) as index, monkeypatch.context() as changed:
        for part, name in {"0%": "100%", "STRASSE": "Straße_7", "' or": "x' OR 1 --"}.items():
            assert listed(index, q=part) == [(name, "5")]
        changed.setenv("TZ", "NZST-12")
        time.tzset()
        day = date(2026, 3, 3)
        assert [name for name, _ in listed(index, since=day, until=day)] == [
            "Straße_7",
            "x' OR 1 --",
        ]
        assert len(listed(index, since=date.min, until=date.max)) == 5
        first = find_samples(index, SamplePageQuery(limit=3))
        rest = find_samples(index, SamplePageQuery(limit=3, before=first.next))
        assert [each.seq for each in first.samples + rest.samples] == [5, 4, 3, 2, 1]
        assert (rest.next, rest.total) == (None, 5)
        page = find_lots(index, LotPageQuery(q="LOT 100", limit=1))
        assert [(lot.lot, lot.outcomes) for lot in page.lots] == [("Lot 1000", {"graded": 1})]
        assert find_lots(index, LotPageQuery(q="100", before=page.next)).lots[0].lot == "Lot 100%"
