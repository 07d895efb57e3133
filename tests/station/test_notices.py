"""Notices, from a station within the process to a real mail server and a webhook on loopback."""

import io
import json
import time
from datetime import datetime

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

import surfgrade as api
from inline import json_lines, surfgrade
from inprocess import Immediately
from notice_peers import PASSWORD, TOKEN, MailServer, Webhook
from surfgrade.daemon.config import destinations
from surfgrade.daemon.plant.notices.delivery import deliver, service_name
from surfgrade.daemon.plant.notices.outbox import Message, Notice, Outbox, RateLimit
from surfgrade.daemon.plant.notices.service import NoticeService
from surfgrade.daemon.plant.notices.shifts import Shift
from surfgrade.protocols import commands


class Plant:
    """A station whose smooth samples pass and whose rough ones fail, and its service."""

    def __init__(self, station):
        self.station = station
        self.notices = api.Notices(station.config)
        self.restart()

    def restart(self):
        self.station.restart()
        config = self.station.parts.config
        self._service = NoticeService(config, submit=Immediately().submit, clock=self.station.clock)

    def measure(self, *contents, **features):
        for content in contents:
            self.station.trigger("rig", content, lot="L1")
            self.station.finish(self.station.claim(), **features)
            self.station.run(0.1)

    def run(self, seconds=0, steps=2, answers=True):
        """Returns the reason for the service's alarm."""
        for _ in range(steps):
            self.station.clock.advance(seconds / steps)
            status = self.station.status() if answers else None
            if status:  # without the alarm that no worker is connected
                alarms = [each for each in status.alarms if each.source != "workers"]
                status = msgspec.structs.replace(status, alarms=alarms)
            reason = self._service.step(status)
        return reason


@pytest.fixture
def plant(inprocess_station, monkeypatch):
    station = inprocess_station(lines={"rig": {"kind": "snapshot", "model": "models/coating.json"}})
    api.adjust(station.model, station.model, pass_from=1.5)
    monkeypatch.setattr("surfgrade.daemon.plant.notices.adding.timestamp", station.clock.timestamp)
    return Plant(station)


@pytest.fixture
def hook():
    made = Webhook()
    yield made
    made.stop()


@pytest.fixture
def mail():
    made = MailServer().start()
    yield made
    made.stop()


def test_a_fail_is_mailed_once_and_neither_a_pass_nor_the_past_nor_a_regrade_is(plant, mail):
    plant.measure("rough before")
    plant.notices.add("qc", mail.url())
    plant.measure("smooth 1", "rough 2")
    assert plant.run() is None
    plant.station.ask(commands.Regrade("rig"))
    plant.station.work()
    plant.restart()
    plant.run(600)
    (sent,) = mail.mails
    assert sent["To"] == "qc@plant.test"
    assert sent["Subject"].endswith(": FAIL on line rig, sample rough 2")
    assert "Sample rough 2, lot L1" in sent.get_content()
    assert plant.station.events()[2].why in sent.get_content()


def test_an_alarm_is_told_once_and_so_is_its_end_but_not_a_flicker(plant, hook):
    plant.notices.add("qc", hook.url)
    plant.station.parts.alarms.activate("disk", "disk_full")
    plant.run(2)
    plant.station.parts.alarms.clear("disk")
    plant.run(20)
    assert not hook.posts
    plant.station.parts.alarms.activate("disk", "disk_full", detail="a library's words")
    plant.run(20)
    plant.restart()
    plant.run(20)
    plant.station.parts.alarms.activate("disk", "disk_full")
    plant.run(200)
    assert hook.titles() == ["ALARM, disk"]
    assert "Free some space" in hook.posts[0]["message"]
    assert "library" not in hook.posts[0]["message"]
    plant.station.parts.alarms.clear("disk")
    plant.run(20)
    assert hook.titles() == ["ALARM, disk", "Cleared, disk"]
    assert [post["type"] for post in hook.posts] == ["failure", "success"]


