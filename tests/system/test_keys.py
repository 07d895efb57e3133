"""What each key can do, tried with plain sockets as well as with our client."""

import json
import stat
import tomllib
import uuid
from contextlib import closing
from importlib.metadata import version

import msgspec
import pytest
import zmq
from hypothesis import assume, given
from hypothesis import strategies as st

from harness import RunningStation, until
from inline import json_lines, surfgrade
from specimens import rough, zygo_dat
from surfgrade import Client, StationError
from surfgrade.daemon.config.station import load_config
from surfgrade.daemon.process.link import Link
from surfgrade.protocols import jobs

ORDERS = [
    {"type": "trigger", "line": "coating"},
    {"type": "label", "sample_id": "S000001", "grade": "1"},
    {"type": "regrade", "line": "coating"},
]
REPLAY, HEALTH = {"type": "replay", "since": 0}, {"type": "health"}
CONCERN = {"type": "concern", "source": "web", "reason": "made up"}


@pytest.fixture(scope="module")
def station(tmp_path_factory):
    tables = {"network": {"listen": "127.0.0.1"}, "workers": 0, "coating": {"recipe": "raw"}}
    with closing(RunningStation(tmp_path_factory.mktemp("keyed"), False, tables)) as running:
        running.start().spawn("worker", "--config", issue(running, "analyst", "work"))
        feed(running)
        yield running


def ask(station, command, *words):
    return json_lines(*command.split(), *words, "--config", station.config)


def issue(station, name, role):
    ask(
        station,
        "keys issue",
        name,
        "--role",
        role,
        "--out",
        path := station.folder / f"{name}.toml",
    )
    return path


def feed(station):
    count = station.client.status().last_seq
    (station.inbox / f"{count}.dat").write_bytes(zygo_dat(rough(count, (16, 16))))
    return next(station.client.events(count))


class Peer:
    """A socket on each of the station's ports."""

    def __init__(self, station, keys):
        self.context, self.sockets = zmq.Context(), []
        for offset, kind in enumerate([zmq.DEALER, zmq.SUB, zmq.DEALER]):
            self.sockets.append(socket := self.context.socket(kind))
            socket.rcvtimeo = 60_000
            for option, key in keys.items():
                setattr(socket, f"curve_{option}key", key.encode())
            self.sockets.append(socket.get_monitor_socket(zmq.EVENT_ALL))
            socket.connect(f"tcp://127.0.0.1:{station.port + offset}")
        self.commands, self.events, self.jobs = self.sockets[::2]
        self.events.subscribe(b"")

    @classmethod
    def holding(cls, station, path, **changes):
        remote = tomllib.loads(path.read_text())["remote"]
        keys = {"server": remote["station_key"], "public": remote["public_key"]}
        return closing(cls(station, keys | {"secret": remote["secret_key"]} | changes))

    def admitted(self):
        """At each port in turn, by how its first handshake ended."""
        endings = {zmq.EVENT_HANDSHAKE_SUCCEEDED: True, zmq.EVENT_DISCONNECTED: False}
        return [endings[until_event(monitor, endings)] for monitor in self.sockets[1::2]]

    def ask(self, request):
        self.commands.send_multipart([uuid.uuid4().bytes, json.dumps(request).encode()])
        return json.loads(self.commands.recv_multipart()[1])["type"]

    def claim(self):
        claim = jobs.Claim("other", version("surfgrade"))
        self.jobs.send_multipart([b"1", msgspec.msgpack.encode(claim)])
        return msgspec.msgpack.decode(self.jobs.recv_multipart()[1])["type"]

    def close(self):
        self.context.destroy(linger=0)


def until_event(monitor, wanted):
    while True:
        assert monitor.poll(60_000)
        if (event := int.from_bytes(monitor.recv_multipart()[0][:2], "little")) in wanted:
            return event


def test_no_key_and_an_unknown_key_get_in_nowhere(station):
    with closing(Peer(station, {})) as keyless:
        assert keyless.admitted() == [False] * 3
    public, secret = (key.decode() for key in zmq.curve_keypair())
    with Peer.holding(
        station, station.folder / "analyst.toml", public=public, secret=secret
    ) as peer:
        assert peer.admitted() == [False] * 3


def test_a_watcher_reads_and_does_nothing_else(station):
    with Peer.holding(station, issue(station, "screen", "watch")) as peer:
        assert peer.admitted() == [True, True, False]
        assert peer.events.recv_multipart()[0] == b"heartbeat"
        assert [peer.ask(HEALTH), peer.ask(REPLAY)] == ["status", "events"]
        assert {peer.ask(request) for request in [*ORDERS, CONCERN]} == {"refused"}
    assert (station.client.status().pending, station.faults()) == (0, [])
    (refused,) = [each for each in ask(station, "audit") if each["key"] == "screen"]
    assert "role operate" in refused["answer"]["reason"]


def test_a_worker_works_and_sees_no_event(station):
    with Peer.holding(station, station.folder / "analyst.toml") as peer:
        assert peer.admitted() == [True, False, True]
        assert peer.claim() == "ok"
        assert {peer.ask(request) for request in [*ORDERS, REPLAY, CONCERN]} == {"refused"}


