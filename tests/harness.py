"""The installed command, run as a user runs it."""

import atexit
import json
import os
import signal
import socket
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import msgspec
import psutil
import pytest

import inline
from surfgrade import Client, demo

ROOT = Path(__file__).parent.parent
COMMAND = str(Path(sys.executable).with_name("surfgrade"))
PUBLIC = Path(os.environ.get("SURFGRADE_TEST_DATA", ROOT.parent / "shared"))
needs_public_data = pytest.mark.skipif(
    not (PUBLIC / "surfaces").is_dir(),
    reason="no public data: see docs/explanation/architecture.md",
)


def free_ports():
    """The first of ten free ports, which no other test gets while this process lives.

    Ports also look free while their station starts or restarts. So the claim is a UDP socket on
    the first of them, which leaves the TCP port to the station.
    """
    claim = socket.socket(type=socket.SOCK_DGRAM)
    atexit.register(claim.close)
    while True:
        first = demo.free_ports()
        try:
            claim.bind(("127.0.0.1", first))
        except OSError:
            continue
        return first


def public_json(name):
    return json.loads((PUBLIC / name).read_text()) if (PUBLIC / name).exists() else {}


def surfgrade(*arguments, status=0, **options):
    done = subprocess.run(
        [COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=170, **options
    )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def json_lines(*arguments, status=0):
    return [
        json.loads(s) for s in surfgrade(*arguments, "--json", status=status).stdout.splitlines()
    ]


def until(condition, timeout_s=90, longest_pause_s=0.1):
    """Asks less often as the wait gets longer, since asking a station takes from its time."""
    started = time.monotonic()
    while not (result := condition()):
        waited_s = time.monotonic() - started
        assert waited_s < timeout_s, "the condition never held"
        time.sleep(min(max(0.02, waited_s / 20), longest_pause_s))
    return result


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f'"{key}" = {_toml(item)}' for key, item in value.items()) + "}"
    return json.dumps(value)


_SHORT_NAMES = {
    "coating": ("lines", "coating"),
    "inbox": ("lines", "coating", "inbox"),
    "powder": ("lines", "powder"),
    **{name: ("lines", "powder", name) for name in ("turntable", "camera", "simulators")},
}


def configure(path, **changes):
    """Change a config file. A table is merged with the one that is there, and None removes a key.

    `coating`, `powder`, `inbox`, `turntable`, `camera` and `simulators` are short for those tables
    of the two lines that `surfgrade init` writes.
    """
    config = tomllib.loads(path.read_text())
    short_names = _SHORT_NAMES if "lines" in config else {}  # format 1 has those very tables
    for name, value in changes.items():
        *parents, key = short_names.get(name, (name,))
        table = config
        for parent in parents:
            table = table.setdefault(parent, {})
        if isinstance(value, dict):
            value = {k: v for k, v in (table.get(key, {}) | value).items() if v is not None}
        table[key] = value
        if value is None:
            del table[key]
    path.write_text("".join(f"{key} = {_toml(value)}\n" for key, value in config.items()))


class RunningStation:
    def __init__(self, folder, simulated, tables):
        self.folder, self.port = folder, free_ports()
        self.config, self.inbox = folder / "station.toml", folder / "inbox"
        inline.surfgrade("init", folder, "--port", self.port, *["--simulated"] * simulated)
        self.configure(workers=1, inbox={"settle_s": 0.2, "patience_s": 1, "text_patience_s": 1})
        self.configure(web={"enabled": False})
        self.configure(**tables)
        self.client, self._processes = Client(self.config, timeout_s=60), []

    def configure(self, **changes):
        configure(self.config, **changes)

    def spawn(self, command, *arguments, output=None, program=(COMMAND,), **options):
        with (
            (self.folder / f"{command}.log").open("ab") as log,
            (output or Path(os.devnull)).open("ab") as stdout,
        ):
            words = [*program, command, "--config", self.config, *map(str, arguments)]
            self._processes.append(subprocess.Popen(words, stdout=stdout, stderr=log, **options))
        return self._processes[-1]

    def start(self, **options):
        self.process = self.spawn("run", **options)
        self.client.status()
        return self

    def stop(self, how=signal.SIGTERM):
        children = self.children()
        self.process.send_signal(how)
        code = self.process.wait(30)
        until(lambda: not any(map(is_alive, children)))
        return code

    def children(self, module=""):
        found = []
        for child in psutil.Process(self.process.pid).children(recursive=True):
            try:
                found += [child] * (module in " ".join(child.cmdline()))
            except psutil.NoSuchProcess:
                continue
        return found

    def ask(self, command, *arguments, status=0):
        return json_lines(*command.split(), "--config", self.config, *arguments, status=status)

    def events(self, count, timeout_s=150):
        """The whole log, once it has that many events and nothing is pending."""
        status = self.client.status
        until(lambda: (now := status()).last_seq >= count and not now.pending, timeout_s)
        events = json.loads(msgspec.json.encode(list(self.client.events(follow=False))))
        assert [event["seq"] for event in events] == list(range(1, count + 1))
        return events

    def faults(self, line=None):
        """The active alarms, apart from those that only say that there is no model yet."""
        return [
            alarm
            for alarm in self.client.status().alarms
            if line in (None, alarm.line) and alarm.code not in ("no_model", "no_verdicts")
        ]

    def archived(self, event):
        return self.folder / "data" / "archive" / event["archive"]

    def close(self):
        self.client.close()
        for process in reversed(self._processes):
            process.send_signal(signal.SIGCONT)
            process.terminate()
            process.wait(30)
        for log in self.folder.glob("*.log"):
            print(log.name, log.read_text()[-6000:])  # shown when a test fails


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
