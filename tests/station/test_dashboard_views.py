"""What the dashboard shows of a station's samples, whatever order the workers finish them in."""

import re
from contextlib import closing

import msgspec
import pytest

from browsing import InProcessDashboard
from inprocess import FEATURES, MODEL
from surfgrade.analysis.grading.model import load_model
from surfgrade.daemon.plant.latest import LatestResults
from surfgrade.daemon.store.records import last_taken
from surfgrade.protocols.commands import Regrade, ServiceAlarm

REFERENCE = {"name": "cone", "tolerance_pct": {"P.Sq": 5}}


def save_model(path, least):
    """A smooth sample has a score near 2, and a rough one near 1."""
    msgspec.structs.replace(load_model(MODEL), limits=(least, None)).save(path)


@pytest.fixture
def station(inprocess_station, tmp_path):
    """Two lines of a kind that the dashboard has never heard of."""
    save_model(tmp_path / "model.json", 1.5)
    line = {"kind": "snapshot", "model": str(tmp_path / "model.json")}
    return inprocess_station(lines={"coating": None, "dryer-1": line, "QC_rig": line})


@pytest.fixture
def web(station):
    with closing(InProcessDashboard(station)) as dashboard:
        yield dashboard


def take(station, *names, **fields):
    """Gives each sample's job. The first word of an id says what will be measured."""
    jobs = []
    for name in names:
        accepted = station.trigger("dryer-1", name, **fields)
        jobs.append(station.claim(f"worker {accepted.acquisition}"))
    return jobs


def finish(station, *jobs, **features):
    for job in jobs:
        station.finish(job, **features)
        station.run(0.1)


def recent(web):
    view = web.json("/api/live")["live"]["lines"][0]
    return [(each["sample_id"], each["outcome"]) for each in view["recent"]]


def last_for_the_plant(station):
    """As a link finds it at its start, and as one that follows the log does."""
    stored = LatestResults(last_taken(station.folder / "data", ["dryer-1"])).of("dryer-1")
    assert stored == LatestResults(station.events()).of("dryer-1")
    return stored.sample_id


def test_any_lines_are_shown_and_can_be_triggered(station, web):
    started = web.ask("/api/captures", {"line": "QC_rig", "sample_id": "smooth"})
    assert started.json() == {"acquisition": 1, "sample_id": "smooth"}
    assert re.search("Dryer-1 .* Idle .* QC_rig .* Waiting for a worker smooth", web.text("/"))
    station.work()
    for path in ("/", "/samples?line=QC_rig", "/samples/1", "/trends"):
        assert "QC_rig" in web.text(path)
        assert not re.search("Powder|Coating", web.text(path))
    counts = {key[1:]: n for key, n in web.metrics().items() if key[0] == "samples_total"}
    assert {line for line, _ in counts} == {"dryer-1", "QC_rig"}
    assert [key for key, count in counts.items() if count] == [("QC_rig", "pass")]
    for refused in (
        web.ask("/api/captures", {"line": "powder"}),
        web.ask("/api/trend?line=powder"),
    ):
        assert refused.status_code == 400
        assert "this station has dryer-1, QC_rig" in refused.json()["reason"]


@pytest.mark.parametrize(("second", "outcome"), [("rough B", "fail"), ("bad B", "unmeasured")])
def test_a_pass_that_is_finished_late_does_not_replace_a_later_sample(
    station, web, second, outcome
):
    a, b = take(station, "smooth A", second, lot="7")
    finish(station, b, a)
    assert [event.sample_id for event in station.events()] == [second, "smooth A"]
    assert recent(web) == [(second, outcome), ("smooth A", "pass")]
    assert [each["sample_id"] for each in web.json("/api/samples")["samples"]] == [
        second,
        "smooth A",
    ]
    assert [row["sample_id"] for row in web.csv("lot=7")] == ["smooth A", second]
    assert re.search(f"smooth A .* {second}", web.text("/lots/report?lot=7"))
    assert str(station.status().head) in web.text("/lots/report?lot=7")
    passed = [value for key, value in web.metrics().items() if key[0] == "last_passed"]
    assert passed == ([0] if outcome == "fail" else [])
    assert last_for_the_plant(station) == second


