"""A GRBL 1.1h controller, with the behaviour that drivers often get wrong.

Opening the port restarts it. It acknowledges a move when it is queued, counts CR LF as two lines,
rounds to 32-bit floats and then to whole steps, and cannot tell that its motor has stalled. On a
reset in mid-move it raises an alarm and still acknowledges the dwell.
"""

import re
import struct
import time
from collections import deque
from collections.abc import Callable
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from surfgrade.simulators.controller import Controller
from surfgrade.simulators.motor import Motor

FAULTS = {
    "reset": "the reset button is pressed in mid-move",
    "unseen_power_cut": "as power_cut, but the banner is lost",
    "limit_switch": "a hard limit trips in mid-move",
    "feed_hold": "the hold button is pressed in mid-move",
    "false_idle": "a move starts 0.3 s late, and until then the state is Idle",
}
_STEPS_PER_TURN = 3200
_LONGEST_LINE = 79
_LATE_START_S = 0.3
_RELAY_DUTY = 0.9  # a relay needs a nearly steady signal
_SOFT_RESET = "\x18"
_KNOWN_CODES = {"G": {0, 1, 4, 17, 21, 53, 54, 90, 91, 94}, "M": {3, 5, 8, 9}}
_WORD = re.compile(r"([A-Z])([-+]?(?:\d+\.?\d*|\.\d+))")

# The numbers of GRBL's settings.
_IDLE_DELAY = 1
_STATUS_MASK = 10
_REPORT_INCHES = 13
_MAX_SPINDLE_SPEED = 30
_STEPS_PER_UNIT = 100
_MAX_RATE = 110
_ACCELERATION = 120


class _Relay(NamedTuple):
    on_code: int
    off_code: int


_RELAYS = {"dose": _Relay(8, 9), "clear": _Relay(3, 5)}  # the M codes of flood and spindle


class Status(IntEnum):
    """GRBL's result codes, which it sends as `error:N`."""

    OK = 0
    EXPECTED_LETTER = 1
    BAD_NUMBER = 2
    INVALID_STATEMENT = 3
    HOMING_DISABLED = 5
    NOT_IDLE = 8
    LOCKED = 9
    LINE_TOO_LONG = 11
    UNSUPPORTED = 20
    UNDEFINED_FEED = 22
    VALUE_MISSING = 28
    HOMING_REQUIRED = 46  # only grblHAL
    READ_ONLY_SETTING = 162  # only FluidNC