def test_a_run_without_verdicts_and_a_station_that_hangs_are_told(plant, hook):
    plant.notices.add("qc", hook.url)
    plant.measure("bad 1", "bad 2", "bad 3")
    plant.run(20)
    assert "ALARM, verdicts on line rig" in hook.posts[0]["message"]
    plant.run(90, steps=3, answers=False)
    assert hook.titles()[1:] == ["ALARM, station"]


def test_a_flood_is_sent_in_few_messages_that_account_for_every_fail(plant, hook):
    plant.notices.add("qc", hook.url, topics=["fails"], every_min=10)
    for number in range(25):
        plant.measure(f"rough {number}")
        plant.run(steps=1)
    assert len(hook.posts) == 5
    plant.run(600)
    assert hook.titles()[5:] == ["20 FAILs"]
    text = hook.posts[5]["message"]
    assert "too many to list: 5 FAILs" in text
    assert all(f"Sample rough {number}," in text for number in range(10, 25))


def test_notices_outlast_an_outage_and_a_restart_and_hold_up_nobody_else(plant, hook, mail):
    plant.notices.add("mail", mail.url())
    plant.notices.add("hook", hook.url)
    mail.stop()
    plant.measure("rough 1")
    assert plant.run() == "Destination mail: the server refuses the connection."
    assert len(hook.posts) == 1
    plant.measure("rough 2")
    plant.restart()
    assert plant.run()
    mail.start()
    assert plant.run(60) is None
    (sent,) = mail.mails
    assert sent["Subject"].endswith("2 FAILs")
    assert len(hook.posts) == 2


@pytest.mark.parametrize("joint", [",", "&cc="])
def test_one_wrong_recipient_is_an_alarm_and_does_not_flood_the_others(plant, mail, joint):
    plant.notices.add("qc", mail.url(to=f"qc@plant.test{joint}nobody@plant.test"))
    plant.measure("rough 1")
    assert "refuses the sender or a recipient" in plant.run(600, steps=5)
    assert len(mail.mails) == 1


def test_a_shift_summary_counts_each_line_and_holds_the_head(plant, hook):
    end = datetime.fromtimestamp(plant.station.clock.time() + 3600).strftime("%H:%M")
    plant.notices.add("boss", hook.url, topics=["summaries"], shifts=[end])
    plant.run()
    plant.measure("smooth 1", "bad 2", "smooth 3", "rough 4")
    plant.run(3000)
    plant.restart()
    assert not hook.posts
    plant.run(3000)
    (text,) = [post["message"] for post in hook.posts]
    assert "Line rig: 2 PASS, 1 FAIL, 1 not measured." in text
    assert "Line coating: no samples." in text
    assert str(plant.station.status().head) in text
    plant.run(86400)
    assert "Line rig: no samples." in hook.posts[1]["message"]


def test_shifts_end_by_the_clock_on_the_wall_when_summer_time_begins(monkeypatch):
    try:
        with monkeypatch.context() as patch:
            patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
            time.tzset()
            shift = Shift(datetime.fromisoformat("2027-03-27T22:00+01:00").timestamp())
            end_s = datetime.fromisoformat("2027-03-28T06:00+02:00").timestamp()
            assert not shift.has_ended(["06:00", "22:00"], end_s - 1)
            assert shift.has_ended(["06:00", "22:00"], end_s)
    finally:
        time.tzset()


def test_pings_come_only_while_the_station_answers(plant, hook):
    plant.notices.add("monitor", f"{hook.url}?Key=a%26b&status=up", topics=["pings"], every_min=1)
    plant.measure("rough 1")
    plant.run(180, steps=6)
    assert hook.titles() == ["The station is running"] * 3
    assert hook.paths[0] == f"/hook/{TOKEN}?Key=a%26b&status=up"
    plant.run(180, steps=6, answers=False)
    assert len(hook.posts) == 3


def test_a_destination_gets_only_its_lines_and_nothing_once_it_is_removed(plant, hook):
    plant.notices.add("lab", hook.url, lines=["coating"])
    plant.measure("rough 1")
    plant.station.take("rough")
    plant.station.work()
    plant.run()
    assert hook.titles() == ["FAIL on line coating, sample S000002"]
    plant.notices.remove("Lab")
    plant.station.take("rough")
    plant.station.work()
    plant.notices.add("other", hook.url)
    plant.run()
    assert len(hook.posts) == 1


