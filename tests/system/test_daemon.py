import json
import os
import shutil
import signal
import socket
import sys

import psutil
import zmq

from harness import is_alive, surfgrade, until
from inprocess import MODEL
from specimens import rough, zygo_dat

HANGING = [sys.executable, "-c", "import time; time.sleep(999)  # hanging"]


def test_queued_jobs_survive_a_kill_and_a_separate_worker_does_them(new_station):
    station = new_station(workers=0).start()
    for number in range(3):
        (station.inbox / f"{number}.dat").write_bytes(zygo_dat(rough(number, (1100, 1100))))
    until(lambda: station.client.status().pending == 3)
    station.stop(signal.SIGKILL)
    for file in station.inbox.iterdir():
        file.unlink()
    station.spawn("worker")
    assert [event["type"] for event in station.start().events(3)] == ["grade"] * 3
    assert station.ask("status")[0]["workers"] == 1


def test_a_sample_that_outlasts_three_workers_is_set_aside(new_station):
    station = new_station(simulated=True, realitycapture={"command": HANGING})
    station.configure(powder={"photos": 12, "step_deg": 30}, simulators={"photo_width_px": 480})
    station.start()
    ticket = station.client.trigger("powder")
    for _ in range(3):
        (engine,) = until(lambda: station.children("# hanging"))
        engine.parent().kill()
        until(lambda engine=engine: not is_alive(engine))
    assert "set aside after 3 workers" in ticket.wait(60).reason
    until(lambda: "workers_crashing" in [alarm.code for alarm in station.faults()])
    (station.inbox / "next.dat").write_bytes(zygo_dat(rough(0)))
    assert station.events(2)[-1]["type"] == "grade"
    assert station.ask("retry", "--line", "powder") == [{"samples": 1}]


def test_a_worker_s_own_fault_costs_no_sample(new_station):
    station = new_station().start()
    (station.inbox / "a.dat").write_bytes(zygo_dat(rough(0)))
    station.events(1)
    shutil.rmtree(station.folder / "data" / "scratch")
    (station.inbox / "b.dat").write_bytes(zygo_dat(rough(1)))
    assert station.events(2)[-1]["type"] == "grade"
    assert "job taken back" in (station.folder / "run.log").read_text()


def test_a_model_that_hangs_when_it_is_read_does_not_stop_the_main_loop(new_station, tmp_path):
    station = new_station(coating={"recipe": "raw"}).start()
    os.mkfifo(model := station.folder / "models" / "coating.json")
    with model.open("wb"):  # returns once the station reads, which it then does until this ends
        (station.inbox / "a.dat").write_bytes(zygo_dat(rough(50, (24, 24))))
        until(lambda: station.client.status().pending)
        shutil.copy(MODEL, tmp_path / "model.json").replace(model)
    assert station.events(1)[0]["grade"] == "rough"


def test_junk_is_survived_and_a_repeated_trigger_acts_once(new_station):
    station = new_station().start()
    for port in range(station.port, station.port + 3):
        with socket.create_connection(("127.0.0.1", port)) as stray:
            stray.sendall(b"GET / HTTP/1.0\r\n\r\n")
    with zmq.Context() as context, context.socket(zmq.DEALER) as dealer:
        dealer.rcvtimeo, dealer.linger = 60_000, 0
        dealer.connect(f"tcp://127.0.0.1:{station.port}")
        dealer.send(b"one frame")
        answers = []
        for request in (b"\xff{", b'{"type":"x"}', *[b'{"type":"trigger","line":"coating"}'] * 2):
            dealer.send_multipart([b"0123456789abcdef", request])
            answers.append(json.loads(dealer.recv_multipart()[1]))
    assert [answer["type"] for answer in answers] == ["refused", "refused", "accepted", "accepted"]
    assert answers[2] == answers[3]
    assert station.client.status().pending == 1


def test_it_listens_on_loopback_only_and_logs_json(new_station):
    station = new_station(simulated=True).start()
    until(lambda: station.client.status().workers)
    sockets = psutil.Process(station.process.pid).net_connections()
    listening = {each.laddr for each in sockets if each.status == "LISTEN"}
    assert listening == {("127.0.0.1", station.port + offset) for offset in (0, 1, 2, 9)}
    assert station.stop(signal.SIGINT) == 0
    lines = (station.folder / "run.log").read_text().splitlines()
    assert [json.loads(line)["event"] for line in lines][-1] == "station stopped"


def test_a_second_station_on_the_same_data_or_port_refuses_to_start(new_station):
    station = new_station().start()
    assert "another station" in surfgrade("run", "--config", station.config, status=1).stderr
    other = new_station(port=station.port)
    assert "change port" in surfgrade("run", "--config", other.config, status=1).stderr


def test_status_fails_when_nothing_answers(new_station):
    done = surfgrade("status", "--config", new_station().config, "--json", status=1)
    assert "no station answers" in done.stderr
    assert not done.stdout
