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
_PER_TURN = 1_536_000
_BY_GRAVITY = ("FD", "FS", "WR", "NC", "NI")
_OUTPUTS = {"1": "dose", "2": "clear"}
_COMMAND = re.compile(r"(?:(\d+)(?: (\d+)(?: (\d+))?)?)? ?(.*)")


class _Rejection(Exception):
    pass


class ZaberSimulator(Controller):
    def __init__(
        self,
        link: Path,
        on_output: Callable[[str], None] = lambda name: None,
        firmware: float = 7.38,
        wraps: bool = False,
    ) -> None:
        """Before firmware 7, replies have no checksum; before 7.37, outputs have no timer.

        Models differ in whether `pos` `wraps` at a full turn.
        """
        super().__init__(link, Motor(_PER_TURN), FAULTS, on_output)
        self.settings = {"maxspeed": 1_048_576, "accel": 205}
        self._fixed = {
            "limit.cycle.dist": _PER_TURN,
            "limit.min": 0 if wraps else -1_000_000_000,
            "limit.max": _PER_TURN - 1 if wraps else 1_000_000_000,
            "comm.packet.size.max": 80,
            "system.axiscount": 1,
        }
        self._firmware, self._wraps = firmware, wraps
        self._line, self._flags, self._is_homing = "", {"WR"}, False

    def power_cycle(self) -> None:
        """It says nothing of it, but for its flag."""
        with self._lock:
            self.motor.recount(0)
            self._flags, self._is_homing = {"WR"}, False
            self.outputs.clear()

    def _opened(self) -> None:
        self._line = ""

    def _take(self, character: str) -> None:
        if character not in "\r\n":
            self._line = "/" if character == "/" else self._line + character
            return
        line, self._line = self._line, ""
        body, colon, stated = self._heard(line, is_move=" move " in line)[1:].partition(":")
        is_intact = not colon or (
            re.fullmatch("[0-9A-Fa-f]{2}", stated) and not (_sum(body) + int(stated, 16)) % 256
        )
        found = _COMMAND.fullmatch(" ".join(body.split()))
        if not (line.startswith("/") and len(line) < 80 and is_intact and found):
            return
        device, axis = int(found[1] or 0), int(found[2] or 0)
        if device > 1:
            return
        if self._is_homing and not self.is_moving:
            self._is_homing = False
            self.motor.recount(0)
            self._flags.discard("WR")
        try:
            verdict, data = "OK", self._execute(axis, found[4].split())
        except _Rejection as rejection:
            verdict, data = "RJ", str(rejection)
        words = ["01", axis, *([f"{int(found[3]):02d}"] if found[3] else []), verdict]
        words += ["BUSY" if self.is_moving else "IDLE", [*self._raised(), "--"][0], data]
        reply = " ".join(map(str, words))
        self._send(f"@{reply}" + f":{-_sum(reply) % 256:02X}" * bool(colon and self._firmware >= 7))

    def _raised(self) -> list[str]:
        return [flag for flag in _BY_GRAVITY if flag in self._flags]

    def _execute(self, axis: int, words: list[str]) -> object:
        if axis > 1:
            raise _Rejection("BADAXIS")
        match words:
            case []:
                pass
            case ["get", name]:
                position = self.motor.count % _PER_TURN if self._wraps else self.motor.count
                values = {"pos": position, "version": self._firmware, **self._fixed}
                if (value := {**values, **self.settings}.get(name)) is None:
                    raise _Rejection("BADCOMMAND")
                return value
            case ["set", name, text] if name in self.settings:
                self.settings[name] = _within(text, name == "maxspeed", 2**31 - 1)
            case ["warnings"] | ["warnings", "clear"]:
                raised = self._raised()
                if words[1:]:
                    self._flags -= {"FD", "FS"}
                return " ".join([f"{len(raised):02d}", *raised])
            case ["home"]:
                lead = round(self.motor.true_angle_deg % 360 / 360 * _PER_TURN)
                self._is_homing = True
                self.motor.move(self.motor.count - lead, *self._pace())
            case ["move", "abs" | "rel" as kind, text]:
                self._move(_within(text, -(2**31), 2**31) + self.motor.count * (kind == "rel"))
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

    def _io(self, words: list[str]) -> int:
        match words:
            case ["get", "di", "1"]:
                return int(self._read_input())
            case ["get", "do", channel] if channel in _OUTPUTS:
                return int(_OUTPUTS[channel] in self.outputs)
            case ["set", "do", channel, "0" | "1" as level, *timer] if channel in _OUTPUTS:
                name = _OUTPUTS[channel]
                match timer:
                    case ["schedule", delay_ms, "0" | "1" as later] if self._firmware >= 7.37:
                        delay_s = _within(delay_ms, 0, 2**31) / 1e3
                        self._after(delay_s, lambda: self._switch(name, later == "1"))
                    case [_, *_]:
                        raise _Rejection("BADCOMMAND")
                self._switch(name, level == "1")
                return 0
        raise _Rejection("BADDATA")

    def _pace(self) -> tuple[float, float]:
        return self.settings["maxspeed"] / 1.6384, (self.settings["accel"] or 2**40) * 1e4 / 1.6384

    def _move(self, target: int) -> None:
        if "FD" in self._flags:
            raise _Rejection("DRIVERDISABLED")
        if (
            "WR" in self._flags
            or not self._fixed["limit.min"] <= target <= self._fixed["limit.max"]
        ):
            raise _Rejection("BADDATA")
        self._flags -= {"NC", "NI"}
        self._flags |= {"NI"} if self.is_moving else set()
        mishaps = {
            "stall": lambda: self._flags.add("FS"),
            "knob": lambda: self._flags.add("NC"),
            "overheating": lambda: self._flags.add("FD"),
        }
        self._start_move(target, *self._pace(), mishaps)


def _sum(text: str) -> int:
    return sum(map(ord, text))


def _within(text: str, least: int, most: int) -> int:
    if not re.fullmatch(r"-?[0-9]+", text) or not least <= int(text) <= most:
        raise _Rejection("BADDATA")
    return int(text)