def test_a_regrade_of_an_old_sample_is_not_the_latest(station, web):
    finish(station, *take(station, "smooth A", "rough B"))
    station.ask(Regrade("dryer-1", "smooth A"))
    assert len(station.work()) == 1
    assert recent(web) == [("rough B", "fail"), ("smooth A", "pass")]
    assert last_for_the_plant(station) == "rough B"


def test_workers_that_swap_samples_leave_the_control_limits_alone(station, web):
    flow_rates = [49.6, 47.6, 49.9, 51.3, 47.8, 51.2, 52.6, 52.4, 53.6, 52.1]  # NIST 6.3.2.2
    jobs = take(station, *["smooth"] * 10)
    for place in (1, 0, 3, 2, 5, 4, 7, 6, 9, 8):
        finish(station, jobs[place], flow=flow_rates[place])
    (stage,) = web.json("/api/trend?quantity=flow")["stages"]
    assert [point["value"] for point in stage["points"]] == flow_rates
    limits = stage["limits"]
    assert (limits["lower"], limits["upper"]) == pytest.approx((45.8159, 55.8041), abs=5e-5)


def test_a_fail_without_a_grade_is_a_fail_everywhere(station, web):
    finish(station, *take(station, "smooth", lot="7"))
    far_too_rough = {name: 5 * value for name, value in FEATURES["rough"].items() if value}
    amplitudes = {name: far_too_rough[name] for name in load_model(MODEL).classifier.features}
    finish(station, *take(station, "rough", lot="7"), **amplitudes)
    event = station.events()[-1]
    assert (event.grade, event.passed) == (None, False)
    assert recent(web)[0] == ("rough", "fail")
    for path in ("/", "/samples", "/samples/2", "/lots/report?lot=7"):
        assert re.search(f"Fail .{{0,20}}{re.escape(event.reason[1:30])}", web.text(path))
    assert web.json("/api/lots")["lots"][0]["outcomes"] == {"pass": 1, "fail": 1}
    metrics = web.metrics()
    assert metrics["samples_total", "dryer-1", "fail"] == 1
    assert metrics["last_passed", "dryer-1", "", "false"] == 0
    assert [row["passed"].lower() for row in web.csv()] == ["true", "false"]


@pytest.mark.parametrize("name", ["bad", "smooth but unlike the training set"])
@pytest.mark.parametrize("quantity", ["score", "P.Sal"])
def test_a_trend_is_not_in_control_while_samples_cannot_be_judged(station, web, name, quantity):
    finish(station, *take(station, *["smooth"] * 10, product="whole"))
    path = f"/trends?quantity={quantity}"
    assert "In control" in web.text(path)
    finish(station, *take(station, name, product="whole"), **{"P.Sq": 1e-9})
    assert recent(web)[0][1] in ("unmeasured", "ungraded")
    assert web.json(f"/api/trend?quantity={quantity}")["state"] == "unjudged"
    assert "In control" not in web.text(path)
    assert "1 of the last 8 samples have no value here or could not be judged" in web.text(path)
    finish(station, *take(station, *["smooth"] * 8, product="whole"))
    assert "In control" in web.text(path)


def test_a_new_pass_limit_does_not_split_a_chart_and_is_in_the_report(station, web, tmp_path):
    finish(station, *take(station, *[f"smooth {n}" for n in range(12)], lot="7"))
    save_model(tmp_path / "model.json", 1.25)
    station.run(5)
    station.ask(Regrade("dryer-1", "smooth 5"))
    (regrade,) = station.work()
    assert regrade.model != station.events()[0].model
    (stage,) = web.json("/api/trend")["stages"]
    assert (len(stage["points"]), bool(stage["limits"])) == (12, True)
    assert "a score of 1.5 or more, later 1.25 or more" in web.text("/lots/report?lot=7")


