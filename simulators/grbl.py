"""A GRBL 1.1h controller on a pseudo-terminal, with the habits that trip up drivers.

Opening the port restarts it. It acknowledges a move when it is queued, counts CR LF as two lines,
rounds to whole steps, and on a reset in mid-move raises an alarm and still acknowledges the wait.
"""

import os
import re
import select
import threading
import time
import tty
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Self

_BOOT_S = 0.1
_KNOWN = {"G": {0, 1, 4, 17, 21, 53, 54, 90, 91, 94}, "M": {3, 5, 8, 9}}


class GrblSimulator:
    def __init__(
        self,
        link: Path,
        on_output: Callable[[str], None] = lambda name: None,
        restarts_on_open: bool = True,
    ) -> None:
        """`link` becomes a symlink to the port. `on_output` hears `flood` and `spindle` go on."""
        self.settings = {1: 255.0, 10: 1.0, 100: 3200 / 360, 110: 36_000.0, 120: 20_000.0}
        self.outputs: set[str] = set()
        self.received: list[str] = []  # the last thousand lines
        self._link, self._on_output, self._restarts = link, on_output, restarts_on_open
        self._master, port = os.openpty()
        tty.setraw(port)
        if link.is_symlink() and link.readlink().parent == Path(os.ttyname(port)).parent:
            link.unlink()  # left by a simulator that was killed
        link.symlink_to(os.ttyname(port))
        os.close(port)
        self._lock, self._closing = threading.RLock(), threading.Event()
        self._zero_deg = self._from_deg = self._to_deg = self._started = self._arrival = 0.0
        self._locked = False
        self._clear()
        self._thread = threading.Thread(target=self._run, name="grbl simulator")
        self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.unplug()

    @property
    def true_angle_deg(self) -> float:
        with self._lock:
            return self._zero_deg + self._position_deg()

    @property
    def is_moving(self) -> bool:
        return time.monotonic() < self._arrival

    def unplug(self) -> None:
        if not self._closing.is_set():
            self._closing.set()
            self._thread.join()
            os.close(self._master)
            self._link.unlink(missing_ok=True)

    def power_cycle(self) -> None:
        """Wherever the table stands becomes position zero."""
        with self._lock:
            self._zero_deg = self.true_angle_deg
            self._to_deg, self._arrival, self._locked = 0.0, 0.0, False
            self._clear()
            self._greet()

    def soft_reset(self) -> None:
        with self._lock:
            if self.is_moving:
                self._locked = True
                self._send("ALARM:3")
            if self._waiting:
                self._send("ok")
            self._stop()
            self._clear()
            self._greet()

    def _clear(self) -> None:
        self._line, self._lines = "", deque[str]()
        self._waiting: Callable[[], bool] | None = None
        self._feed, self._relative, self._rapid = 0.0, False, True
        self._held_target: float | None = None
        self._reports = 0
        self.outputs.clear()

    def _greet(self) -> None:
        self._send("", "Grbl 1.1h ['$' for help]", *["[MSG:'$H'|'$X' to unlock]"] * self._locked)

    def _run(self) -> None:
        poller, is_open = select.poll(), False
        poller.register(self._master, select.POLLIN)
        while not self._closing.is_set():
            flags = dict(poller.poll(2 if self._waiting else 50)).get(self._master, 0)
            if flags & select.POLLHUP and not flags & select.POLLIN:
                is_open = False
                time.sleep(0.02)
            elif not is_open and not flags & select.POLLHUP:
                is_open = True
                if self._restarts:
                    time.sleep(_BOOT_S)
                    self.power_cycle()
            with self._lock:
                try:
                    for byte in os.read(self._master, 128) if flags & select.POLLIN else b"":
                        self._take(chr(byte))
                except OSError:
                    continue  # the host let go of the port
                self._work()

    def _take(self, character: str) -> None:
        if character == "?":
            self._report()
        elif character == "\x18":
            self.soft_reset()
        elif character == "!" and self._held_target is None:
            self._held_target = self._to_deg
            self._stop()
        elif character == "~" and self._held_target is not None:
            target, self._held_target = self._held_target, None
            self._move(target)
        elif character in "\r\n":
            self._lines.append(self._line)
            self.received[:] = [*self.received[-999:], self._line]
            self._line = ""
        elif character.isascii() and character not in "!~":
            self._line += character

    def _work(self) -> None:
        while self._held_target is None:
            if self._waiting:
                if not self._waiting():
                    return
                self._waiting = None
                self._send("ok")
            if not self._lines or (self.is_moving and "M" in self._lines[0].upper()):
                return
            error = self._execute(self._lines.popleft().replace(" ", "").upper())
            if not self._waiting:
                self._send(f"error:{error}" if error else "ok")

    def _execute(self, line: str) -> int:
        if len(line) > 79:
            return 11
        if line.startswith("$"):
            return self._system_command(line)
        if line and self._locked:
            return 9
        words = re.findall(r"([A-Z])([-+]?(?:\d+\.?\d*|\.\d+))", line)
        if "".join(letter + number for letter, number in words) != line:
            return 2 if line[0].isalpha() else 1
        codes = {(letter, float(number)) for letter, number in words if letter in _KNOWN}
        values = {letter: float(number) for letter, number in words if letter not in _KNOWN}
        if values.keys() - set("XYZFPS") or any(n not in _KNOWN[letter] for letter, n in codes):
            return 20
        self._feed = values.get("F", self._feed)
        self._relative = ("G", 91) in codes or (self._relative and ("G", 90) not in codes)
        self._rapid = ("G", 0) in codes or (self._rapid and ("G", 1) not in codes)
        for on, off, name in ((8, 9, "flood"), (3, 5, "spindle")):
            if ("M", off) in codes:
                self.outputs.discard(name)
            elif ("M", on) in codes:
                self.outputs.add(name)
                self._on_output(name)
        if ("G", 4) in codes:
            if "P" not in values:
                return 28
            until = max(time.monotonic(), self._arrival) + values["P"]
            self._waiting = lambda: time.monotonic() >= until and not self.is_moving
        if "X" in values:
            if not self._rapid and not self._feed:
                return 22
            self._move(values["X"] + self._to_deg * self._relative)
        return 0

    def _system_command(self, line: str) -> int:
        if line == "$X":
            self._send(*["[MSG:Caution: Unlocked]"] * self._locked)
            self._locked = False
        elif line == "$I":
            self._send("[VER:1.1h.20190830:]", "[OPT:V,15,128]")
        elif line == "$H":
            return 5
        elif self.is_moving:
            return 8
        elif line == "$$":
            self._send(*(f"${n}={v:.{3 if n >= 100 else 0}f}" for n, v in self.settings.items()))
        elif setting := re.fullmatch(r"\$(\d+)=(\d+\.?\d*)", line):
            self.settings[int(setting[1])] = float(setting[2])
        else:
            return 3
        return 0

    def _move(self, target_deg: float) -> None:
        self._from_deg, self._started = self._position_deg(), time.monotonic()
        self._to_deg = round(target_deg * self.settings[100]) / self.settings[100]
        distance, acceleration = abs(self._to_deg - self._from_deg), self.settings[120]
        speed = (self.settings[110] if self._rapid else min(self._feed, self.settings[110])) / 60
        speed = min(speed, (distance * acceleration) ** 0.5)
        self._arrival = self._started + (distance / speed + speed / acceleration if speed else 0)

    def _stop(self) -> None:
        self._to_deg, self._arrival = self._position_deg(), 0.0

    def _position_deg(self) -> float:
        if (now := time.monotonic()) >= self._arrival:
            return self._to_deg
        done = (now - self._started) / (self._arrival - self._started)
        steps = round(
            (self._from_deg + done * (self._to_deg - self._from_deg)) * self.settings[100]
        )
        return steps / self.settings[100]

    def _report(self) -> None:
        state = "Run" if self.is_moving else "Idle" if self._held_target is None else "Hold:0"
        kind = "MPos" if int(self.settings[10]) & 1 else "WPos"
        fields = [
            "Alarm" if self._locked else state,
            f"{kind}:{self._position_deg():.3f},0.000,0.000",
        ]
        fields += ["FS:0,0", *["WCO:0.000,0.000,0.000"] * (self._reports % 10 == 0)]
        self._reports += 1
        self._send(f"<{'|'.join(fields)}>")

    def _send(self, *lines: str) -> None:
        os.write(self._master, "".join(f"{line}\r\n" for line in lines).encode())
