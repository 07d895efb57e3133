"""A station, a real Mosquitto broker on loopback, and a subscriber."""

import signal
import socket
import sqlite3
import ssl
import subprocess
import tomllib
from concurrent.futures import ThreadPoolExecutor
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
from surfgrade.check import check_station
from surfgrade.daemon.config.plant import MqttConfig
from surfgrade.daemon.config.station import load_config
from surfgrade.daemon.plant.broker import Broker, MessageRefused, try_connection
from surfgrade.daemon.process.link import StationError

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
        (station.inbox / "notes.dat").write_bytes(b"not a surface")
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
        omitted = ["features", "uncertainty", "fields"]
        logged += [large | {"features": {}, "uncertainty": {}, "omitted": omitted}]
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


def test_a_broker_that_refuses_version_5_is_asked_again_by_3_1_1():
    """The bytes are those of section 3.2 of the 3.1.1 standard."""

    def serve(server):
        levels = []
        for _ in range(2):
            with server.accept()[0] as connection:
                levels.append(connection.recv(200).partition(b"MQTT")[2][0])
                connection.sendall(b"\x20\x02\x00" + (b"\x00" if levels[-1] == 4 else b"\x01"))
                last_packet = connection.recv(200)
        return levels, last_packet

    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor() as pool:
        server.settimeout(10)
        served = pool.submit(serve, server)
        assert "MQTT 3.1.1" in try_connection(MqttConfig(*server.getsockname()))
        assert served.result() == ([5, 4], b"\xe0\x00")


def test_by_3_1_1_a_message_that_is_acknowledged_and_discarded_is_not_taken(broker, monkeypatch):
    (broker.folder / "acl").write_text("topic read #\ntopic write a/status\n")
    broker.start("acl_file acl")
    config = MqttConfig("127.0.0.1", broker.port, protocol="3.1.1")
    with closing(Broker(config, "station", will=None)) as connection:
        for _ in range(2):
            connection.publish("a/status", b"{}", name="the status", retain=True)
        monkeypatch.setattr("surfgrade.daemon.plant.broker._READ_BACK_S", 0.2)
        with pytest.raises(MessageRefused, match="both write and read a/events"):
            connection.publish("a/events", b"{}", name="event 1")
        config.read_back = False
        connection.publish("a/events", b"{}", name="event 1")  # so the broker does acknowledge it


@pytest.mark.filterwarnings("ignore::ResourceWarning")  # paho drops a socket whose handshake fails
def test_an_authority_made_with_openssl_s_defaults_is_trusted(broker, monkeypatch):
    def strict_context(create=ssl.create_default_context, **options):
        context = create(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT  # as from Python 3.13 on
        return context

    monkeypatch.setattr(ssl, "create_default_context", strict_context)
    new = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"
    commands = f"""
        {new} -subj /CN=plant -keyout ca.key -out ca.pem
        {new} -subj /CN=other -keyout other.key -out other.pem
        {new} -subj /CN=broker -keyout broker.key -out broker.pem -CA ca.pem -CAkey ca.key \
            -addext subjectAltName=IP:127.0.0.1
    """
    subprocess.run(["sh", "-ec", commands], cwd=broker.folder, check=True, capture_output=True)
    broker.start("certfile broker.pem", "keyfile broker.key")
    config = MqttConfig("127.0.0.1", broker.port, ca_file=str(broker.folder / "ca.pem"))
    assert "MQTT 5, with TLS" in try_connection(config)
    config.ca_file = str(broker.folder / "other.pem")
    with pytest.raises(StationError, match="certificate verify failed"):
        try_connection(config)


def test_check_connects_to_the_broker(broker, new_station):
    station = new_station(workers=0, mqtt=table("localhost", broker.port))

    def finding():
        findings = check_station(load_config(station.folder / "station.toml"), turn=False)
        return next(each for each in findings if each.part == "mqtt")

    assert "cannot connect" in finding().detail
    broker.start()
    assert finding().ok
