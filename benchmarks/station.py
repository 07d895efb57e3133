"""A station with a million events, and one with a hundred subscribers. Samples are simulated.

.venv/bin/python benchmarks/station.py [log] [subscribers]

The log takes 5 GB in the temporary folder.
"""

import json
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, chdir, contextmanager
from datetime import datetime, timedelta
from itertools import islice
from pathlib import Path

import msgspec
import zmq
from long_log import fill_log

import surfgrade
from surfgrade.daemon.config.station import load_config
from surfgrade.daemon.process.clock import seconds_at
from surfgrade.daemon.process.link import connect
from surfgrade.demo import free_ports
from surfgrade.simulators.tiles import tile_field

COMMAND = str(Path(sys.executable).with_name("surfgrade"))
EVENTS, SUBSCRIBERS, LIVE_EVENTS = 1_000_000, 100, 1500


def command(*words):
    started = time.perf_counter()
    subprocess.run([COMMAND, *map(str, words)], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


@contextmanager
def running():
    """Yields a client, and the time from the start to the station's first answer."""
    started = time.perf_counter()
    with Path("log").open("w") as log, subprocess.Popen([COMMAND, "run"], stderr=log) as station:
        try:
            with surfgrade.Client(timeout_s=120) as client:
                client.status()
                yield client, time.perf_counter() - started
        finally:
            station.terminate()


def new_station(with_keys=False):
    command("init", ".", "--simulated", "--port", free_ports())
    with Path("station.toml").open("a") as config:
        config.write('\n[network]\nlisten = "127.0.0.1"\n' * with_keys)


def time_log():
    new_station()
    with running() as (client, _):
        surfgrade.write("inbox/first.datx", tile_field(5, 0))
        first = next(client.events())
    fill_log(first, EVENTS)
    starts_s = []
    for _ in range(5):
        with running() as (client, start_s):
            starts_s.append(start_s)
    print(f"{EVENTS} events of {len(msgspec.json.encode(first))} bytes")
    print(f"start-up to the first answer: {statistics.median(starts_s):.2f} s")
    with running() as (client, _):
        time.sleep(5)  # for the workers to load; the dashboard is still reading the log
        for words in (["status"], ["label", "S500000", "5"], ["audit"]):
            print(f"`{words[0]}`: {statistics.median(command(*words) for _ in range(5)):.2f} s")
        started = time.perf_counter()
        count = sum(1 for _ in islice(client.events(follow=False), EVENTS))
        print(f"replay through Client: {count / (time.perf_counter() - started):.0f} events/s")
        took_s = command("watch", "--json", "--no-follow", "--since", EVENTS - 100_000)
        print(f"replay through `watch --json`: {100_000 / took_s:.0f} events/s")
    since = f"{datetime.now() - timedelta(days=36.5):%Y-%m-%dT%H:%M}"
    print(f"`export` of the last 100,000: {command('export', '--since', since):.1f} s")


def capture_s(client):
    """From the trigger until the line is idle again: the simulated rig's 33 photos."""
    started, ticket = time.perf_counter(), client.trigger("powder")
    for is_idle in (True, False):
        while (client.status().lines["powder"].activity == "idle") == is_idle:
            time.sleep(0.02)
    took_s = time.perf_counter() - started
    ticket.wait()
    return took_s


def listen(sockets, heard, stop):
    poller = zmq.Poller()
    for socket in sockets:
        poller.register(socket, zmq.POLLIN)
    while not stop.is_set():
        for socket, _ in poller.poll(100):
            topic, body = socket.recv(), socket.recv()
            if topic == b"regrade":
                heard.append((time.time(), body[:200]))


def delays_ms(heard):
    """From the log's line that follows each commit; and from the event's `time`, before it."""
    lines = map(json.loads, Path("log").read_text().splitlines())
    commits = [seconds_at(line["timestamp"]) for line in lines if line["event"] == "graded"]
    for arrived, head in heard:
        seq, stamp = re.search(rb'"seq":(\d+),"time":"(.*?)"', head).groups()
        yield (
            1000 * (arrived - commits[int(seq) - 1]),
            1000 * (arrived - seconds_at(stamp.decode())),
        )


def time_subscribers(with_keys):
    new_station(with_keys)
    with running() as (client, _), ExitStack() as stack:
        for number in range(50):  # the workers then grade these again and again, without a pause
            surfgrade.write(f"inbox/{number}.datx", tile_field(5, number, 256))
        list(islice(client.events(), 50))
        capture_s(client)
        alone_s = [capture_s(client) for _ in range(3)]
        address = load_config(Path("station.toml")).endpoints.events
        stalled, *sockets = (
            stack.enter_context(connect(zmq.SUB, address)) for _ in range(SUBSCRIBERS)
        )
        stalled.rcvhwm, stalled.rcvbuf = 1, 4096
        stalled.disconnect(str(address)), stalled.connect(str(address))
        for socket in (stalled, *sockets):
            socket.subscribe(b"")
        for socket in sockets:
            socket.recv_multipart()
        heard, stop = [], threading.Event()
        (listener := threading.Thread(target=listen, args=(sockets, heard, stop))).start()
        while client.status().last_seq < LIVE_EVENTS:
            client.regrade("coating")
            time.sleep(0.5)
        time.sleep(0.5)
        stop.set(), listener.join()
        stop.clear()
        (listener := threading.Thread(target=listen, args=(sockets, [], stop))).start()
        watched_s = [capture_s(client) for _ in range(3)]
        stop.set(), listener.join()
    shares, early = (
        statistics.quantiles(each, n=100) for each in zip(*delays_ms(heard), strict=True)
    )
    figures = {"deliveries": len(heard), "median ms": shares[49], "99% ms": shares[98]}
    figures["99% ms from before the commit"] = early[98]
    figures |= {"capture alone s": min(alone_s), "with subscribers s": min(watched_s)}
    print(f"keys {with_keys}:", json.dumps({k: round(v, 2) for k, v in figures.items()}))


if __name__ == "__main__":
    parts = {"log": [time_log], "subscribers": [lambda k=k: time_subscribers(k) for k in (0, 1)]}
    for name in sys.argv[1:] or parts:
        for part in parts[name]:
            with tempfile.TemporaryDirectory() as folder, chdir(folder):
                part()