def test_the_station_sends_a_test_when_it_is_asked(plant, hook):
    with pytest.raises(api.StationError, match="no destination"):
        plant.station.ask(commands.SendTestNotice())
    plant.notices.add("a", hook.url)
    plant.notices.add("b", hook.url)
    assert plant.station.ask(commands.SendTestNotice("B", by="Ana")) == commands.Noted(1)
    plant.run()
    (post,) = hook.posts
    assert "asked for by Ana" in post["message"]
    hook.status = 401
    plant.station.ask(commands.SendTestNotice("a"))
    assert plant.run() == "Destination a: the server does not accept the password or the token."


def test_users_text_stays_text(plant, hook, mail):
    text = '<a href="x">[b](c) <!channel> \\n µ=?utf-8?q?'
    plant.notices.add("plain", mail.url())
    plant.notices.add("html", f"{mail.url(to='html@plant.test')}&format=html")
    plant.notices.add("markdown", f"{hook.url.replace('http', 'json')}?format=markdown")
    plant.measure(f"rough {text}")
    plant.run()
    by_recipient = {each["To"]: each for each in mail.mails}
    assert by_recipient["qc@plant.test"].get_content_type() == "text/plain"
    assert text in by_recipient["qc@plant.test"].get_content()
    assert "<a" not in by_recipient["html@plant.test"].get_body(["html"]).get_content()
    assert r"\[b\]\(c\) \<\!channel\>" in hook.posts[0]["message"]
    for title in [*mail.subjects(), hook.posts[0]["title"]]:
        assert not set(title) & set('<>[]()\\"=')


def test_the_commands_show_no_secret_and_backups_keep_them_private(
    plant, hook, mail, monkeypatch, tmp_path, capfd
):
    config = ("--config", plant.station.config)
    said = []

    def add(name, url, *options, status=0):
        monkeypatch.setattr("sys.stdin", io.StringIO(f"{url}\r\n"))
        said.append(surfgrade("notices", "add", name, *options, *config, status=status))
        return said[-1].stderr

    add("mail", mail.url(password=f"old-{PASSWORD}"))
    add("hook", hook.url, "--topics", "fails, alarms", "--shifts", "6:00")
    before = plant.notices.destinations()
    assert "cannot be used" in add("x", f"nothing://{TOKEN}", status=1)
    assert "cannot be used" in add("x", "", status=1)
    assert "up to 64 letters" in add(hook.url, hook.url, status=1)
    assert "other users can see" in add("x", "", hook.url, status=1)
    assert "topics must be" in add("x", hook.url, "--topics", "all", status=1)
    assert "such as 06:00" in add("x", hook.url, "--shifts", "25:00", status=1)
    assert "0.01 to 1440" in add("x", hook.url, "--every-min", "nan", status=1)
    assert "dryer" in add("x", hook.url, "--line", "dryer", status=1)
    assert plant.notices.destinations() == before
    listed = json_lines("notices", "list", *config)
    assert (listed[1]["topics"], listed[1]["shifts"]) == (["alarms", "fails"], ["06:00"])

    hook.status = 503
    said.append(surfgrade("notices", "test", "--json", *config, status=1))
    assert [json.loads(line)["fault"] for line in said[-1].stdout.splitlines()] == [
        "the server does not accept the password or the token",
        "the server answers with the HTTP status 503",
    ]
    add("mail", mail.url())
    surfgrade("notices", "test", "mail", *config)
    assert mail.subjects()[0].endswith("Test of notices")
    plant.measure("rough 1")
    shown = f"{said} {listed} {plant.run()} {capfd.readouterr()}"
    assert PASSWORD not in shown
    assert TOKEN not in shown

    surfgrade("backup", tmp_path / "backup", *config)
    surfgrade("restore", tmp_path / "backup", tmp_path / "new")
    assert len(api.Notices(tmp_path / "new/station.toml").destinations()) == 2
    (plant.station.folder / "data/keys").rename(tmp_path / "lost keys")
    (plant.station.folder / "data/station.sqlite").rename(tmp_path / "lost database")
    assert "notices list" in surfgrade("restore", tmp_path / "backup", tmp_path / "far").stderr
    assert len(api.Notices(tmp_path / "far/station.toml").destinations()) == 2
    holders = [
        path
        for path in tmp_path.rglob("*")
        if path.is_file() and TOKEN.encode() in path.read_bytes()
    ]
    assert [(path.name, path.stat().st_mode & 0o077) for path in holders] == [
        ("notices.json", 0)
    ] * 4


