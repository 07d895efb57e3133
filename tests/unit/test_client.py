"""The client against a station scripted from docs/reference/events.md, which also sends rubbish."""

import json
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import pytest
import zmq

from harness import ROOT, free_ports
from inline import json_lines
from surfgrade import Client, StationError, follow

RUBBISH = [b"not JSON", b"\xff\xfe", b"", b"null", b"[1]", b'{"type": "notice"}', b"[" * 100_000]


def failed(seq, **changes):
    return {
        "type": "failed",
        "log_id": "log",
        "seq": seq,
        "time": "2027-01-02T09:53:30.118Z",
        "station": "plant",
        "acquisition": seq,
        "sample_id": f"S{seq}",
        "lot": None,
        "source": {"name": "a.dat", "sha256": None},
        "archive": None,
        "line": "coating",
        "code": "bad_input",
        "reason": "made up",
    } | changes


def unknown(seq):
    return {"type": "calibration", "log_id": "log", "seq": seq}


class ScriptedStation(threading.Thread):
    """Sends rubbish before each answer, and before the events that greet a subscriber."""

    def __init__(self, folder):
        super().__init__()
        self.port = free_ports()
        self.config = folder / "station.toml"
        self.config.write_text(f"port = {self.port}\n")
        self.events = [failed(1), unknown(2), failed(3), unknown(4), failed(5)]
        self.stopping = threading.Event()

    def run(self):
        with (
            zmq.Context() as context,
            context.socket(zmq.ROUTER) as requests,
            context.socket(zmq.XPUB) as publisher,
        ):
            requests.linger = publisher.linger = 0
            publisher.xpub_verbose = 1
            requests.bind(f"tcp://127.0.0.1:{self.port}")
            publisher.bind(f"tcp://127.0.0.1:{self.port + 1}")
            while not self.stopping.is_set():
                ready, _, _ = zmq.select([requests, publisher], [], [], 0.05)
                if requests in ready:
                    peer, request_id, request = requests.recv_multipart()
                    answer = json.dumps(self.answer(json.loads(request))).encode()
                    requests.send_multipart([peer, request_id, b"not JSON"])
                    requests.send_multipart([peer, request_id, answer])
                if publisher in ready and publisher.recv().startswith(b"\1"):
                    publisher.send(b"one frame")
                    for body in [*RUBBISH, *(json.dumps(e).encode() for e in self.events[1:])]:
                        publisher.send_multipart([b"failed", body])

    def answer(self, request):
        if request["type"] == "trigger":
            named = {"acquisition": 5, "sample_id": request["sample_id"]}
            return {"type": "accepted", "log_id": "log", "after_seq": 1} | named
        page = self.events[request["since"] :][:2]
        return {"type": "events", "log_id": "log", "last_seq": len(self.events), "events": page}


@pytest.fixture
def station(tmp_path):
    scripted = ScriptedStation(tmp_path)
    scripted.start()
    yield scripted
    scripted.stopping.set()
    scripted.join()


def test_rubbish_and_unknown_events_end_no_reader_and_lose_no_event(station):
    with Client(station.config, timeout_s=60) as client:
        assert [event.seq for event in client.events(follow=False)] == [1, 3, 5]
        assert [event.seq for event in islice(client.events(timeout_s=60), 3)] == [1, 3, 5]
        assert client.trigger("coating", "a").wait(60).seq == 5
    followed = islice(follow({"lab": station.config}, timeout_s=60), 3)
    assert [event.seq for _, event in followed] == [1, 3, 5]
    watched = json_lines("watch", "--no-follow", "--config", station.config)
    assert [event["seq"] for event in watched] == [1, 3, 5]


def test_the_node_example_passes_over_rubbish_and_unknown_events(station):
    words = ["node", ROOT / "examples" / "subscriber.mjs", str(station.port)]
    with subprocess.Popen(words, stdout=subprocess.PIPE) as node:
        try:
            assert [json.loads(line)["seq"] for line in islice(node.stdout, 3)] == [1, 3, 5]
        finally:
            node.kill()


def test_a_result_that_cannot_be_read_is_an_error_and_is_not_skipped(station):
    station.events[2] = failed(3, source=None)
    with Client(station.config, timeout_s=60) as client, pytest.raises(StationError) as raised:
        list(client.events(timeout_s=60))
    assert raised.value.code == "unreadable_event"
    assert "event 3" in str(raised.value)


def test_eight_threads_share_a_client_and_each_gets_its_own_answers(station):
    names = [f"tile {number}" for number in range(400)]
    with Client(station.config, timeout_s=10) as client, ThreadPoolExecutor(8) as pool:
        tickets = pool.map(lambda name: client.trigger("coating", name), names)
        assert [ticket.sample_id for ticket in tickets] == names
