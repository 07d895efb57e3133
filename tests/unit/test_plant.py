"""The handshake as a state machine, and the [opcua] and [mqtt] tables. Nothing here connects."""

import itertools
from types import SimpleNamespace

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import ROOT
from plant_peers import example, make_certificate
from surfgrade.analysis.errors import InputError
from surfgrade.daemon.config import plant as tables
from surfgrade.daemon.config.station import load_config
from surfgrade.daemon.plant.following import Place, load_state, resume
from surfgrade.daemon.plant.handshake import Handshake, Result
from surfgrade.daemon.plant.latest import LatestResults
from surfgrade.daemon.plant.opcua_state import LinkState
from surfgrade.daemon.plant.variables import of_handshake
from surfgrade.daemon.process.link import StationError
from surfgrade.protocols.events import FailedEvent, GradeEvent, RegradeEvent

GRADED = msgspec.json.decode(example("reference/events.md", "json", '"type": "grade"'))


def graded(acquisition, kind=GradeEvent, **changes):
    fields = {"acquisition": acquisition, "seq": acquisition, "grade": str(acquisition)}
    fields |= {"sampling_order": acquisition}
    fields |= {"type": kind.__struct_config__.tag, **changes}
    return msgspec.convert(GRADED | fields, kind)


STEPS = ["raise", "lower", "accept", "refuse", "finish", "regrade", "other", "restart"]


@settings(max_examples=200)
@given(st.lists(st.sampled_from([*STEPS, "raise", "accept", "finish"]), min_size=10, max_size=40))
def test_a_result_is_that_of_the_rise_that_is_held_and_of_no_other(steps):
    """Every sample has the same id, so only the acquisition number can tell them apart."""
    now, numbers = Handshake(), itertools.count(1)
    is_held, ours, expected, unanswered, measuring = False, None, "Ready", [], []
    for step in steps:
        if step == "raise":
            before, now = now, now.written({"sample_id": "tile-07"}, True)
            assert now.rises - before.rises == (not is_held)
            if not is_held:
                unanswered.append(now)
                is_held, ours, expected = True, now, "Busy"
        elif step == "lower":
            now, is_held, ours, expected = now.written({}, False), False, None, "Ready"
        elif step == "accept" and unanswered:
            raised, number = unanswered.pop(0), next(numbers)
            now, ours = now.answered(raised.accepted(number)), number if raised is ours else ours
            measuring.append(number)
        elif step == "refuse" and unanswered:
            now = now.answered((raised := unanswered.pop(0)).ended("refused", "no"))
            expected = "Error" if raised is ours else expected
        elif step == "finish" and measuring:
            now = now.after(graded(number := measuring.pop()), "coating")
            expected = "Done" if number == ours else expected
        elif step == "regrade":
            regrade = graded(ours if isinstance(ours, int) else 1, RegradeEvent)
            assert now.after(regrade, "coating") == now
        elif step == "other":
            measuring.append(next(numbers))
        elif step == "restart":
            now = msgspec.json.decode(msgspec.json.encode(now), type=Handshake).unconfirmed()
            expected = "Error" if any(raised is ours for raised in unanswered) else expected
            unanswered = []
        shown = of_handshake("L", now)
        assert [bit for bit in ("Ready", "Busy", "Done", "Error") if shown[f"L.{bit}"]] == [
            expected
        ]
        assert shown["L.Result.GradeNumber"] == (ours if expected == "Done" else -1)


def station_with(events, pending=0, log_id=GRADED["log_id"]):
    status = SimpleNamespace(log_id=log_id, last_seq=len(events), pending=pending)
    return SimpleNamespace(status=lambda: status, events=lambda seq, follow: iter(events[seq:]))


@pytest.mark.parametrize(
    ("station", "code"),
    [
        (station_with([graded(1), graded(2)]), ""),
        (station_with([graded(1)], pending=1), None),
        (station_with([graded(1)]), "interrupted"),
        (station_with([graded(1), graded(2, sample_id="other")]), "interrupted"),
        (station_with([graded(1, time="2028-01-01T00:00:00Z"), graded(2)]), "interrupted"),
        (station_with([graded(n, log_id="new") for n in (1, 2)], log_id="new"), "interrupted"),
    ],
    ids=["done", "measuring", "restored", "number reused", "restored and grown", "new log"],
)
def test_a_waiting_request_never_gets_the_grade_of_another_log(station, code):
    waiting = Handshake().written({"sample_id": "tile-07"}, True).accepted(2)
    memory = LinkState(Place.of(graded(1)), {"coating": waiting}).caught_up(station)
    result = memory.lines["coating"].result
    assert (result and result.code) == code


def test_after_a_restore_the_place_holds_but_no_result_of_the_backups_time_is_shown():
    done = Handshake().written({}, True).accepted(1).after(graded(1), "coating")
    restored = station_with([graded(1, log_id="new")], log_id="new")
    memory = LinkState(Place.of(graded(1)), {"coating": done}).caught_up(restored)
    assert memory.lines["coating"].result.code == "interrupted"
    assert resume(restored, Place.of(graded(1))) == Place("new", 1, GRADED["time"])