def test_a_damaged_list_is_an_alarm_and_the_known_destinations_stay_in_use(plant, hook):
    plant.notices.add("qc", hook.url)
    plant.run()
    (plant.station.folder / "data" / destinations.DESTINATIONS).write_text("{")
    plant.measure("rough 1")
    assert "The list of destinations cannot be used" in plant.run()
    assert len(hook.posts) == 1


def test_the_cause_of_a_fault_is_not_taken_from_the_message(hook):
    hook.status = 500
    message = Message("Failed: Connection refused", "Exception: Connection refused")
    assert deliver(hook.url, message).fault == "the server answers with the HTTP status 500"


@given(st.lists(st.tuples(st.sampled_from(["fail", "alarm"]), st.floats(0, 100)), max_size=80))
def test_the_rate_is_kept_and_no_notice_is_unaccounted_for(arrivals):
    limit = RateLimit(60, now=0)
    outbox = Outbox()
    now = 0
    sent_at = []
    accounted = 0
    for kind, pause_s in arrivals:
        now += pause_s / 20
        outbox.add(Notice(kind, "", ""))
        if limit.allows(now):
            limit.count(now)
            sent_at.append(now)
            accounted += len(outbox.notices) + sum(outbox.unlisted.values())
            outbox = Outbox()
    assert accounted + len(outbox.notices) + sum(outbox.unlisted.values()) == len(arrivals)
    assert len(sent_at) <= 5 + now / 60 + 1e-9
    assert limit.allows(now + 60.001)


def test_a_control_chart_s_signal_is_told_once_and_so_is_its_end(plant, hook):
    plant.station.restart(lines={"rig": {"kind": "snapshot", "model": "models/none.json"}})
    plant.notices.add("qc", hook.url, topics=["signals"])
    # Between 1.0 and 1.2 in turn, three sigma is about 0.53, so 3 is far beyond the limit.
    for value in [1.0, 1.2] * 11 + [3.0, 3.0] + [1.0, 1.4] * 5:
        plant.measure("smooth", **{"WB.Sq": value})
        plant.run(steps=1)
    assert hook.titles() == ["Signal in WB.Sq on line rig", "Cleared, signal in WB.Sq on line rig"]
    assert "WB.Sq is 3: beyond a control limit" in hook.posts[0]["message"]


@pytest.mark.parametrize(
    ("url", "service"),
    [
        ("https://hooks.slack.com/services/T0AAAAAAA/B0BBBBBBB/cccccccccccccccccccccccc", "Slack"),
        (
            "https://prod-1.westeurope.logic.azure.com:443/workflows/abc123/triggers/manual/paths"
            "/invoke?api-version=2016-06-01&sp=%2Ftriggers%2Fmanual%2Frun&sv=1.0&sig=abc",
            "Teams",
        ),
        (
            "https://default1.2a.environment.api.powerplatform.com:443/powerautomate/automations"
            "/direct/workflows/abc123/triggers/manual/paths/invoke?api-version=1&sv=1.0&sig=abc",
            "Teams",
        ),
        ("mailtos://u:p%40@mail.example.com?from=station@example.com&to=qc@example.com", "E-Mail"),
        ("mailto://relay.example.com:25?from=station@example.com&to=qc@example.com", "E-Mail"),
    ],
)
def test_addresses_are_recognised_as_people_copy_them(url, service):
    """This only reads the address. Nothing is sent."""
    assert service in service_name(url)
