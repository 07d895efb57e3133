"""What the live view makes of the station's status."""

from contextlib import closing

from logbook import Logbook
from surfgrade.daemon.config.format_1 import upgraded
from surfgrade.daemon.config.station import config_from
from surfgrade.daemon.store.index import SampleIndex
from surfgrade.daemon.web.live import Progress, live_view
from surfgrade.protocols.commands import LineStatus, Status
from surfgrade.protocols.events import Alarm, Source


def seen(data, activity="idle", **status):
    lines = {
        "powder": LineStatus(activity=activity, model=None),
        "coating": LineStatus(activity="idle", model=None),
    }
    with closing(SampleIndex(data)) as index:
        return live_view(
            config_from(upgraded({})), Status("s", "1", "", 0, 1, 1, 0, 1, lines, **status), index
        )


def test_the_last_result_is_the_last_product_s_and_no_regrade_or_reference(tmp_path):
    with Logbook(tmp_path) as book:
        old = book.grade("old", line="powder")
        book.fail("mesh", line=None, source=Source("heap.PLY", None))
        book.grade("unlike", grade=None, reason="unlike the training set")
        book.regrade(old, grade="1", passed=True)
        book.fail("check", reference="tile")
    powder, coating = (
        [(each.sample_id, each.outcome) for each in view.recent] for view in seen(tmp_path).lines
    )
    assert powder == [("mesh", "unmeasured"), ("old", "pass")]
    assert coating == [("unlike", "ungraded")]


def test_progress_is_that_of_the_capture_or_else_of_the_oldest_new_sample(tmp_path):
    with Logbook(tmp_path) as book:
        for name in ("again", "first", "second"):
            book.grade(name, line="powder")
        book.database.run("UPDATE samples SET state = 'queued', regrading = sample_id = 'again'")
        powder, coating = seen(tmp_path, jobs={"first": "local-1: aligning: 40%"}).lines
        assert (powder.progress, coating.progress) == (
            Progress("first", "aligning: 40%", None, 1),
            None,
        )
        book.database.run("UPDATE samples SET state = 'capturing' WHERE sample_id = 'second'")
        step = "photo 11 of 33"
        assert seen(tmp_path, step).lines[0].progress == Progress("second", step, 1 / 3, 1)


def test_an_alarm_of_the_whole_station_is_shown_once(tmp_path):
    Logbook(tmp_path).__exit__()
    alarms = [Alarm(line, "disk", "station_error", "full", "1") for line in ("powder", "coating")]
    alarms.append(Alarm("powder", "camera", "device_error", "off", "2"))
    live = seen(tmp_path, alarms=alarms)
    assert [alarm.source for alarm in live.alarms] == ["disk", "camera"]
    assert [part.name for part in live.lines[0].parts if part.state == "alarm"] == ["Camera"]