class GrblSimulator(Controller):
    """A turntable on GRBL's X axis, in degrees. Its start input is the probe pin, P."""

    banner = "Grbl 1.1h ['$' for help]"

    def __init__(
        self,
        link: Path,
        on_output: Callable[[str], None] = lambda name: None,
        restarts_on_open: bool = True,
    ) -> None:
        super().__init__(link, Motor(_STEPS_PER_TURN), FAULTS, on_output)
        self.settings = {
            _IDLE_DELAY: 255.0,
            _STATUS_MASK: 1.0,
            _REPORT_INCHES: 0.0,
            _MAX_SPINDLE_SPEED: 1000.0,
            _STEPS_PER_UNIT: _STEPS_PER_TURN / 360,
            _MAX_RATE: 1e8,
            _ACCELERATION: 1e9,
        }
        self.boot_s = 0.1
        self._restarts_on_open = restarts_on_open
        self._is_locked = False  # by an alarm
        self._is_booting = False
        self._reset_state()

    def power_cycle(self, greets: bool = True) -> None:
        """Restart the controller. Wherever the table stands becomes position zero."""
        with self._lock:
            self.motor.recount(0)
            self._is_locked = False
            self._is_booting = False
            self._reset_state()
            if greets:
                self._send_banner()

    def soft_reset(self, in_mid_move: bool = False) -> None:
        """Do what Ctrl-X or the reset button does. The position is kept."""
        with self._lock:
            if self.is_moving or in_mid_move:
                self._is_locked = True
                self._send("ALARM:3")
            if self._dwell_ends is not None:
                self._send("ok")
            self.motor.halt()
            self._reset_state()
            self._send_banner()

    def _on_port_opened(self) -> None:
        if self._restarts_on_open and not self._is_booting:
            self._is_booting = True
            self._after(self.boot_s, self.power_cycle)

    def _reset_state(self) -> None:
        self._partial_line = ""
        self._lines = deque[str]()
        self._dwell_ends: float | None = None
        self._feed = 0.0
        self._is_relative = False
        self._is_rapid = True
        self._held_target: int | None = None  # of the move that a feed hold has stopped
        self._late_target: int | None = None  # of a move that is queued, but has not started
        self._spindle_speed = 0.0
        self._report_count = 0
        self._needs_reset = False  # after a hard limit, it ignores all else
        self.outputs.clear()

    def _send_banner(self) -> None:
        lines = ["", self.banner]
        if self._is_locked:
            lines.append("[MSG:'$H'|'$X' to unlock]")
        self._send(*lines)

    def _trip_limit(self) -> None:
        self._reset_state()
        self._is_locked = True
        self._needs_reset = True
        self._send("ALARM:1", "[MSG:Reset to continue]")

    def _receive(self, character: str) -> None:
        if self._is_booting or (self._needs_reset and character != _SOFT_RESET):
            return
        if character == "?":
            self._send_status_report()
        elif character == _SOFT_RESET:
            self.soft_reset()
        elif character == "!":
            self._hold()
        elif character == "~":
            self._resume()
        elif character in "\r\n":
            self._lines.append(self._partial_line)
            self._partial_line = ""
            self._run_queued_lines()
        elif character.isascii():
            self._partial_line += character

    def _hold(self) -> None:
        if self._held_target is None:
            is_queued = self._late_target is not None
            self._held_target = self._late_target if is_queued else self.motor.target
            self._late_target = None
            self.motor.halt()

    def _resume(self) -> None:
        target = self._held_target
        if target is not None:
            self._held_target = None
            self._move(target)
            self._run_queued_lines()

    def _run_queued_lines(self) -> None:
        """Lines are run in turn. A dwell, an output or a further move waits for the motor."""
        while self._held_target is None and self._late_target is None:
            if self._dwell_ends is not None:
                left_s = max(self._dwell_ends - time.monotonic(), self.motor.left_s)
                if left_s > 0:
                    self._after(left_s, self._run_queued_lines)
                    return
                self._dwell_ends = None
                self._send("ok")
            if not self._lines:
                return
            if self.is_moving and re.match(r"[^$]*[MX]", self._lines[0].upper()):
                self._after(self.motor.left_s, self._run_queued_lines)
                return
            line = self._lines.popleft()
            line = self._line_as_received(line, is_move=bool(re.search(r" X-?\d[.\d]*$", line)))
            status = self._execute(line.replace(" ", "").upper())
            if self._dwell_ends is None:
                self._acknowledge(status)

    def _acknowledge(self, status: Status) -> None:
        self._send("ok" if status is Status.OK else f"error:{status.value}")

    def _execute(self, line: str) -> Status:
        if len(line) > _LONGEST_LINE:
            return Status.LINE_TOO_LONG
        if line.startswith("$"):
            return self._system_command(line)
        if line and self._is_locked:
            return Status.LOCKED
        words = _WORD.findall(line)
        if "".join(letter + number for letter, number in words) != line:
            return Status.BAD_NUMBER if line[0].isalpha() else Status.EXPECTED_LETTER
        codes = {(letter, float(n)) for letter, n in words if letter in _KNOWN_CODES}
        values = {letter: _float32(float(n)) for letter, n in words if letter not in _KNOWN_CODES}
        has_unknown_code = any(number not in _KNOWN_CODES[letter] for letter, number in codes)
        if has_unknown_code or values.keys() - set("XYZFPS"):
            return Status.UNSUPPORTED
        return self._run_gcode(codes, values)

    def _run_gcode(self, codes: set[tuple[str, float]], values: dict[str, float]) -> Status:
        is_dwell = ("G", 4) in codes
        feed = values.get("F", self._feed)
        is_rapid = ("G", 0) in codes or (self._is_rapid and ("G", 1) not in codes)
        if is_dwell and "P" not in values:
            return Status.VALUE_MISSING
        if ("X" in values or ("G", 1) in codes) and not is_rapid and not feed:
            return Status.UNDEFINED_FEED
        self._feed = feed
        self._is_rapid = is_rapid
        self._is_relative = ("G", 91) in codes or (self._is_relative and ("G", 90) not in codes)
        self._spindle_speed = values.get("S", self._spindle_speed)
        spindle_duty = self._spindle_speed / self.settings[_MAX_SPINDLE_SPEED]
        for name, relay in _RELAYS.items():
            if ("M", relay.on_code) in codes:
                self._switch(name, on=name != "clear" or spindle_duty >= _RELAY_DUTY)
            elif ("M", relay.off_code) in codes:
                self._switch(name, on=False)
        if is_dwell:
            self._start_dwell(values["P"])
        if "X" in values:
            steps = round(_float32(values["X"] * _float32(self.settings[_STEPS_PER_UNIT])))
            origin = self.motor.target if self._is_relative else 0
            if self.faults.strikes("false_idle"):
                self._late_target = origin + steps
                self._after(_LATE_START_S, self._start_late_move)
            else:
                self._move(origin + steps)
        return Status.OK

    def _start_dwell(self, duration_s: float) -> None:
        self._dwell_ends = time.monotonic() + self.motor.left_s + duration_s

    def _start_late_move(self) -> None:
        target = self._late_target
        if target is not None:
            self._late_target = None
            self._move(target)
            self._run_queued_lines()

    def _system_command(self, line: str) -> Status:
        assignment = re.fullmatch(r"\$(\d+)=(\d+\.?\d*)", line)
        if line == "$X":
            messages = ["[MSG:Caution: Unlocked]"] if self._is_locked else []
            self._send(*messages)
            self._is_locked = False
        elif line == "$G":
            self._send_parser_state()
        elif self.is_moving:
            return Status.NOT_IDLE
        elif line == "$I":
            self._send("[VER:1.1h.20190830:]", "[OPT:V,15,128]")
        elif line == "$H":
            return Status.HOMING_DISABLED
        elif line == "$$":
            self._send(*(_setting_line(*setting) for setting in self.settings.items()))
        elif assignment:
            self.settings[int(assignment[1])] = float(assignment[2])
        else:
            return Status.INVALID_STATEMENT
        return Status.OK

    def _move(self, target: int) -> None:
        def hold() -> None:
            self._held_target = target

        steps_per_deg = self.settings[_STEPS_PER_UNIT]
        max_rate = self.settings[_MAX_RATE]
        rate_deg_min = max_rate if self._is_rapid else min(self._feed, max_rate)
        self._start_move(
            target,
            speed=rate_deg_min / 60 * steps_per_deg,
            acceleration=self.settings[_ACCELERATION] * steps_per_deg,
            own_faults={
                "reset": lambda: self.soft_reset(in_mid_move=True),
                "unseen_power_cut": lambda: self.power_cycle(greets=False),
                "limit_switch": self._trip_limit,
                "feed_hold": hold,
            },
        )

    def _send_parser_state(self) -> None:
        motion = "G0" if self._is_rapid else "G1"
        distance = "G91" if self._is_relative else "G90"
        relays = f"M{self._relay_code('clear')} M{self._relay_code('dose')}"
        self._send(f"[GC:{motion} G54 G17 G21 {distance} G94 {relays} T0 F{self._feed:.0f} S0]")

    def _relay_code(self, name: str) -> int:
        relay = _RELAYS[name]
        return relay.on_code if name in self.outputs else relay.off_code

    def _state(self) -> str:
        if self._is_locked:
            return "Alarm"
        if self.is_moving:
            return "Run"
        return "Idle" if self._held_target is None else "Hold:0"

    def _send_status_report(self) -> None:
        state = self._state()  # before the position, so that Idle never has an unfinished one
        kind = "MPos" if int(self.settings[_STATUS_MASK]) & 1 else "WPos"
        position_deg = _float32(self.motor.count / _float32(self.settings[_STEPS_PER_UNIT]))
        fields = [state, f"{kind}:{position_deg:.3f},0.000,0.000", "FS:0,0"]
        if self._read_input():
            fields.append("Pn:P")
        if self._report_count % 10 == 0:
            fields.append("WCO:0.000,0.000,0.000")
        self._report_count += 1
        self._send(f"<{'|'.join(fields)}>")


def _setting_line(number: int, value: float) -> str:
    decimals = 3 if number >= _STEPS_PER_UNIT else 0
    return f"${number}={value:.{decimals}f}"


def _float32(number: float) -> float:
    return float(struct.unpack("f", struct.pack("f", number))[0])
