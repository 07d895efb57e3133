"""A GRBL 1.1h controller, with the habits that trip up drivers.

Opening the port restarts it. It acknowledges a move when it is queued, counts CR LF as two lines,
rounds to 32-bit floats and then to whole steps, and cannot tell that its motor has stalled. On a
reset in mid-move it raises an alarm and still acknowledges the wait.
"""

import re
import struct
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path

from surfgrade.simulators.controller import Controller
from surfgrade.simulators.motor import Motor

FAULTS = {
    "reset": "the reset button is pressed in mid-move",
    "unseen_power_cut": "as power_cut, but the banner is lost",
    "limit_switch": "a hard limit trips in mid-move",
    "feed_hold": "the hold button is pressed in mid-move",
}
_KNOWN = {"G": {0, 1, 4, 17, 21, 53, 54, 90, 91, 94}, "M": {3, 5, 8, 9}}
_RELAYS = {"dose": (8, 9), "clear": (3, 5)}  # flood and spindle


class GrblSimulator(Controller):
    def __init__(
        self,
        link: Path,
        on_output: Callable[[str], None] = lambda name: None,
        restarts_on_open: bool = True,
    ) -> None:
        """Its start input is the probe pin, P."""
        super().__init__(link, Motor(3200), FAULTS, on_output)
        self.settings = {1: 255.0, 10: 1.0, 13: 0.0, 100: 3200 / 360, 110: 1e8, 120: 1e9}
        self.boot_s = 0.1
        self._restarts = restarts_on_open
        self._locked = self._booting = False
        self._clear()

    def power_cycle(self, greets: bool = True) -> None:
        """Wherever the table stands becomes position zero."""
        with self._lock:
            self.motor.recount(0)
            self._locked = self._booting = False
            self._clear()
            if greets:
                self._greet()

    def soft_reset(self, in_mid_move: bool = False) -> None:
        with self._lock:
            if self.is_moving or in_mid_move:
                self._locked = True
                self._send("ALARM:3")
            if self._wait_ends is not None:
                self._send("ok")
            self.motor.halt()
            self._clear()
            self._greet()

    def _opened(self) -> None:
        if self._restarts and not self._booting:
            self._booting = True
            self._after(self.boot_s, self.power_cycle)

    def _clear(self) -> None:
        self._line, self._lines = "", deque[str]()
        self._wait_ends: float | None = None
        self._feed, self._relative, self._rapid = 0.0, False, True
        self._held_target: int | None = None
        self._reports, self._is_deaf = 0, False
        self.outputs.clear()

    def _greet(self) -> None:
        self._send("", "Grbl 1.1h ['$' for help]", *["[MSG:'$H'|'$X' to unlock]"] * self._locked)

    def _hold(self) -> None:
        self._held_target = self.motor.target
        self.motor.halt()

    def _trip_limit(self) -> None:
        self._clear()
        self._locked = self._is_deaf = True
        self._send("ALARM:1", "[MSG:Reset to continue]")

    def _take(self, character: str) -> None:
        if self._booting or (self._is_deaf and character != "\x18"):
            return
        if character == "?":
            self._report()
        elif character == "\x18":
            self.soft_reset()
        elif character == "!" and self._held_target is None:
            self._hold()
        elif character == "~" and self._held_target is not None:
            target, self._held_target = self._held_target, None
            self._move(target)
            self._work()
        elif character in "\r\n":
            self._lines.append(self._line)
            self._line = ""
            self._work()
        elif character.isascii() and character not in "!~":
            self._line += character

    def _work(self) -> None:
        """Lines are taken in turn. A dwell, an output or a further move waits for the motor."""
        while self._held_target is None:
            if self._wait_ends is not None:
                if (left_s := max(self._wait_ends - time.monotonic(), self.motor.left_s)) > 0:
                    return self._after(left_s, self._work)
                self._wait_ends = None
                self._send("ok")
            if not self._lines:
                break
            if self.is_moving and re.match(r"[^$]*[MX]", self._lines[0].upper()):
                return self._after(self.motor.left_s, self._work)
            line = self._lines.popleft()
            line = self._heard(line, is_move=bool(re.search(r" X-?\d[.\d]*$", line)))
            error = self._execute(line.replace(" ", "").upper())
            if self._wait_ends is None:
                self._send(f"error:{error}" if error else "ok")
        return None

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
        values = {letter: _single(float(n)) for letter, n in words if letter not in _KNOWN}
        if values.keys() - set("XYZFPS") or any(n not in _KNOWN[letter] for letter, n in codes):
            return 20
        feed = values.get("F", self._feed)
        rapid = ("G", 0) in codes or (self._rapid and ("G", 1) not in codes)
        if ("G", 4) in codes and "P" not in values:
            return 28
        if ("X" in values or ("G", 1) in codes) and not rapid and not feed:
            return 22
        self._feed, self._rapid = feed, rapid
        self._relative = ("G", 91) in codes or (self._relative and ("G", 90) not in codes)
        for name, (on, off) in _RELAYS.items():
            if codes & {("M", on), ("M", off)}:
                self._switch(name, ("M", on) in codes)
        if ("G", 4) in codes:
            self._wait_ends = time.monotonic() + self.motor.left_s + values["P"]
        if "X" in values:
            steps = round(_single(values["X"] * _single(self.settings[100])))
            self._move(steps + self.motor.target * self._relative)
        return 0

    def _system_command(self, line: str) -> int:
        if line == "$X":
            self._send(*["[MSG:Caution: Unlocked]"] * self._locked)
            self._locked = False
        elif line == "$G":
            flood, spindle = (pair[name not in self.outputs] for name, pair in _RELAYS.items())
            motion = f"G{int(not self._rapid)} G54 G17 G21 G{90 + self._relative} G94"
            self._send(f"[GC:{motion} M{spindle} M{flood} T0 F{self._feed:.0f} S0]")
        elif self.is_moving:
            return 8
        elif line == "$I":
            self._send("[VER:1.1h.20190830:]", "[OPT:V,15,128]")
        elif line == "$H":
            return 5
        elif line == "$$":
            self._send(*(f"${n}={v:.{3 if n >= 100 else 0}f}" for n, v in self.settings.items()))
        elif setting := re.fullmatch(r"\$(\d+)=(\d+\.?\d*)", line):
            self.settings[int(setting[1])] = float(setting[2])
        else:
            return 3
        return 0

    def _move(self, target: int) -> None:
        per_deg, top = self.settings[100], self.settings[110]
        speed_deg_s = (top if self._rapid else min(self._feed, top)) / 60
        mishaps = {
            "reset": lambda: self.soft_reset(in_mid_move=True),
            "unseen_power_cut": lambda: self.power_cycle(greets=False),
            "limit_switch": self._trip_limit,
            "feed_hold": lambda: setattr(self, "_held_target", target),
        }
        self._start_move(target, speed_deg_s * per_deg, self.settings[120] * per_deg, mishaps)

    def _report(self) -> None:
        state = "Run" if self.is_moving else "Idle" if self._held_target is None else "Hold:0"
        kind = "MPos" if int(self.settings[10]) & 1 else "WPos"
        position_deg = _single(self.motor.count / _single(self.settings[100]))
        fields = ["Alarm" if self._locked else state, f"{kind}:{position_deg:.3f},0.000,0.000"]
        fields += ["FS:0,0", *["Pn:P"] * self._read_input()]
        fields += ["WCO:0.000,0.000,0.000"] * (self._reports % 10 == 0)
        self._reports += 1
        self._send(f"<{'|'.join(fields)}>")


def _single(number: float) -> float:
    return float(struct.unpack("f", struct.pack("f", number))[0])
