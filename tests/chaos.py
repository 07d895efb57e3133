"""A seeded run of samples through kills, cut connections and a full disk. Prints what came of it.

    python tests/chaos.py --samples 2000 --kills 200 [--spare-station] [--power-cuts 20]

The station takes keys. Three subscribers and one of its two workers reach it through a relay that
is cut now and then. Its data lies on a small tmpfs, mounted where only this run sees it, and filled
to the last byte now and then. That takes `unshare`; without, give --full-disks 0.

With --power-cuts, which takes root, the data lies on ext4 in an image file instead. A cut shuts
that file system down without flushing it, so whatever was not synced is lost.
"""

import argparse
import contextlib
import fcntl
import hashlib
import json
import os
import random
import signal
import socket
import statistics
import struct
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

import msgspec
import psutil

from harness import RunningStation, is_alive, until
from specimens import rough, zygo_dat
from surfgrade import Client, Cursor, StationError
from surfgrade.demo import free_ports

EXT4_IOC_SHUTDOWN, NO_LOG_FLUSH, LOOP_DEVICES = 0x8004587D, 2, 7
EXPORT = ["sh", "-c", 'cp "rack/$SURFGRADE_SAMPLE_ID" "$SURFGRADE_EXPORT.dat"']


class Relay:
    """Passes a station's three ports on, as a network would."""

    def __init__(self, target):
        self.port, self._open = free_ports(), []
        for offset in range(3):
            listener = socket.create_server(("127.0.0.1", self.port + offset))
            _in_background(self._accept, listener, target + offset)

    def cut(self):
        while self._open:
            with contextlib.suppress(OSError):
                self._open.pop().shutdown(socket.SHUT_RDWR)

    def _accept(self, listener, target):
        while True:
            near, _ = listener.accept()
            _in_background(self._join, near, target)

    def _join(self, near, target):
        with (
            contextlib.suppress(OSError),
            near,
            socket.create_connection(("127.0.0.1", target)) as far,
        ):
            self._open.append(near)
            _in_background(self._pass_on, far, near)
            self._pass_on(near, far)

    def _pass_on(self, source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                sink.sendall(data)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)


def _in_background(work, *arguments):
    threading.Thread(target=work, args=arguments, daemon=True).start()


def subscribe(config, path):
    """Its file is its cursor, so that a kill cannot come between the two."""
    with path.open("ab+") as file, Client(config) as client:
        file.seek(0)
        file.truncate(len(whole := file.read().rpartition(b"\n")[0]) + bool(whole))
        last = json.loads(whole.rpartition(b"\n")[2]) if whole else {"log_id": None, "seq": 0}
        for event in client.events(Cursor(last["log_id"], last["seq"])):
            file.write(msgspec.json.encode(event) + b"\n")
            file.flush()


