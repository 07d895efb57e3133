"""Whatever stops verdicts raises an alarm, and every alarm tells an operator what to do."""

import re
import threading
from unittest import mock

import pytest

from harness import ROOT, until
from inline import surfgrade
from inprocess import MODEL
from surfgrade import Client, StationError
from surfgrade.daemon.process.alarm_catalogue import CATALOGUE
from surfgrade.daemon.process.alarms import Alarms
from surfgrade.protocols import jobs
from surfgrade.protocols.commands import Regrade, ServiceAlarm

LAB = {"kind": "inbox", "inbox": {"path": "lab"}}


def test_no_workers(inprocess_station):
    station = inprocess_station()
    station.run(11, steps=1)
    assert list(station.alarms()) == ["no_workers"]
    station.claim()
    station.run()
    assert station.alarms() == {}
    station.run(11, steps=1)
    assert list(station.alarms()) == ["no_workers"]


def test_no_worker_with_the_engine(inprocess_station):
    line = {"kind": "snapshot", "model": str(MODEL), "engine": "realitycapture"}
    station = inprocess_station(lines={"dryer": line})
    station.trigger("dryer", "rough")
    for _ in range(4):
        assert station.claim() is None
        station.run(5, steps=1)
    assert "The engine is realitycapture" in station.alarms()["no_engine"].problem
    station.work(engines=["realitycapture"])
    assert station.alarms() == {}


def test_workers_that_keep_crashing_even_without_a_job(inprocess_station):
    station = inprocess_station()
    for number in range(3):
        assert station.alarms() == {}
        station.parts.dispatcher.lose(f"local-{number}", "crashed (Killed)", has_crashed=True)
        station.run()
    assert "Killed" in station.alarms()["workers_crashing"].detail
    station.take("rough")
    station.work()
    assert station.alarms() == {}


def test_a_silent_worker_loses_its_job(inprocess_station):
    station = inprocess_station()
    station.take("rough")
    job = station.claim("silent")
    station.run(jobs.LEASE_S + 1, steps=1)
    assert len(station.work()) == 1
    station.finish(job)
    assert len(station.events()) == 1


def test_a_run_of_samples_without_a_verdict(inprocess_station):
    station = inprocess_station()

    def take_one_unlike_the_training():
        station.take("rough")
        station.finish(station.claim(), **{"P.Sdq": 500.0, "P.Sq": 900.0})
        station.run()

    station.take("bad", "junk", "junk", "junk")  # stray documents do not count
    station.work()
    take_one_unlike_the_training()
    assert station.alarms() == {}
    take_one_unlike_the_training()
    station.restart()
    station.run()
    assert "unlike the training set" in station.alarms()["no_verdicts"].problem
    station.take("smooth")
    station.work()
    assert station.alarms() == {}


def test_grading_that_is_stuck_leaves_the_station_answering(inprocess_station):
    station = inprocess_station()
    grading = station.parts.threads.grading
    grading.stuck, grading.busy_for_s = True, 61
    station.run(2)
    assert station.alarms()["stuck"].source == "grading"
    with pytest.raises(StationError, match="try again later"):
        station.ask(Regrade("coating"))
    assert station.trigger().sample_id


def test_a_line_that_is_stuck_in_a_call_raises_an_alarm_until_it_returns(inprocess_station):
    station = inprocess_station()
    station.run()
    thread = station.parts.lines["coating"]
    entered, share = threading.Event(), threading.Event()
    thread.line.idle = lambda: (entered.set(), share.wait())
    station.clock.release()
    entered.wait()
    station.clock.advance(121)
    assert thread.needs_restart(limit_s=120)
    assert "Check the network share" in station.alarms()["stuck"].advice
    share.set()
    until(lambda: not station.alarms())


def test_an_alarm_of_the_whole_station_is_listed_for_each_line(inprocess_station):
    station = inprocess_station(lines={"lab": LAB})
    station.ask(ServiceAlarm("mqtt", "the broker does not answer", "[Errno 111]"))
    first, second = station.status().alarms
    assert (first.line, second.line, second.whole_station) == ("coating", "lab", True)
    assert first.reason == f"{first.problem} {first.advice}"
    assert ("the broker does not answer" in first.problem, first.detail) == (True, "[Errno 111]")
    assert len(station.alarms()) == 1


def test_status_tells_monitoring_of_an_alarm_only_when_asked(inprocess_station):
    station = inprocess_station()
    words = ("status", "--config", station.config)
    with mock.patch.object(Client, "status", lambda client: station.status()):
        surfgrade(*words, "--check")
        station.model.unlink()
        station.run()
        surfgrade(*words, "--check", "--json", status=2)
        shown = surfgrade(*words).stdout
    alarm = station.alarms()["model_missing"]
    assert all(text in shown for text in (alarm.problem, alarm.advice, alarm.clears))


def test_every_alarm_says_what_happened_what_to_do_and_when_it_clears():
    alarms = Alarms(["dryer"])
    for source, by_code in CATALOGUE.items():
        for code in by_code:
            alarms.activate(source, code, line="dryer", detail=OSError(5, "raw words"))
            (alarm,) = alarms.active()
            for text in (alarm.problem, alarm.advice, alarm.clears):
                assert re.fullmatch(r"[A-Z][^{}]+\.", text)
            assert "raw words" in alarm.detail
            assert "raw words" not in alarm.reason
            alarms.clear(source, line="dryer")


def test_every_source_is_in_the_manual():
    rows = re.findall(r"(?m)^\| (`.*?) \|", (ROOT / "docs" / "reference/alarms.md").read_text())
    assert set(CATALOGUE) <= set(re.findall(r"`(\w+)`", " ".join(rows)))
