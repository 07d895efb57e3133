"""Checks for drift, and whatever else follows the order of sampling and not that of the workers."""

import pytest

from inprocess import FEATURES, MODEL
from surfgrade import StationError
from surfgrade.protocols.commands import Regrade

SQ = FEATURES["rough"]["P.Sq"]
REFERENCE = {"name": "tile 05", "tolerance_pct": {"P.Sq": 5, "P.Sal": 5}}


@pytest.fixture
def station(inprocess_station):
    line = {"kind": "snapshot", "model": str(MODEL), "reference": REFERENCE}
    return inprocess_station(lines={"dryer": line})


def start_check(station, worker="checker"):
    station.trigger("dryer", reference=True)
    return station.claim(worker)


def check(station, gain):
    station.finish(start_check(station), **{"P.Sq": gain * SQ})
    station.run()
    return station.events()[-1]


def sample(station):
    station.trigger("dryer", "rough")
    (event,) = station.work()
    return event


def test_a_reference_that_moves_stops_grades_until_it_is_back(station):
    station.run()
    assert list(station.alarms()) == ["reference_due"]
    assert check(station, 1).passed
    assert check(station, 1.04).passed
    assert (sample(station).grade, station.alarms()) == ("rough", {})
    moved = check(station, 1.08)
    assert moved.passed is False
    assert "P.Sq is 1.051, +8.0% from 0.9735" in moved.reason
    station.restart()
    station.run()
    assert station.alarms()["drift"].sample_id == moved.sample_id
    unsure = sample(station)
    assert (unsure.grade, "drifted" in unsure.reason, bool(unsure.features)) == (None, True, True)
    assert check(station, 0.99).passed
    assert (sample(station).grade, station.alarms()) == ("rough", {})
    assert station.ask(Regrade("dryer")).samples == 3
    assert [event.grade for event in station.work()] == ["rough", None, "rough"]
    with pytest.raises(StationError, match=r"no \[lines.coating.reference\]"):
        station.trigger("coating", reference=True)


@pytest.mark.parametrize(("before", "then", "grade"), [(1, 1.2, None), (1.2, 1, "rough")])
def test_a_sample_that_overtakes_a_check_waits_for_it(station, before, then, grade):
    check(station, 1)
    check(station, before)
    slow_check = start_check(station)
    station.trigger("dryer", "rough")
    assert station.work() == []
    station.finish(slow_check, **{"P.Sq": then * SQ})
    station.run()
    assert [(event.sample_id, event.grade) for event in station.events()[3:]] == [("rough", grade)]


def test_a_check_does_not_reach_back_to_a_sample_that_was_taken_before_it(station):
    check(station, 1)
    station.trigger("dryer", "rough")
    slow_sample = station.claim("slow")
    assert check(station, 1.2).passed is False
    station.finish(slow_sample)
    assert station.events()[-1].grade == "rough"


def test_the_baseline_is_the_check_that_was_taken_first(station):
    first, second = start_check(station, "a"), start_check(station, "b")
    station.finish(second, **{"P.Sq": 1.2 * SQ})
    station.finish(first)
    station.run()
    assert [(event.order, event.passed) for event in station.events()] == [(1, True), (2, False)]


def test_a_check_that_cannot_be_judged_raises_an_alarm(station):
    station.finish(start_check(station), **{"P.Sq": None})
    station.run()
    assert "P.Sq is undefined" in station.alarms()["reference_failed"].problem


def test_a_file_that_arrives_during_a_trigger_is_ordered_by_when_it_was_taken(inprocess_station):
    station = inprocess_station()
    station.drop("earlier.dat", "smooth")
    station.run(0.2)
    station.trigger(sample_id="asked for")
    station.run(4)
    station.clock.wall_s -= 86400  # the order does not depend on the clock
    station.take("rough")
    earlier, asked_for = station.work()
    assert (earlier.source.name, asked_for.sample_id) == ("earlier.dat", "asked for")
    assert asked_for.acquisition < earlier.acquisition
    assert earlier.order < asked_for.order


@pytest.mark.parametrize(("contents", "alarms"), [("rough bad", ["bad_input"]), ("bad rough", [])])
def test_the_alarm_follows_the_latest_sample_whichever_ends_last(
    inprocess_station, contents, alarms
):
    station = inprocess_station()
    station.take(*contents.split())
    slow = station.claim("slow")
    station.work()
    station.finish(slow)
    assert list(station.alarms()) == alarms


def test_a_late_export_of_a_check_is_still_no_product(inprocess_station):
    station = inprocess_station(coating={"reference": REFERENCE, "timeout_s": 5})
    station.trigger(reference=True)
    station.run(7)
    station.drop("surfgrade-000001-00ff.dat")
    station.run(4)
    station.work()
    assert [event.reference for event in station.events()] == ["tile 05"] * 2
