"""A Zaber rotary stage with an encoder, two outputs and an input, speaking Zaber's ASCII.

It moves only once homed, ignores a command whose checksum is wrong, answers a move before it has
ended, and keeps a fault's flag until that is cleared.
"""

import re
from collections.abc import Callable
from pathlib import Path

from surfgrade.simulators.controller import Controller
from surfgrade.simulators.motor import Motor

FAULTS = {
    "knob": "someone turns the knob in mid-move, which ends the move",
    "overheating": "the motor driver shuts down in mid-move",
}
_STEPS_PER_TURN = 1_536_000
_PACKET_SIZE = 80
_SPEED_UNIT = 1.6384  # maxspeed is this many times the steps per second
_OUTPUTS = {"1": "dose", "2": "clear"}
_COMMAND = re.compile(r"(?:(?P<device>\d+)(?: (?P<axis>\d+)(?: (?P<id>\d+))?)?)? ?(?P<words>.*)")

# The warning flags.
_DRIVER_DISABLED = "FD"
_DRIVER_OFF = "FO"  # at start-up or by a command, with no fault
_EMERGENCY_STOP = "FH"
_STALLED = "FS"
_NOT_HOMED = "WR"
_MANUAL_CONTROL = "NC"
_INTERRUPTED = "NI"
_FLAGS_BY_PRIORITY = (
    _EMERGENCY_STOP,
    _DRIVER_OFF,
    _DRIVER_DISABLED,
    _STALLED,
    _NOT_HOMED,
    _MANUAL_CONTROL,
    _INTERRUPTED,
)


class _Rejection(Exception):
    """The command is answered with RJ, and this reason."""


