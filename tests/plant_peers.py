"""The other ends of the plant links: a PLC, a Mosquitto broker and its subscriber."""

import getpass
import json
import os
import shutil
import socket
import sqlite3
import subprocess
from contextlib import closing

import paho.mqtt.client as mqtt
from asyncua import ua
from asyncua.sync import Client
from msgspec.json import encode

from harness import ROOT, free_ports, until
from surfgrade.protocols.events import decode_event

MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")


def example(page, language, holding):
    blocks = (ROOT / "docs" / page).read_text().split(f"```{language}\n")[1:]
    (found,) = (code for block in blocks if holding in (code := block.partition("```")[0]))
    return found


def make_certificate(folder, name, **changes):
    """By the manual's command. Gives name.pem and name.key, and name.der."""
    command = example("reference/plant.md", "sh", "openssl").replace("opcua.", f"{name}.")
    for old, new in {"192.0.2.10": "127.0.0.1", "dryer 1": name, **changes}.items():
        command = command.replace(old, new)
    command += f"openssl x509 -in {name}.pem -outform der -out {name}.der"
    subprocess.run(["sh", "-ec", command], cwd=folder, check=True, capture_output=True)


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def alarm(station, source):
    """Its reason and its detail, or None."""
    alarms = station.client.status().alarms
    return next((f"{a.reason} {a.detail or ''}" for a in alarms if a.source == source), None)


def add_events(station, count, time="2027-01-02T09:53:30.118Z", **changes):
    """Straight into the log of a station that has run before. Gives them as they were stored."""
    path = station.folder / "data" / "station.sqlite"
    with closing(sqlite3.connect(path, timeout=30)) as database, database:
        database.execute("BEGIN IMMEDIATE")
        newest = "SELECT log_id, (SELECT coalesce(max(seq), 0) FROM events) FROM log"
        ((log_id, last),) = database.execute(newest)
        template = {
            **json.loads(example("reference/events.md", "json", '"type": "grade"')),
            **{"log_id": log_id, "time": time, **changes},
        }
        template = json.loads(encode(decode_event(encode(template | {"seq": 1}))))  # with defaults
        events = [template | {"seq": last + 1 + number} for number in range(count)]
        rows = [(event["seq"], event["type"], json.dumps(event)) for event in events]
        database.executemany("INSERT INTO events (seq, type, body) VALUES (?, ?, ?)", rows)
    return events


class Plc:
    """Reads and writes by NodeId, several in one request."""

    def __init__(self, port, security=None, user=None):
        until(lambda: listens(port))
        # By default, asyncua drops the connection when one of its own probes takes over a second.
        self.client = Client(f"opc.tcp://127.0.0.1:{port}", timeout=60, watchdog_intervall=60)
        try:
            if security:
                self.client.aio_obj.application_uri = "urn:dryer1:surfgrade"
                self.client.set_security_string(security)
            if user:
                self.client.set_user(user)
                self.client.set_password(user)
            self.client.connect()
        except BaseException:
            self.client.tloop.stop()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.disconnect()

    def node(self, name):
        return self.client.get_node(f"ns=2;s={name}")

    def read(self, prefix, names):
        values = self.client.read_values([self.node(f"{prefix}.{name}") for name in names.split()])
        return values if len(values) > 1 else values[0]

    def write(self, prefix, **values):
        """Gives the name of each item's status."""
        nodes = [self.node(f"{prefix}.{name}") for name in values]
        given = [ua.DataValue(ua.Variant(value)) for value in values.values()]
        codes = self.client.write_values(nodes, given, raise_on_partial_error=False)
        return [code.name for code in codes]

    def state(self, line):
        names = "Ready Busy Done Error"
        (only,) = (n for n, on in zip(names.split(), self.read(line, names), strict=True) if on)
        return only

    def outcome(self, line):
        return until(lambda: (state := self.state(line)) != "Busy" and state)


class Mosquitto:
    def __init__(self, folder):
        self.folder, self.port, self.process = folder, free_ports(), None
        folder.mkdir(exist_ok=True)

    def start(self, *lines):
        settings = [
            f"user {getpass.getuser()}",
            "persistence true",
            f"persistence_location {self.folder}/",
            "max_queued_messages 100000",
            "allow_anonymous true",
            "set_tcp_nodelay true",
            f"listener {self.port} 127.0.0.1",
            *lines,
        ]
        (self.folder / "mosquitto.conf").write_text("\n".join(settings) + "\n")
        with (self.folder / "mosquitto.log").open("ab") as log:
            command = [MOSQUITTO, "-c", "mosquitto.conf"]
            self.process = subprocess.Popen(command, cwd=self.folder, stderr=log)
        until(lambda: listens(self.port), 30)
        return self

    def stop(self):
        if self.process:
            self.process.terminate()
            self.process.wait(30)


class Subscriber:
    """With a persistent session, as the manual advises."""

    def __init__(self, port, name="historian", on_event=lambda: None):
        self.events, self.statuses, self.topics, subscribed = [], [], set(), []
        self._on_event = on_event
        self.client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, name, clean_session=False)
        self.client.on_message = self._take
        self.client.on_subscribe = lambda *_: subscribed.append(True)
        self.client.reconnect_delay_set(0.05, 0.2)
        self.client.connect("127.0.0.1", port)
        self.client.subscribe("#", qos=1)
        self.client.loop_start()
        until(lambda: subscribed)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.disconnect()
        self.client.loop_stop()
        self.client.on_message = None  # its sockets close once nothing refers to it
        del self.client

    def distinct(self):
        return list({(e["station"], e["seq"], e["time"]): e for e in self.events[:]}.values())

    def _take(self, client, _, message):
        self.topics.add(message.topic)
        if message.topic.endswith("/events"):
            self._on_event()
            self.events.append(json.loads(message.payload))
        else:
            self.statuses.append(json.loads(message.payload))
