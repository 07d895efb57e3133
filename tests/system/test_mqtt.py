"""A station, a real Mosquitto broker on loopback, and a subscriber."""

import signal
import sqlite3
import subprocess
import tomllib
from contextlib import closing

import pytest

from harness import until
from logbook import Logbook
from plant_peers import (
    MOSQUITTO,
    Mosquitto,
    Subscriber,
    add_events,
    alarm,
    example,
    make_certificate,
)
from specimens import rough, zygo_dat

pytestmark = pytest.mark.skipif(not MOSQUITTO, reason="no mosquitto: run scripts/setup test")


@pytest.fixture
def broker(tmp_path, nothing_is_left_running):
    made = Mosquitto(tmp_path / "broker")
    yield made
    made.stop()


def table(holding, port, **changes):
    return tomllib.loads(example("reference/plant.md", "toml", holding))["mqtt"] | {
        "port": port,
        **changes,
    }


def test_every_event_arrives_in_order_through_restarts_of_broker_and_station(broker, new_station):
    mqtt = table("localhost", broker.start().port)
    station = new_station(name="Dryer 1/A+#", coating={"recipe": "raw"}, mqtt=mqtt)
    with Subscriber(broker.port) as subscriber:
        station.start()
        (station.inbox / "tile.dat").write_bytes(zygo_dat(rough(0)))
        (station.inbox / "notes.docx").write_bytes(b"not a surface")
        logged = station.events(2)
        until(lambda: subscriber.events == logged)
        prefix = "surfgrade/Dryer%201%2FA%2B%23"
        assert subscriber.topics == {f"{prefix}/events", f"{prefix}/status"}

        logged += add_events(station, 200)
        until(lambda: len(subscriber.events) > 20)
        broker.stop()
        logged += add_events(station, 100)
        assert f"localhost:{broker.port}" in until(lambda: alarm(station, "mqtt"))
        broker.start()
        until(lambda: len(subscriber.events) > 220)
        until(lambda: not alarm(station, "mqtt"))
        station.stop(signal.SIGKILL)
        until(lambda: subscriber.statuses[-1] == {"online": False})

        logged += add_events(station, 10)
        station.configure(workers=0)
        station.start()
        until(lambda: subscriber.statuses[-1].get("sent_seq") == len(logged))
        assert subscriber.distinct() == logged
        assert subscriber.events.count(logged[0]) == 1  # it resumed, and did not start again
    with Subscriber(broker.port, "late") as late:
        assert until(lambda: late.statuses)[0]["station"] == "Dryer 1/A+#"
        assert not late.events


def test_an_older_log_is_sent_whole_though_it_has_grown_past_the_cursor(broker, new_station):
    station = new_station(workers=0, mqtt=table("localhost", broker.start().port)).start()
    with Subscriber(broker.port) as subscriber:
        kept = add_events(station, 2)
        lost = add_events(station, 2)
        until(lambda: subscriber.events == kept + lost)
        until(lambda: subscriber.statuses[-1].get("sent_seq") == 4)
        assert station.stop() == 0
        until(lambda: subscriber.statuses[-1] == {"online": False})
        with closing(sqlite3.connect(station.folder / "data" / "station.sqlite")) as log, log:
            log.execute("DELETE FROM events WHERE seq > 2")  # as an older copy of the file is
        later = add_events(station, 3, time="2027-02-01T00:00:00.000Z")
        station.start()
        until(lambda: subscriber.distinct() == kept + lost + later)


def test_the_retained_status_has_each_line_s_sample_that_was_taken_last(broker, new_station):
    rigs = {"powder": None, "coating": None, "north": {"kind": "rig"}, "south": {"kind": "rig"}}
    station = new_station(workers=0, lines=rigs, mqtt=table("localhost", broker.start().port))
    with Logbook(station.folder / "data") as book:
        slow = book.take()
        book.grade("B", line="north", grade=None, passed=False, reason="beyond the scale")
        book.regrade(book.grade("A", line="north", passed=True, acquisition=slow))
    with Subscriber(broker.port) as subscriber:
        station.start()
        until(lambda: any(status.get("sent_seq") == 3 for status in subscriber.statuses))
    for status in subscriber.statuses:
        north = status["last"]["north"]
        assert (north["sample_id"], north["outcome"], north["passed"]) == ("B", "fail", False)
        assert status["last"]["south"] is None


def test_what_the_broker_refuses_waits_under_an_alarm(broker, new_station):
    rules = broker.folder / "acl"
    rules.write_text("topic read #\ntopic write plant/a/status\n")
    broker.start("acl_file acl", "max_packet_size 3000")
    station = new_station(workers=0, mqtt=table("localhost", broker.port, topic="plant/a")).start()
    features = {f"WB.S{number}": 0.5 for number in range(400)}
    with Subscriber(broker.port) as subscriber:
        logged = add_events(station, 2)
        reason = until(lambda: alarm(station, "mqtt"))
        assert "refuses event 1 on plant/a/events: Not authorized" in reason
        until(lambda: any(status.get("alarms") for status in subscriber.statuses[-1:]))
        rules.write_text("topic readwrite #\n")
        broker.process.send_signal(signal.SIGHUP)
        (large,) = add_events(station, 1, features=features)
        logged += [large | {"features": {}, "omitted": ["features", "fields"]}]
        until(lambda: subscriber.events == logged and not alarm(station, "mqtt"))

        broker.stop()
        broker.start("message_size_limit 3000")  # a limit that it does not announce
        logged += add_events(station, 1, features=features) + add_events(station, 1)
        until(lambda: "event 4" in (alarm(station, "mqtt") or ""))
        assert subscriber.distinct() == logged[:3]
        broker.stop()
        broker.start()
        until(lambda: subscriber.distinct() == logged)


def test_tls_checks_the_broker_and_the_password_is_never_logged(broker, new_station):
    port, secret = broker.port + 1, "pässwörd 1"
    mqtt = table("ca_file", port, host="127.0.0.1", certificate="own.pem", private_key="own.key")
    station = new_station(workers=0, mqtt=mqtt)
    make_certificate(station.folder, "own")
    make_certificate(broker.folder, "server")
    make_certificate(broker.folder, "elsewhere", **{"127.0.0.1": "127.0.0.2"})
    authorities = (broker.folder / f"{name}.pem" for name in ("server", "elsewhere"))
    (station.folder / "plant-ca.pem").write_text("".join(path.read_text() for path in authorities))
    (station.folder / "mqtt-password").write_text("wrong-secret\n")
    add_user = ["mosquitto_passwd", "-c", "-b", "users", "dryer1", secret]
    subprocess.run(add_user, cwd=broker.folder, check=True)

    def serve_as(name):
        broker.stop()
        secured = (f"certfile {name}.pem", f"keyfile {name}.key", "require_certificate true")
        clients = f"cafile {station.folder / 'own.pem'}"
        broker.start("password_file users", f"listener {port} 127.0.0.1", clients, *secured)

    serve_as("elsewhere")
    station.start()
    assert "mismatch" in until(lambda: alarm(station, "mqtt"))
    serve_as("server")
    until(lambda: "refuses the connection: Not authorized" in alarm(station, "mqtt"))
    with Subscriber(broker.port) as subscriber:
        (station.folder / "mqtt-password").write_text(f"\ufeff{secret}\r\n", encoding="utf-8")
        logged = add_events(station, 1)
        until(lambda: subscriber.events == logged)
    log = (station.folder / "run.log").read_text()
    assert "wrong-secret" not in log
    assert "ssw" not in log