def test_an_operator_s_commands_are_recorded_with_the_key_and_done_once(station):
    key = issue(station, "control-room", "operate")
    assert stat.S_IMODE(key.stat().st_mode) == 0o600
    with Client(key, by="night shift") as client:
        client.label("S000001", "2")
    with Peer.holding(station, key) as peer:
        assert peer.admitted() == [True, True, False]
        assert peer.ask(CONCERN) == "refused"
        before = station.client.status().last_seq
        for _ in range(2):  # as after a lost answer
            request = json.dumps(ORDERS[2] | {"sample_id": "S000001"}).encode()
            peer.commands.send_multipart([b"0123456789abcdef", request])
            assert json.loads(peer.commands.recv_multipart()[1])["samples"] == 1
            until(lambda: not station.client.status().pending)
    assert station.client.status().last_seq == before + 1
    label, regrade = (each for each in ask(station, "audit") if each["key"] == "control-room")
    assert (label["address"], label["command"]["by"]) == ("127.0.0.1", "night shift")
    assert regrade["answer"] == {"type": "noted", "samples": 1}


def test_a_revoked_key_loses_its_open_connections_and_others_miss_nothing(station):
    key, worker_key = issue(station, "stolen", "operate"), issue(station, "sold", "work")
    others = station.client.events(station.client.status().last_seq, timeout_s=60)
    first = feed(station)
    assert next(others) == first
    with Peer.holding(station, key) as peer, Peer.holding(station, worker_key) as worker:
        assert (peer.admitted(), worker.claim()) == ([True, True, False], "ok")
        assert peer.events.recv_multipart()[0] == b"heartbeat"
        ask(station, "keys revoke", "stolen"), ask(station, "keys revoke", "sold")
        assert {peer.ask(request) for request in [*ORDERS, REPLAY, HEALTH]} == {"refused"}
        assert worker.claim() == "refused"
        until_event(peer.sockets[3], [zmq.EVENT_DISCONNECTED])
        second = feed(station)
        assert next(others) == second
        while peer.events.poll(0):
            assert peer.events.recv_multipart()[0] == b"heartbeat"
    others.close()
    with Peer.holding(station, key) as peer:
        assert peer.admitted() == [False] * 3
    with Client(key, timeout_s=1.5) as client, pytest.raises(StationError, match="key still valid"):
        client.status()
    assert [each["name"] for each in ask(station, "keys list") if each["revoked"]] == [
        "stolen",
        "sold",
    ]


def test_an_oversized_message_ends_only_its_connection(station):
    with Peer.holding(station, station.folder / "analyst.toml") as peer:
        peer.commands.send_multipart([b"1", bytes(1 << 17)])
        until_event(peer.sockets[1], [zmq.EVENT_DISCONNECTED])
    assert station.client.status().last_seq


def test_a_key_that_others_can_read_is_not_used(station):
    key, ring = issue(station, "careless", "watch"), station.folder / "data" / "keys" / "ring.json"
    assert (ring.stat().st_mode | ring.parent.stat().st_mode) & 0o077 == 0
    assert tomllib.loads(key.read_text())["remote"]["secret_key"] not in ring.read_text()
    with Peer.holding(station, key) as peer:
        assert peer.ask(HEALTH) == "status"
        ring.chmod(0o666)
        assert peer.ask(HEALTH) == "refused"
        assert {alarm.source for alarm in station.faults()} == {"keys"}
        ring.chmod(0o600)
        assert peer.ask(HEALTH) == "status"
    key.chmod(0o644)
    assert "chmod 600" in surfgrade("status", "--config", key, status=1).stderr


@pytest.mark.parametrize("name", ["../x", "station", "ANALYST"])
def test_a_name_that_is_taken_or_is_a_path_is_refused(station, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    words = "keys", "issue", name, "--role", "watch", "--config", station.config
    assert name in surfgrade(*words, status=1).stderr
    assert not list(tmp_path.iterdir())


TYPES = "trigger label regrade replay health concern claim renew look fetch upload measured failed"
FIELDS = "line sample_id grade since by acquisition worker reconstructs lease name offset data"
VALUES = st.sampled_from(
    [None, True, -1, 2**63, 1.5, "", "coating", "../../x", "\0", "-rf", [], {}]
)


@given(
    st.sampled_from(TYPES.split()),
    st.dictionaries(st.sampled_from(FIELDS.split()), VALUES, max_size=3),
    st.binary(max_size=3),
)
def test_a_malformed_request_is_answered_and_changes_nothing(station, kind, fields, tail):
    assume(kind in ("replay", "fetch", "upload", "measured") or tail.strip())
    request, ports = {"type": kind} | fields, load_config(station.config).endpoints
    for address, codec in ((ports.commands, msgspec.json), (ports.jobs, msgspec.msgpack)):
        with Link(address) as link:
            answer = codec.decode(link.ask(codec.encode(request) + tail, 60))
        assert answer["type"] == "refused"
        assert "could not do it" not in answer["reason"]
