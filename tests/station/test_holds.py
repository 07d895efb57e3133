"""Holding and releasing a line, and cancelling its captures."""

import pytest

from surfgrade import StationError
from surfgrade.daemon.store.command_log import recorded
from surfgrade.protocols.commands import Cancel, Hold, Release, Trigger

BLOCK = {"name": "block", "tolerance_pct": {"P.Sq": 10}}


def test_a_hold_refuses_product_triggers_through_a_restart_until_it_is_released(inprocess_station):
    station = inprocess_station()
    station.ask(Hold("coating", "cleaning", by="Ana"))
    station.restart()
    with pytest.raises(StationError, match=r"on hold by Ana .*\(cleaning\).*surfgrade release"):
        station.trigger()
    assert station.status().lines["coating"].hold.reason == "cleaning"
    assert "cleaning" in station.alarms()["line_held"].problem
    station.ask(Release("coating"))
    assert (station.status().lines["coating"].hold, station.alarms()) == (None, {})
    station.trigger()
    kinds = [type(record.command) for record in recorded(station.folder / "data")]
    assert kinds == [Hold, Trigger, Release, Trigger]


def test_a_hold_ends_waiting_triggers_and_refuses_the_schedule(inprocess_station):
    station = inprocess_station(lines={"dryer": {"kind": "snapshot", "every_min": 1}})
    station.ask(Trigger("dryer"))
    assert station.ask(Hold("dryer")).samples == 1
    station.run(61, steps=2)
    waiting, scheduled = station.events()
    assert (waiting.code, scheduled.code) == ("refused", "refused")
    assert scheduled.reason.startswith("the schedule was refused: the line was put on hold")


def test_a_held_line_takes_its_reference_and_no_product_is_taken_meanwhile(inprocess_station):
    station = inprocess_station(lines={"dryer": {"kind": "snapshot", "reference": BLOCK}})
    station.ask(Hold("dryer"))
    station.ask(Trigger("dryer", reference=True))
    station.ask(Release("dryer"))
    with pytest.raises(StationError, match="reference artefact is in place"):
        station.ask(Trigger("dryer"))
    station.run(0.1)
    station.ask(Trigger("dryer"))


def test_after_a_cancel_the_next_export_does_not_get_the_cancelled_id(inprocess_station):
    station = inprocess_station()
    station.trigger(sample_id="wrong")
    assert station.ask(Cancel("coating", by="Ana")).samples == 1
    (cancelled,) = station.events()
    assert (cancelled.sample_id, cancelled.code) == ("wrong", "cancelled")
    station.trigger(sample_id="right")
    station.run(1, steps=2)
    station.take("rough")
    assert [event.sample_id for event in station.work()] == ["right"]
    assert not station.alarms()


def test_a_cancel_with_an_id_ends_only_that_trigger(inprocess_station):
    station = inprocess_station(lines={"dryer": {"kind": "snapshot"}})
    for sample_id in ("a", "b"):
        station.ask(Trigger("dryer", sample_id))
    station.ask(Cancel("dryer", "a"))
    station.run(0.1)
    with pytest.raises(StationError, match="b is not waiting or being captured"):
        station.ask(Cancel("dryer", "b"))
    assert [(event.sample_id, event.code) for event in station.events()] == [("a", "cancelled")]
    assert station.ask(Cancel("dryer")).samples == 0
