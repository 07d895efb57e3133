import json
import os
import shutil
import signal
import subprocess
import tomllib
from itertools import islice

import jsonschema
import pytest
import zmq

from harness import ROOT, until
from inline import json_lines, surfgrade
from specimens import rough, zygo_dat
from surfgrade import Cursor, StationError, follow


def feed(station, first, last):
    for number in range(first, last + 1):
        (station.inbox / f"{number}.dat").write_bytes(zygo_dat(rough(number, (16, 16))))
    return station.events(last)


def printed(path, count):
    until(lambda: path.exists() and path.read_text().count("\n") >= count)
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_early_late_stalled_and_resumed_subscribers_all_get_each_event_once(new_station, tmp_path):
    station = new_station()
    early, late, resumed = (tmp_path / name for name in ("early", "late", "resumed"))
    stalling = station.spawn("watch", "--json", output=early)
    station.start()
    resuming = ("watch", "--json", "--cursor", tmp_path / "cursor")
    first_run = station.spawn(*resuming, output=resumed)
    feed(station, 1, 3)
    printed(early, 3), printed(resumed, 3)
    stalling.send_signal(signal.SIGSTOP)
    first_run.terminate()
    assert first_run.wait(30) == 0
    feed(station, 4, 300)  # more than one page of replay
    station.stop(signal.SIGKILL)
    station.start()
    feed(station, 301, 303)
    stalling.send_signal(signal.SIGCONT)
    station.spawn(*resuming, output=resumed)
    station.spawn("watch", "--json", output=late)
    events = feed(station, 304, 306)
    assert printed(early, 306) == printed(late, 306) == printed(resumed, 306) == events
    assert (
        json_lines("watch", "--config", station.config, "--since", 304, "--no-follow")
        == events[304:]
    )


def test_a_plain_socket_gets_two_frames_that_fit_the_published_schema(new_station):
    station = new_station().start()
    schema, topics = json.loads((ROOT / "docs" / "events.schema.json").read_text()), []
    with zmq.Context() as context, context.socket(zmq.SUB) as socket:
        socket.rcvtimeo = 60_000
        socket.subscribe(b"")
        socket.connect(f"tcp://127.0.0.1:{station.port + 1}")
        while not {"grade", "failed"} <= set(topics):
            topic, body = socket.recv_multipart()
            jsonschema.validate(json.loads(body), schema)
            assert json.loads(body)["type"] == topic.decode()
            if not topics:
                (station.inbox / "good.dat").write_bytes(zygo_dat(rough(0)))
                (station.inbox / "bad.dat").write_bytes(b"not a surface")
            topics.append(topic.decode())


def test_a_cursor_from_another_log_is_an_error_and_not_a_gap(new_station):
    station = new_station().start()
    (event,) = feed(station, 1, 1)
    station.stop()
    shutil.rmtree(station.folder / "data")
    station.start().events(1)
    with pytest.raises(StationError, match="another event log"):
        next(station.client.events(Cursor(event["log_id"], 1)))
    assert (
        "log ends at"
        in surfgrade(
            "watch", "--config", station.config, "--since", 9, "--no-follow", status=1
        ).stderr
    )


def test_one_client_follows_many_stations_and_an_absent_one_holds_up_none(new_station, tmp_path):
    dryer, lab = new_station().start(), new_station()
    feed(dryer, 1, 2)
    words = "watch", "--json", "--config", lab.config, "--cursor", tmp_path / "cursor"
    watcher = dryer.spawn(*words, output=tmp_path / "out")
    printed(tmp_path / "out", 2)
    feed(lab.start(), 1, 1)
    printed(tmp_path / "out", 3)
    watcher.terminate(), watcher.wait(30)
    feed(lab, 2, 2)
    dryer.spawn(*words, output=tmp_path / "out")
    seen = [(event["station"], event["seq"]) for event in printed(tmp_path / "out", 4)]
    assert seen == [("station 0", 1), ("station 0", 2), ("station 1", 1), ("station 1", 2)]
    both = follow({"dryer": dryer.config, "lab": lab.config}, since={"dryer": 1, "lab": 1})
    assert {(name, event.seq) for name, event in islice(both, 2)} == {("dryer", 2), ("lab", 2)}
    both.close()


def test_the_node_example_replays_and_follows_through_a_restart_with_a_key(new_station, tmp_path):
    station = new_station(network={"listen": "127.0.0.1"}, coating={"recipe": "raw"}).start()
    words = "keys", "issue", "node", "--role", "watch", "--out", tmp_path / "node.toml"
    surfgrade(*words, "--config", station.config)
    remote = tomllib.loads((tmp_path / "node.toml").read_text())["remote"]
    keys = os.environ | {name.upper(): value for name, value in remote.items()}
    feed(station, 1, 3)
    words = ["node", ROOT / "examples" / "subscriber.mjs", str(station.port), "1"]
    with (tmp_path / "out").open("w") as out, subprocess.Popen(words, stdout=out, env=keys) as node:
        try:
            printed(tmp_path / "out", 2)
            feed(station, 4, 4), printed(tmp_path / "out", 3)
            node.send_signal(signal.SIGSTOP), station.stop(signal.SIGKILL)
            events = feed(station.start(), 5, 6)
            node.send_signal(signal.SIGCONT)
            assert printed(tmp_path / "out", 5) == events[1:]
        finally:
            node.kill()
    assert {event["type"] for event in events} == {"grade"}