def failed(acquisition, **changes):
    event = msgspec.structs.asdict(graded(acquisition))
    fields = {name: event[name] for name in FailedEvent.__struct_fields__ if name in event}
    return FailedEvent(**fields | {"code": "bad_input", "reason": "torn"} | changes)


def variables_after(state, *events):
    latest = LatestResults(events)
    for event in events:
        state = state.after(event)
    return of_handshake("coating", state.with_latest(latest).lines["coating"])


def waiting_for(acquisition):
    return LinkState(lines={"coating": Handshake().written({}, True).accepted(acquisition)})


@pytest.mark.parametrize("order", [True, False], ids=["stored now", "stored by 0.2.0"])
@pytest.mark.parametrize(
    ("later", "out_of_limits"),
    [
        (graded(2, passed=False), True),
        (graded(2, grade=None, score=None, passed=False, reason="beyond the scale"), True),
        (graded(2, grade=None, score=None, passed=None, reason="unlike"), False),
        (failed(2), False),
        (failed(2, line=None, taken_on="coating"), False),
    ],
    ids=["fail", "fail without a grade", "not judged", "not measured", "not triggered"],
)
def test_last_is_the_sample_taken_last_and_result_is_still_the_plc_s_own(
    later, out_of_limits, order
):
    events = [later, graded(1, seq=3, passed=True), graded(1, RegradeEvent, seq=4, passed=True)]
    if not order:
        events = [msgspec.structs.replace(event, sampling_order=None) for event in events]
    shown = variables_after(waiting_for(1), *events)
    last = [shown[f"Coating.Last.{name}"] for name in ("Acquisition", "Passed", "OutOfLimits")]
    assert last == [2, False, out_of_limits]
    own = [shown[f"Coating.{name}"] for name in ("Done", "Result.Acquisition", "Result.Passed")]
    assert own == [True, 1, True]


def test_a_sample_that_ends_on_another_line_ends_the_request_and_does_not_pass():
    shown = variables_after(waiting_for(1), graded(1, line="powder", passed=True))
    names = ("Busy", "Error", "Result.Code", "Result.Passed")
    assert [shown[f"Coating.{name}"] for name in names] == [False, True, "other_line", False]


def test_busy_ends_once_the_station_has_nothing_left_to_do():
    def is_busy(before, **status):
        state = waiting_for(1).without_lost_samples(SimpleNamespace(**status), before)
        return state.lines["coating"].is_busy

    assert not is_busy(waiting_for(1), pending=0, last_seq=0)
    assert is_busy(waiting_for(1), pending=1, last_seq=0)
    assert is_busy(waiting_for(1), pending=0, last_seq=1)  # its event is on the way
    assert is_busy(waiting_for(None), pending=0, last_seq=0)  # the status is older than the trigger


def test_the_state_of_release_0_2_0_is_read_and_written_unchanged(tmp_path):
    stored = ROOT / "tests" / "released" / "opcua-1.json"
    state = load_state(stored, LinkState).for_lines(["powder", "coating"])
    assert msgspec.to_builtins(state) == msgspec.json.decode(stored.read_bytes())
    assert of_handshake("coating", state.lines["coating"])["Coating.Busy"]
    assert list(state.for_lines(["dryer", "coating"]).lines) == ["dryer", "coating"]


def test_a_reference_is_no_result():
    check = graded(1, grade=None, reference="master", passed=True, reason="within its limits")
    assert LatestResults([check]).of("coating") is None


def test_a_sample_without_a_grade_is_an_error_whose_reason_fits_a_plc():
    result = Result.of(graded(1, grade=None, reason="µ" * 200))
    shown = of_handshake("L", Handshake(result=result))
    assert (shown["L.Done"], shown["L.Error"], shown["L.Result.Code"]) == (False, True, "no_grade")
    assert shown["L.Result.Reason"] == "µ" * 127


def test_a_damaged_cursor_starts_from_the_first_event(tmp_path):
    (tmp_path / "mqtt.json").write_bytes(b"\0" * 40)
    assert load_state(tmp_path / "mqtt.json", Place).seq == 0


