"""The dashboard's HTTP API, its guards and its metrics."""

import os
import re
import socket
import subprocess

import jsonschema
import openapi_spec_validator
import pytest

from browsing import address, ask, parse_metrics, secure, serving
from harness import ROOT, RunningStation, is_alive, until
from logbook import Logbook
from surfgrade.protocols.events import FieldGrade

CAPTURE = {"line": "coating", "sample_id": "A17"}


@pytest.fixture(scope="module")
def station(tmp_path_factory):
    tables = {"workers": 0, "name": 'a "b" \\'}
    station = RunningStation(tmp_path_factory.mktemp("api") / "plant", False, tables)
    (folder := station.folder / "data" / "archive" / "one").mkdir(parents=True)
    (folder / "a.txt").write_text("<script>")
    (folder / "100%41 µ?.txt").write_text("odd")
    (folder / "link").symlink_to(station.config)
    with Logbook(station.folder / "data") as book:
        fields = [FieldGrade(f"{x}.datx", x, 0, g, None, None, {}) for x, g in enumerate("556")]
        first = book.grade("one", lot="4711", archive="one", fields=fields, features={"P.Sq": 1})
        book.fail("two", line=None)
        book.grade("three", line="powder", score=2.25, passed=False, product="trim")
        book.grade("check", line="powder", reference="cone", grade=None, passed=True, reason="fine")
        book.regrade(first, passed=True, score=5.0)
    serving(station)
    until(lambda: ask(station, "/api/live").content["live"]["status"])
    yield station
    station.close()


def examples(language):
    return re.findall(
        rf"```{language}\n(.*?)```", (ROOT / "docs/reference/dashboard.md").read_text(), re.S
    )


def web_alarms(station):
    return [alarm for alarm in station.client.status().alarms if alarm.source == "web"]


def metrics(station, **options):
    return parse_metrics(ask(station, "/metrics", **options).content)


def test_the_idle_service_loads_no_numerical_library(station):
    """No test of this station opens a model, so the order of the tests does not matter."""
    for path in ("/", "/samples", "/lots", "/trends", "/metrics"):
        assert ask(station, path).status == 200
    assert ask(station, "/api/samples").content["total"] == 4
    (child,) = station.children("daemon.web web-")
    assert not [each.path for each in child.memory_maps() if "numpy" in each.path]


def test_a_killed_dashboard_raises_its_alarm_and_comes_back_with_its_index(station):
    (child,) = station.children("daemon.web web-")
    child.kill()
    until(lambda: not is_alive(child))
    assert until(lambda: web_alarms(station))[0].code == "station_error"
    until(lambda: not web_alarms(station))
    assert ask(station, "/api/samples").content["total"] == 4


def test_the_description_is_valid_and_true_of_each_answer(station):
    described = ask(station, "/api/openapi.json").content
    openapi_spec_validator.validate(described)
    statuses = {}
    for path, operations in described["paths"].items():
        if operation := operations.get("get"):
            answer = ask(station, path.format(acquisition=1, kind="photos", name="a.txt"))
            statuses[path] = answer.status
            promised = operation["responses"]["200" if answer.status == 200 else "default"]
            if its := promised["content"].get("application/json"):
                jsonschema.validate(answer.content, its["schema"] | described)
    refused = {path: status for path, status in statuses.items() if status != 200}
    assert len(statuses) >= 11
    assert refused == {"/api/samples/{acquisition}/explanation": 404, "/api/lots/report": 400}
    manual = (ROOT / "docs/reference/dashboard.md").read_text()
    assert all(f"{path}`" in manual for path in described["paths"])


def test_metrics_count_first_outcomes_and_leave_out_what_is_unknown(station):
    found = metrics(station)
    counts = {key[1:]: n for key, n in found.items() if key[0] == "samples_total" and n}
    assert counts == dict.fromkeys(
        [
            *(("coating", "graded"), ("coating", "unmeasured")),
            *(("powder", "fail"), ("powder", "reference")),
        ],
        1,
    )
    last = {key: value for key, value in found.items() if key[0] in ("last_score", "last_passed")}
    its = "powder", "trim", "true"
    assert last == {("last_score", *its): 2.25, ("last_passed", *its): 0}
    assert found["up",] == 1
    assert any(key[:2] == ("station_info", 'a "b" \\') for key in found)


def test_every_kind_of_sample_has_a_page(station):
    pages = [ask(station, f"/samples/{number}").content for number in (1, 2, 3, 4)]
    for page, text in zip(pages, ("by their stage", "Not measured", "2.25", "cone"), strict=True):
        assert text in page
    assert "Panel's grade" not in pages[3]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "elsewhere.example"}, 421),
        ({"Host": "127.0.0.1.elsewhere.example"}, 421),
        ({"Host": "[:"}, 421),
        ({"Origin": "http://elsewhere.example"}, 403),
        ({"Origin": "http://127.0.0.1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec_Fetch_Site": "cross-site"}, 403),
        ({"Sec_Fetch_Site": "same-site"}, 403),
    ],
)
def test_other_sites_and_names_can_neither_act_nor_read(station, headers, status):
    before = station.client.status().pending
    assert ask(station, "/api/captures", CAPTURE, **headers).status == status
    for path in ("/", "/api/samples", "/static/live.js", "/nowhere"):
        assert ask(station, path, Accept="text/html", **headers).status == status
    assert station.client.status().pending == before