class Run:
    def __init__(self, folder, options):
        self.options, self.dice = options, random.Random(options.seed)
        (volume := folder / "volume").mkdir()
        self.mount = ["mount", "-t", "tmpfs", "-o", "size=400m", "-", volume]
        if options.power_cuts:
            subprocess.run(
                ["mkfs.ext4", "-q", "-m0", folder / "image", "400m"], check=True, stdout=sys.stderr
            )
            self.mount = ["mount", "-o", "loop", folder / "image", volume]
        if options.unshared:
            subprocess.run(self.mount, check=True)
        tables = {
            "data": str(volume / "data"),
            "network": {"listen": "127.0.0.1"},
            "storage": {"reserve_gb": 0.03},
            "inbox": {"settle_s": 0.1, "patience_s": 600},
            "coating": {"recipe": "raw", "command": EXPORT},
        }
        self.station = station = RunningStation(folder / "station", False, tables)
        (station.folder / "rack").mkdir()
        self.filler, self.relay = volume / "filler", Relay(station.port)
        self.copies = [folder / f"subscriber-{number}" for number in range(3)]
        work, watch = self.issue("work"), self.issue("watch")
        scratch = {**os.environ, "TMPDIR": str(folder)}  # which a killed worker leaves behind
        self.starters = {
            "station": lambda: station.spawn("run"),
            "worker": lambda: station.spawn("worker", "--config", work, env=scratch),
        }
        for copy in self.copies:
            words = [sys.executable, __file__, "--subscribe", watch, copy]
            self.starters[copy.name] = lambda words=words: subprocess.Popen(words)
        self.running = {name: start() for name, start in self.starters.items()}
        self.files, self.tickets, self.done, self.usage = {}, [], Counter(), []

    def issue(self, role):
        path = self.station.folder / f"{role}.toml"
        self.station.ask("keys issue", role, "--role", role, "--out", path)
        ports = (f"port = {each}" for each in (self.station.port, self.relay.port))
        path.write_text(path.read_text().replace(*ports))
        return path

    def feed(self, numbers):
        for number in numbers:
            content, name = zygo_dat(rough(number, (32, 32))), f"{number}.dat"
            if self.dice.random() < 0.1:
                (self.station.folder / "rack" / name).write_bytes(content)
                try:
                    self.tickets.append(self.station.client.trigger("coating", name))
                    continue
                except StationError:  # the disk is full
                    self.done["refused triggers"] += 1
            (self.station.inbox / ".part").write_bytes(content)
            (self.station.inbox / ".part").rename(self.station.inbox / name)
            self.files[name] = hashlib.sha256(content).hexdigest()

    def kill(self):
        kinds = ["station"] * (not self.options.spare_station) + ["worker", "subscriber"]
        self.done[f"kills: {(kind := self.dice.choice(kinds))}"] += 1
        name = self.dice.choice([name for name in self.running if name.startswith(kind)])
        if kind == "worker" and self.dice.random() < 0.5:
            self.station.process = self.running["station"]
            for own in self.station.children("daemon.jobs.worker"):
                with contextlib.suppress(psutil.NoSuchProcess):
                    return own.kill()
        self.running[name].kill()
        self.running[name].wait()
        self.running[name] = self.starters[name]()
        return None

    def cut_power(self):
        self.done["power cuts"] += 1
        volume, station = self.filler.parent, self.running["station"]
        children = psutil.Process(station.pid).children(recursive=True)
        descriptor = os.open(volume, os.O_RDONLY)
        assert os.major(os.fstat(descriptor).st_dev) == LOOP_DEVICES and volume.is_mount()
        station.send_signal(signal.SIGSTOP)
        fcntl.ioctl(descriptor, EXT4_IOC_SHUTDOWN, struct.pack("I", NO_LOG_FLUSH))
        os.close(descriptor)
        station.kill(), station.wait()
        until(lambda: not any(map(is_alive, children)))
        until(lambda: not subprocess.run(["umount", volume]).returncode)
        subprocess.run(self.mount, check=True)
        self.running["station"] = self.starters["station"]()

    def fill_disk(self):
        """Twice, since the station deletes its spare file."""
        self.done["full disks"] += 1
        for _ in range(2):
            with contextlib.suppress(OSError), self.filler.open("ab", buffering=0) as file:
                while file.write(bytes(1 << 20)):
                    pass
            until(lambda: "disk_full" in [a.code for a in self.station.client.status().alarms])
            time.sleep(0.6)

    def go(self):
        options, status = self.options, self.station.client.status
        fills = self.dice.sample(range(1, options.kills - 2, 3), options.full_disks)
        cuts = self.dice.sample(range(options.kills), options.power_cuts)
        for step in range(options.kills):
            if step - 2 in fills:
                self.filler.unlink(missing_ok=True)
            first, end = (each * options.samples // options.kills for each in (step, step + 1))
            self.feed(range(first, end))
            if step in fills:
                self.fill_disk()
            # So that a kill falls while samples are at every stage.
            goal, limit = self.dice.randrange(first - 5, end), time.monotonic() + 6
            while (
                status().last_seq < goal and time.monotonic() < limit and not self.filler.exists()
            ):
                time.sleep(0.005)
            time.sleep(self.dice.random() * 0.3)
            status()
            self.note_usage()
            if self.dice.random() < 0.3:
                self.done["cuts"] += 1
                self.relay.cut()
            if step in cuts:
                self.cut_power()
            self.kill()
            for name, process in self.running.items():
                assert process.poll() is None, f"{name} ended by itself"

    def note_usage(self):
        process = psutil.Process(self.running["station"].pid)
        self.usage.append(
            (process.memory_info().rss >> 20, process.num_fds(), process.num_threads())
        )

    def outcome(self):
        status, left = self.station.client.status, {}

        def is_over():
            left.update(status=status())
            events = list(self.station.client.events(follow=False))
            seen = {each.source.name for each in events}
            return not left["status"].pending and seen >= self.files.keys() and events

        with contextlib.suppress(AssertionError):
            until(is_over, 150)
        time.sleep(1)  # for the exports of triggers that were cut short, and for any doubles
        until(lambda: not status().pending)
        events = self.station.ask("watch", "--no-follow")
        by_file = Counter(each["source"]["sha256"] for each in events if each["type"] == "grade")
        by_sample = Counter(each["acquisition"] for each in events)
        counts = [by_file[sha256] for sha256 in self.files.values()]
        counts += [by_sample[ticket.acquisition] for ticket in self.tickets]
        with contextlib.suppress(AssertionError):
            until(lambda: all(c.read_text().count("\n") >= len(events) for c in self.copies), 60)
        copies = [list(map(json.loads, c.read_text().splitlines())) for c in self.copies]
        fifth = max(1, len(self.usage) // 5)
        early, late = self.usage[fifth : 2 * fifth], self.usage[-fifth:]
        return {
            "samples": len(counts),
            "lost": counts.count(0),
            "doubled": sum(count > 1 for count in [*by_file.values(), *by_sample.values()]),
            "events": len(events),
            "failed": Counter(each["code"] for each in events if each["type"] == "failed"),
            "is_log_whole": [e["seq"] for e in events] == list(range(1, len(events) + 1)),
            "whole_subscribers": sum(copy == events for copy in copies),
            "stored_faults": self.station.ask("verify")[0]["faults"],
            "alarms": sorted({alarm.code for alarm in status().alarms}),
            **dict(sorted(self.done.items())),
            **{
                name: [statistics.median(row[place] for row in part) for part in (early, late)]
                for place, name in enumerate(["memory_mib", "descriptors", "threads"])
            },
        }

    def close(self):
        for process in self.running.values():
            process.terminate()
        for process in self.running.values():
            process.wait()
        if self.options.unshared:
            subprocess.run(["umount", "--lazy", self.filler.parent], check=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    defaults = {"samples": 2000, "kills": 200, "full-disks": 5, "power-cuts": 0, "seed": 1}
    for name, default in defaults.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--spare-station", action="store_true", help="so that a leak would show")
    parser.add_argument("--subscribe", type=Path, nargs=2, help=argparse.SUPPRESS)
    parser.add_argument("--unshared", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.subscribe:
        subscribe(*options.subscribe)
    if (options.full_disks or options.power_cuts) and not options.unshared:
        how = "-m" if options.power_cuts else "-rm"
        os.execvp("unshare", ["unshare", how, sys.executable, *sys.argv, "--unshared"])
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.closing(Run(Path(folder), options)) as run,
    ):
        try:
            run.go()
            print(json.dumps(run.outcome()))
        finally:
            for log in run.station.folder.glob("*.log"):
                lines = [s for s in log.read_text().splitlines() if '"level": "info"' not in s]
                print(*lines[-40:], sep="\n", file=sys.stderr)


if __name__ == "__main__":
    main()