def loaded(folder, text):
    (folder / "station.toml").write_text(text.replace("; ", "\n"))
    return load_config(folder / "station.toml")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[opcua]; host = '0.0.0.0'", "0.0.0.0 needs certificate"),
        ("[opcua]; host = '::'", "needs certificate"),
        ("[opcua]; host = '192.0.2.1'; certificate = 'a'; private_key = 'b'", "trusted"),
        ("[opcua]; trusted = ['plc.der']", "needs certificate"),
        ("[opcua]; host = '127.0.0.1.example.com'", "IP addresses"),
        ("[mqtt]", "missing key"),
        ("[mqtt]; host = 'mqtts://user@broker:8883'", "alone"),
        ("[mqtt]; host = 'a..b'", "alone"),
        ("[mqtt]; host = '192.0.2.1'; tls = false; username = 'u'", "in clear"),
        ("[mqtt]; host = 'localhost.example.com'; tls = false; username = 'u'", "in clear"),
        ("[mqtt]; host = 'a'; tls = false; ca_file = 'ca.pem'", "no certificate would be used"),
        ("[mqtt]; host = 'a'; password_file = 'p'", "needs a username"),
        ("[mqtt]; host = 'a'; private_key = 'k'", "needs its certificate"),
        ("[mqtt]; host = 'a'; password = 'secret'", "unknown key"),
        *((f"[mqtt]; host = 'a'; topic = '{t}'", "topic") for t in ("a/#", "+", "$SYS", "a/")),
    ],
)
def test_an_unsafe_or_senseless_table_is_refused(tmp_path, text, words):
    with pytest.raises(InputError, match=words):
        loaded(tmp_path, text)


def test_tls_is_the_default_off_loopback():
    ports = [tables.MqttConfig(host).address[1] for host in ("localhost", "::1", "a.example.com")]
    assert ports == [1883, 1883, 8883]


@given(st.text(min_size=1))
def test_a_name_is_one_plain_level_of_a_topic(name):
    first, level = tables.MqttConfig("localhost").topic_for(name).split("/")
    assert first == "surfgrade"
    assert level.isascii()
    assert level.isprintable()
    assert not set(level) & set("+#$ ")


def test_the_password_comes_from_the_environment_without_a_file(monkeypatch):
    monkeypatch.setenv("SURFGRADE_MQTT_PASSWORD", "secret")
    assert tables.MqttConfig("localhost", username="u").password() == "secret"
    assert tables.MqttConfig("a.example.com", tls=False).password() is None


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")
    make_certificate(folder, "good")
    make_certificate(folder, "bare", **{"URI:": "DNS:"})
    make_certificate(folder, "weak", **{"2048": "1024"})
    (folder / "latin").write_bytes(b"s\xe9cret")
    return folder


@pytest.mark.parametrize(
    ("names", "words"),
    [
        ("good.der good.key absent.der", "absent.der: No such file"),
        ("good.pem good.key good.key", "good.key: not a certificate"),
        ("good.pem good.pem good.der", "good.pem: not a private key"),
        ("good.pem bare.key good.der", "good.pem: it does not belong to"),
        ("bare.pem bare.key good.der", "bare.pem: OPC UA needs a URI"),
        ("good.pem good.key weak.der", "weak.der: OPC UA needs an RSA key"),
    ],
)
def test_a_bad_certificate_stops_the_start_and_is_named(files, names, words):
    text = "[opcua]; certificate = '{}'; private_key = '{}'; trusted = ['{}']"
    with pytest.raises(StationError, match=words):
        loaded(files, text.format(*names.split())).opcua.check()


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("ca_file = 'good.key'", "good.key: "),
        ("certificate = 'good.pem'; private_key = 'bare.key'", "good.pem with .*bare.key: "),
        ("password_file = 'absent'", "absent: No such file"),
        ("password_file = 'latin'", "latin: not UTF-8"),
        ("password_file = 'good.pem'", "on one line"),
    ],
)
def test_a_bad_mqtt_file_stops_the_start_and_is_named(files, keys, words):
    with pytest.raises(StationError, match=words):
        loaded(files, f"[mqtt]; host = 'localhost'; username = 'u'; {keys}").mqtt.check()


def test_a_missing_extra_is_named_with_its_command(monkeypatch):
    monkeypatch.setattr(tables, "find_spec", lambda _: None)
    for table, extra in ((tables.OpcuaConfig(), "opcua"), (tables.MqttConfig("a"), "mqtt")):
        with pytest.raises(StationError, match=rf"pip install 'surfgrade\[{extra}\]'"):
            table.check()


def test_last_takes_corrected_names_and_a_corrected_product_only_with_its_own_verdict():
    def shown():
        event = latest.of("coating")
        return event.sample_id, event.lot, event.product, event.passed

    earlier = {"sample_id": "a", "lot": "1", "product": "satin"}
    names = {"sample_id": "b", "lot": "2", "product": "satin"}
    correction = earlier | {"result_seq": 2}
    events = [
        graded(2, **earlier, passed=True),
        graded(2, RegradeEvent, seq=3, **names, passed=True, correction=correction),
        graded(1, RegradeEvent, seq=4, sample_id="older", correction=correction),
        graded(2, RegradeEvent, seq=5, **names, passed=False),
    ]
    latest = LatestResults(events)
    assert shown() == ("b", "2", "satin", True)
    latest.note(graded(2, RegradeEvent, seq=6, **names | {"product": "matt"}, passed=False))
    for repeated in events:
        latest.note(repeated)
    assert shown() == ("b", "2", "matt", False)