def test_another_site_may_link_to_a_page_but_not_frame_it_or_post_a_form(station):
    linked = {"Sec_Fetch_Site": "cross-site", "Sec_Fetch_Dest": "document"}
    page = ask(station, "/", Host="localhost:8000", **linked)
    assert page.status == 200
    assert "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]
    assert ask(station, "/api/captures", CAPTURE, **linked).status == 403
    assert ask(station, "/api/captures", CAPTURE, Content_Type="text/plain").status == 415


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("/api/samples?limit=0", None, 400, "limit"),
        ("/api/samples?since=yesterday", None, 400, "since"),
        ("/api/samples?colour=red", None, 400, "colour"),
        (f"/api/samples/{10**30}", None, 400, "acquisition"),
        ("/api/samples/99", None, 404, "no sample"),
        ("/api/samples/1/files/../../station.sqlite", None, 404, "no such file"),
        ("/api/samples/1/files/link", None, 404, "no such file"),
        ("/static/..%2Fapp.py", None, 404, "no such page"),
        ("/lots/report?lot=none", None, 404, "lot none"),
        ("/api/captures", None, 405, "Not Allowed"),
        ("/api/captures", b"\xff{", 400, "malformed"),
        ("/api/captures", b'{"line": "\xff"}', 400, "malformed"),
        ("/api/captures", b"[" * 9000, 400, "malformed"),
        ("/api/captures", b"", 400, "malformed"),
        ("/api/captures", {"line": "coating", "colour": 1}, 400, "colour"),
        ("/api/samples?lot=a%0Ab", None, 400, "lot"),
        ("/api/samples/1/pictures/x-ray", None, 400, "kind"),
        ("/lots/report", None, 400, "lot"),
        ("/api/captures", b" " * 20_000, 413, "bytes"),
        ("/api/captures", {"line": "coating", "lot": "a\nb"}, 400, "lot"),
        ("/api/captures", {"line": "powder"}, 409, "turntable"),
        ("/api/labels", {"acquisition": 2, "grade": "1"}, 409, "measured"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_is_told_its_fault(station, path, body, status, cause):
    answer = ask(station, path, body)
    assert answer.status == status
    assert cause in answer.content["reason"]


def test_a_raw_file_is_only_ever_a_download(station):
    answer = ask(station, "/api/samples/1/files/a.txt")
    assert (answer.content, answer.headers.get_content_disposition()) == ("<script>", "attachment")
    assert ask(station, "/api/samples/1/files/100%2541%20%C2%B5%3F.txt").content == "odd"


def test_a_monitor_may_ask_for_the_head_alone(station):
    for path, media_type in {"/": "text/html", "/static/live.js": "text/javascript"}.items():
        answer = ask(station, path, method="HEAD")
        assert (answer.status, answer.headers.get_content_type()) == (200, media_type)


def test_the_manual_s_requests(station, tmp_path):
    script = next(each for each in examples("sh") if "curl" in each)
    script = script.replace("5573", str(station.port + 3))
    printed = subprocess.check_output(["sh", "-ec", script], cwd=tmp_path, text=True)
    assert '"total":1' in printed
    assert printed.endswith('"sample_id":"A17"}')
    assert (tmp_path / "4711.csv").read_text().count("\n") == 2


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another account")
def test_without_a_login_another_account_may_look_but_not_hold_a_line(station):
    def status(path, *options, user):
        words = ["curl", "-sw", "\\n%{http_code}", *options, address(station, path)]
        return subprocess.check_output(words, user=user, cwd="/", env={}, text=True)[-3:]

    hold = ["--json", '{"line": "coating", "reason": "cleaning"}']
    assert status("products", user="nobody") == "200"
    assert status("api/lines/hold", *hold, user="nobody") == "403"
    assert status("api/lines/hold", *hold, user="root") == "200"
    station.client.release("coating")


def test_with_a_certificate_it_asks_who_you_are_once_its_port_is_free(new_station):
    station = new_station(workers=0, web={"enabled": True, "names": ["qc.example"]})
    secure(station, wall="watch", shift="operate")
    with socket.create_server(("127.0.0.1", station.port + 3)):
        station.start()
        assert "Address already in use" in until(lambda: web_alarms(station))[0].reason
        (child,) = station.children("daemon.web web-")
    until(lambda: not web_alarms(station))
    assert station.children("daemon.web web-") == [child]

    described = ask(station, "/api/openapi.json", user="wall").content
    openapi_spec_validator.validate(described)
    for path, operations in described["paths"].items():
        for method in operations:
            if path != "/api/session":
                place = path.format(acquisition=1, kind="photos", name="a")
                assert ask(station, place, method=method.upper()).status == 401
    for path in ("/", "/parts/live", "/samples/1", "/nowhere"):
        assert ask(station, path, Accept="text/html").headers["Location"].startswith("/login?")
    assert 'data-then="/"' in ask(station, "/login?then=//elsewhere.example").content
    assert ask(station, "/metrics").headers["WWW-Authenticate"].startswith("Basic")
    assert metrics(station, user="wall", Host="qc.example")["up",] == 1
    assert ask(station, "/metrics", user="wall", Host="elsewhere.example").status == 421
    assert ask(station, "/metrics", user="wall:shift's password").status == 401
    assert ask(station, "/api/captures", CAPTURE, user="wall").status == 403

    login = ask(station, "/api/session", {"name": "Shift", "password": "shift's password"})
    cookie, *flags = login.headers["Set-Cookie"].split("; ")
    assert {"HttpOnly", "Secure", "SameSite=lax"} <= set(flags)
    assert ask(station, "/api/captures", CAPTURE, Cookie=cookie).content["sample_id"] == "A17"
    ask(station, "/api/session", method="DELETE", Cookie=cookie)
    assert ask(station, "/api/live", Cookie=cookie).status == 401
    assert station.stop() == 0
    assert '"level": "error"' not in (station.folder / "run.log").read_text()
