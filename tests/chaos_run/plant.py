"""A station that takes keys, with a second worker and three subscribers behind a relay."""

import os
import subprocess
import sys
import time
from pathlib import Path

from chaos_run import samples
from chaos_run.network import Relay
from surfgrade import StationError

HERE = Path(__file__).parent
EXPORT = ["sh", "-c", 'cp "rack/$SURFGRADE_SAMPLE_ID" "$SURFGRADE_EXPORT.dat"']
TRIGGERED_SHARE = 0.1


class Plant:
    """Starts the processes, and feeds the samples."""

    def __init__(self, folder, volume, model, keep_s):
        self.volume = volume
        self.data = volume.path / "data"
        self.station = samples.new_station(
            folder / "station",
            model,
            data=str(self.data),
            network={"listen": "127.0.0.1"},
            storage={"reserve_gb": 0.03, "keep_days": keep_s / 86400},
            coating={"command": EXPORT},
        )
        self.model = self.station.folder / "models" / "coating.json"
        self.relay = Relay(self.station.port)
        self.copies = [folder / f"subscriber-{number}" for number in range(3)]
        self.files = set()  # the checksums of the samples that were not triggered
        self.tickets = {}  # by checksum
        self.fed_at = {}  # by checksum
        self.refused_triggers = 0
        self.running = {}
        self._folder = folder
        self._rack = self.station.folder / "rack"
        self._rack.mkdir()
        self.set_clock(0)
        own_clock = [sys.executable, "-P", HERE / "stepped_clock.py", folder / "clock"]
        work = self._issue_key("work")
        watch = self._issue_key("watch")
        scratch = {**os.environ, "TMPDIR": str(folder)}  # which a killed worker leaves behind
        self._starters = {
            "station": lambda: self.station.spawn("run", program=own_clock),
            "worker": lambda: self.station.spawn("worker", "--config", work, env=scratch),
        }
        for copy in self.copies:
            words = [sys.executable, "-P", HERE / "subscriber.py", watch, copy]
            self._starters[copy.name] = lambda words=words: subprocess.Popen(words)
        for name in self._starters:
            self.start(name)

    def start(self, name):
        self.running[name] = self._starters[name]()
        self.station.process = self.running["station"]

    def status(self):
        return self.station.client.status()

    def own_workers(self):
        return self.station.children("daemon.jobs.worker")

    def set_clock(self, offset_s):
        """Only the station's process sees this."""
        (self._folder / "next clock").write_text(str(offset_s))
        (self._folder / "next clock").rename(self._folder / "clock")

    def feed(self, numbers, dice):
        for number in numbers:
            sha256 = samples.sha256_of(number)
            self.fed_at[sha256] = time.monotonic()
            if dice.random() < TRIGGERED_SHARE and (ticket := self._trigger(number)):
                self.tickets[sha256] = ticket
            else:
                samples.drop(number, self.station.inbox)
                self.files.add(sha256)

    def close(self):
        for process in self.running.values():
            process.terminate()
        for process in self.running.values():
            process.wait()

    def _trigger(self, number):
        (self._rack / str(number)).write_bytes(samples.content_of(number))
        try:
            return self.station.client.trigger("coating", str(number))
        except StationError:  # the disk is full, or the database is locked
            self.refused_triggers += 1
            return None

    def _issue_key(self, role):
        path = self.station.folder / f"{role}.toml"
        self.station.ask("keys issue", role, "--role", role, "--out", path)
        direct = f"port = {self.station.port}"
        path.write_text(path.read_text().replace(direct, f"port = {self.relay.port}"))
        return path