class ZaberSimulator(Controller):
    """A turntable that is device 1, with one axis."""

    def __init__(
        self,
        link: Path,
        on_output: Callable[[str], None] = lambda name: None,
        firmware: float = 7.38,
        wraps: bool = False,
    ) -> None:
        """Before firmware 7, replies have no checksum; before 7.37, outputs have no timer.

        `wraps` makes `pos` start again at 0 after a full turn, as it does on some models.
        """
        super().__init__(link, Motor(_STEPS_PER_TURN), FAULTS, on_output)
        self.settings = {"maxspeed": 1_048_576, "accel": 205}
        self._read_only = {
            "limit.cycle.dist": _STEPS_PER_TURN,
            "limit.min": 0 if wraps else -1_000_000_000,
            "limit.max": _STEPS_PER_TURN - 1 if wraps else 1_000_000_000,
            "comm.packet.size.max": _PACKET_SIZE,
            "system.axiscount": 1,
        }
        self._firmware = firmware
        self._wraps = wraps
        self._partial_line = ""
        self._flags = {_NOT_HOMED}
        self._is_homing = False

    def power_cycle(self) -> None:
        """Restart the stage. It sends no message, and only its flag WR shows the restart."""
        with self._lock:
            self.motor.recount(0)
            self._flags = {_NOT_HOMED}
            self._is_homing = False
            self.outputs.clear()

    def disable_driver(self) -> None:
        """Switch the motor's driver off, until the command `driver enable`."""
        with self._lock:
            self.motor.halt()
            self._flags.add(_DRIVER_OFF)

    def set_emergency_stop(self, pressed: bool) -> None:
        """Press or release the emergency stop. The driver stays off after its release."""
        with self._lock:
            if pressed:
                self.disable_driver()
                self._flags.add(_EMERGENCY_STOP)
            else:
                self._flags.discard(_EMERGENCY_STOP)

    def _on_port_opened(self) -> None:
        self._partial_line = ""

    def _receive(self, character: str) -> None:
        if character == "/":
            self._partial_line = "/"
        elif character in "\r\n":
            line = self._partial_line
            self._partial_line = ""
            self._answer(self._line_as_received(line, is_move=" move " in line))
        else:
            self._partial_line += character

    def _answer(self, line: str) -> None:
        """A line that is damaged, too long or meant for another device gets no answer."""
        if not line.startswith("/") or len(line) >= _PACKET_SIZE:
            return
        body, has_checksum, checksum = line[1:].partition(":")
        if has_checksum and checksum.upper() != _checksum(body):
            return
        command = _COMMAND.fullmatch(" ".join(body.split()))
        if not command or int(command["device"] or 0) > 1:
            return
        self._finish_homing()
        axis = int(command["axis"] or 0)
        try:
            data = self._execute(axis, command["words"].split())
            verdict = "OK"
        except _Rejection as rejection:
            data = str(rejection)
            verdict = "RJ"
        address = f"01 {axis}"
        if command["id"]:
            address += f" {int(command['id']):02d}"
        state = "BUSY" if self.is_moving else "IDLE"
        flag = next(iter(self._active_flags()), "--")
        reply = f"{address} {verdict} {state} {flag} {data}"
        if has_checksum and self._firmware >= 7:
            reply += f":{_checksum(reply)}"
        self._send(f"@{reply}")

    def _finish_homing(self) -> None:
        if self._is_homing and not self.is_moving:
            self._is_homing = False
            self.motor.recount(0)
            self._flags.discard(_NOT_HOMED)

    def _active_flags(self) -> list[str]:
        return [flag for flag in _FLAGS_BY_PRIORITY if flag in self._flags]

    def _execute(self, axis: int, words: list[str]) -> object:
        """Run a command, and return the data of its reply."""
        if axis > 1:
            raise _Rejection("BADAXIS")
        match words:
            case []:
                pass
            case ["get", name]:
                return self._setting(name)
            case ["set", name, text] if name in self.settings:
                least = 1 if name == "maxspeed" else 0
                self.settings[name] = _integer_within(text, least, 2**31 - 1)
            case ["warnings"]:
                return self._warnings()
            case ["warnings", "clear"]:
                before = self._warnings()
                self._flags -= {_DRIVER_DISABLED, _STALLED}
                return before
            case ["driver", "disable"] if self._firmware >= 7:
                self.disable_driver()
            case ["driver", "enable"] if self._firmware >= 7:
                if _EMERGENCY_STOP in self._flags:
                    raise _Rejection("DRIVERDISABLED")
                self._flags -= {_DRIVER_OFF, _DRIVER_DISABLED}
            case ["home"]:
                self._home()
            case ["move", "abs" | "rel" as kind, text]:
                origin = self.motor.count if kind == "rel" else 0
                self._move(origin + _integer_within(text, -(2**31), 2**31))
            case ["stop"]:
                self._is_homing = False
                self.motor.halt()
            case ["io", *rest]:
                if axis:
                    raise _Rejection("DEVICEONLY")
                return self._io(rest)
            case _:
                raise _Rejection("BADCOMMAND")
        return 0

    def _setting(self, name: str) -> float:
        position = self.motor.count
        if self._wraps:
            position %= _STEPS_PER_TURN
        values = {"pos": position, "version": self._firmware, **self._read_only, **self.settings}
        if name not in values:
            raise _Rejection("BADCOMMAND")
        return values[name]

    def _warnings(self) -> str:
        flags = self._active_flags()
        return " ".join([f"{len(flags):02d}", *flags])

    def _io(self, words: list[str]) -> int:
        match words:
            case ["get", "di", "1"]:
                return int(self._read_input())
            case ["get", "do", channel] if channel in _OUTPUTS:
                return int(_OUTPUTS[channel] in self.outputs)
            case ["set", "do", channel, "0" | "1" as level, *timer] if channel in _OUTPUTS:
                name = _OUTPUTS[channel]
                if timer:
                    self._schedule_output(name, timer)
                self._switch(name, on=level == "1")
                return 0
        raise _Rejection("BADDATA")

    def _schedule_output(self, name: str, words: list[str]) -> None:
        match words:
            case ["schedule", delay_ms, "0" | "1" as level] if self._firmware >= 7.37:
                delay_s = _integer_within(delay_ms, 0, 2**31) / 1e3
                self._after(delay_s, lambda: self._switch(name, on=level == "1"))
            case _:
                raise _Rejection("BADCOMMAND")

    @property
    def _speed(self) -> float:
        return self.settings["maxspeed"] / _SPEED_UNIT

    @property
    def _acceleration(self) -> float:
        setting = self.settings["accel"] or 2**40  # 0 means without a limit
        return setting * 1e4 / _SPEED_UNIT

    def _reject_if_disabled(self) -> None:
        if self._flags & {_DRIVER_OFF, _DRIVER_DISABLED}:
            raise _Rejection("DRIVERDISABLED")

    def _home(self) -> None:
        self._reject_if_disabled()
        steps_from_sensor = round(self.motor.true_angle_deg % 360 / 360 * _STEPS_PER_TURN)
        self._is_homing = True
        self.motor.move(self.motor.count - steps_from_sensor, self._speed, self._acceleration)

    def _move(self, target: int) -> None:
        self._reject_if_disabled()
        is_in_range = self._read_only["limit.min"] <= target <= self._read_only["limit.max"]
        if _NOT_HOMED in self._flags or not is_in_range:
            raise _Rejection("BADDATA")
        self._flags -= {_MANUAL_CONTROL, _INTERRUPTED}
        if self.is_moving:
            self._flags.add(_INTERRUPTED)
        own_faults = {
            "stall": lambda: self._flags.add(_STALLED),
            "knob": lambda: self._flags.add(_MANUAL_CONTROL),
            "overheating": lambda: self._flags.add(_DRIVER_DISABLED),
        }
        self._start_move(target, self._speed, self._acceleration, own_faults)


def _checksum(text: str) -> str:
    """The two hexadecimal digits that make the sum of all bytes a multiple of 256."""
    return f"{-sum(map(ord, text)) % 256:02X}"


def _integer_within(text: str, least: int, most: int) -> int:
    if not re.fullmatch(r"-?[0-9]+", text) or not least <= int(text) <= most:
        raise _Rejection("BADDATA")
    return int(text)
