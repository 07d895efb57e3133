"""What the live view makes of the station's status, and of events stored by release 0.2.0."""

from contextlib import closing

from logbook import Logbook
from surfgrade.daemon.config.format_1 import upgraded
from surfgrade.daemon.config.station import config_from
from surfgrade.daemon.store.index import SampleIndex
from surfgrade.daemon.web.live import Progress, live_view
from surfgrade.protocols.commands import LineStatus, Status
from surfgrade.protocols.events import Alarm, Source

IDLE = LineStatus(activity="idle", model=None)


def seen(data, powder=IDLE, **fields):
    config = config_from(upgraded({"turntable": {"protocol": "grbl", "port": "a"}}))
    status = Status("s", "1", "", 0, 1, 1, 0, 1, {"powder": powder, "coating": IDLE}, **fields)
    with closing(SampleIndex(data)) as index:
        return live_view(config, status, index)


def recent(data):
    return {
        view.line: [(each.sample_id, each.outcome) for each in view.recent]
        for view in seen(data).lines
    }


def test_the_last_result_is_the_last_product_s_and_no_regrade_or_reference(tmp_path):
    with Logbook(tmp_path) as book:
        slow = book.take()
        book.fail("mesh", line=None, source=Source("heap.PLY", None))
        old = book.grade("old", line="powder", acquisition=slow)
        book.grade("unlike", grade=None, reason="unlike the training set")
        book.grade("pitted", score=5.0, reason="no counts", reason_code="defects_not_judged")
        book.regrade(old, grade="1", passed=True)
        book.fail("check", reference="tile")
    assert recent(tmp_path) == {
        "powder": [("mesh", "unmeasured"), ("old", "pass")],
        "coating": [("pitted", "ungraded"), ("unlike", "ungraded")],
    }


def test_the_order_of_sampling_counts_and_not_that_of_the_triggers(tmp_path):
    with Logbook(tmp_path) as book:
        book.grade("before the upgrade")
        book.grade("triggered first", sampling_order=3)
        book.grade("arrived meanwhile", sampling_order=2)
    names = [name for name, _ in recent(tmp_path)["coating"]]
    assert names == ["triggered first", "arrived meanwhile", "before the upgrade"]


def test_progress_is_that_of_the_capture_or_else_of_the_oldest_new_sample(tmp_path):
    with Logbook(tmp_path) as book:
        for name in ("again", "first", "second"):
            book.grade(name, line="powder")
        book.database.run("UPDATE samples SET state = 'queued', regrading = sample_id = 'again'")
        powder, coating = seen(tmp_path, steps={2: "aligning: 40%"}).lines
        assert powder.progress == Progress("first", "aligning: 40%", None, 1)
        assert coating.progress is None
        book.database.run("UPDATE samples SET state = 'capturing' WHERE sample_id = 'second'")
        capturing = LineStatus(activity="photo 11 of 33", model=None, progress=1 / 3)
        progress = seen(tmp_path, capturing).lines[0].progress
        assert progress == Progress("second", "photo 11 of 33", 1 / 3, 1)


def test_an_alarm_of_the_whole_station_is_shown_once(tmp_path):
    Logbook(tmp_path).__exit__()
    alarms = [
        Alarm(line, "disk", "disk_full", "full", "1", whole_station=True)
        for line in ("powder", "coating")
    ]
    alarms.append(Alarm("powder", "camera", "device_error", "off", "2"))
    live = seen(tmp_path, alarms=alarms)
    assert [alarm.source for alarm in live.alarms] == ["disk", "camera"]
    assert [part.name for part in live.lines[0].parts if part.state == "alarm"] == ["Camera"]