def test_a_check_of_the_reference_is_no_product(station):
    station.restart(lines={"dryer-1": {"kind": "snapshot", "reference": REFERENCE}})
    station.trigger("dryer-1", lot="7", reference=True)
    assert station.work()[0].passed
    finish(station, *take(station, "rough", lot="7"))
    station.trigger("dryer-1", lot="7", reference=True)
    station.work()
    with closing(InProcessDashboard(station)) as web:
        for query in ("lot=7", "q=7"):
            assert [row["sample_id"] for row in web.csv(query)] == ["rough"]
        assert web.json("/api/lots")["lots"][0]["samples"] == 1
        assert [name for name, _ in recent(web)] == ["rough"]
        assert web.json("/api/samples?outcome=reference")["total"] == 2
    assert last_for_the_plant(station) == "rough"


def test_an_alarm_says_what_to_do_and_keeps_the_library_s_words_apart(station, web):
    station.ask(ServiceAlarm("mqtt", "the broker does not answer", "[Errno 111] <refused>"))
    alarm = station.alarms()["station_error"]
    page = web.text("/")
    parts = [alarm.problem, alarm.advice, alarm.clears[1:], "Detail for the engineer", alarm.detail]
    assert re.search("MQTT " + ".{1,3}".join(map(re.escape, parts)), page)
    assert page.count(alarm.advice) == 1  # although it is listed for both lines


def test_a_request_that_is_sent_twice_starts_one_sample(station, web):
    capture = {"line": "dryer-1", "request_id": "first"}
    repeated = [capture, capture, capture | {"request_id": "second"}]
    assert [web.ask("/api/captures", each).json()["acquisition"] for each in repeated] == [1, 1, 2]


def test_the_model_light_is_not_green_for_a_listed_product_without_a_model(station):
    station.restart(lines={"dryer-1": {"kind": "snapshot", "models": {"trim": "absent.json"}}})
    with closing(InProcessDashboard(station)) as web:
        lights = [view["parts"][-1]["state"] for view in web.json("/api/live")["live"]["lines"]]
    assert sorted(lights) == ["absent", "ok"]


def test_filters_are_exact_and_ignore_spaces_and_the_case_of_a_product(station, web):
    for lot, product in [("4711", "Crème"), ("4711 ", "CRÈME"), ("47110", "Crème"), ("4711", "B")]:
        finish(station, *take(station, "smooth", lot=lot, product=product))
    lots = {lot["lot"]: lot["samples"] for lot in web.json("/api/lots")["lots"]}
    assert lots == {"4711": 3, "47110": 1}
    assert [row["acquisition"] for row in web.csv("lot=4711&product=crème")] == ["1", "2"]
    assert [series["samples"] for series in web.json("/api/trend")["choices"]] == [1, 3]
    assert (
        'filename="lot-4711-' in web.ask("/api/samples.csv?lot=4711").headers["Content-Disposition"]
    )
    assert 'name="lot" value="4177"' in web.ask("/trends?lot=4177").text
    assert web.json("/api/samples?lot=&since=&outcome=")["total"] == 4  # as an empty form sends it
    assert "four digits" in web.ask("/api/samples?since=20277-01-01").json()["reason"]


def test_a_panel_grade_is_spelled_as_before_and_a_stale_page_cannot_overwrite_it(station):
    station.restart(lines={"dryer-1": {"kind": "snapshot", "model": "none.json"}})
    finish(station, *take(station, "smooth", "smooth"))
    with closing(InProcessDashboard(station)) as web:

        def enter(acquisition, grade, **more):
            return web.ask("/api/labels", {"acquisition": acquisition, "grade": grade, **more})

        assert enter(1, "07").json()["result"]["panel_grade"] == "07"
        assert enter(2, "7", entries_seen=0).json()["result"]["panel_grade"] == "07"
        assert "banana is not a grade" in enter(2, "banana").json()["reason"]
        assert enter(2, "3", entries_seen=0).status_code == 409
        assert enter(2, "3", entries_seen=1).status_code == 200
        assert "Earlier: 07" in web.text("/samples/2")
        found = web.json("/api/samples?panel_grade=07")["samples"]
        assert [sample["acquisition"] for sample in found] == [1]
