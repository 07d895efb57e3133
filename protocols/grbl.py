"""The lines of GRBL 1.1. The table is its X axis, with one "mm" standing for one degree."""

import re
from dataclasses import dataclass

STATUS_QUERY = b"?"
FEED_HOLD = b"!"
SOFT_RESET = b"\x18"
WAIT_FOR_REST = "G4 P0"  # answered once all motion has ended, if on a line of its own
SHOW_MODES = "$G"  # answered in any state; it also ends grblHAL's refusals after an error
NO_FEED_RATE = 22

ERRORS = {
    8: "it was moving",
    9: "it is locked by an alarm",
    15: "the move is beyond its travel: set $20=0",
    20: "its firmware lacks that command",
}
ALARMS = {
    1: "a limit switch tripped: set $21=0 for a turntable",
    2: "the move is beyond its travel: set $20=0 for a turntable",
    3: "it was reset while moving: check its power supply and its reset button",
    10: "its emergency stop is pressed: release it when that is safe",
    17: "its motor driver reports a fault: let it cool, and check the motor's cable",
}


@dataclass(frozen=True, slots=True)
class Ok:
    """A command was accepted. A move may not have started yet."""


@dataclass(frozen=True, slots=True)
class Error:
    """A command was refused."""

    code: int


@dataclass(frozen=True, slots=True)
class Alarm:
    """The controller has stopped, and refuses to move until it is unlocked."""

    code: int


@dataclass(frozen=True, slots=True)
class Banner:
    """The controller has just started, and has forgotten its moves and perhaps its position."""


@dataclass(frozen=True, slots=True)
class Setting:
    """One line of the answer to `$$`."""

    number: int
    value: float


@dataclass(frozen=True, slots=True)
class Report:
    """The answer to a status query."""

    state: str
    machine_deg: float | None  # which of these two comes depends on $10
    work_deg: float | None
    offset_deg: float | None  # machine minus work; sent only now and then
    inputs: str = ""  # a letter for each pin that is active


@dataclass(frozen=True, slots=True)
class Modes:
    """The answer to `$G`."""

    words: frozenset[str]  # such as G1, M9 and F900


@dataclass(frozen=True, slots=True)
class Remark:
    """Any other line, including one that noise has damaged."""

    text: str


Reply = Ok | Error | Alarm | Banner | Setting | Report | Modes | Remark
_NUMBER = r"(-?\d+(?:\.\d+)?)"


def encode(*commands: str) -> bytes:
    """Return the commands as lines. CR LF would count as two line ends, so LF is used alone."""
    return "".join(f"{command}\n" for command in commands).encode("ascii")


def feed_rate(speed_deg_s: float) -> str:
    """Return the command that sets the speed of the moves that follow."""
    return f"G21 G90 G94 F{speed_deg_s * 60:.1f}"


def move(angle_deg: float) -> str:
    """Return an absolute move in machine coordinates, which rounding and offsets cannot affect.

    It has no feed rate on purpose. A controller that has restarted, and so lost its position, has
    forgotten that too, and refuses the move even if its banner never reached us.
    """
    return f"G21 G90 G53 G1 X{angle_deg:.3f}"


def pulse(on: str, off: str, duration_s: float) -> list[str]:
    """Return a pulse's commands. Sent in one write, they end the pulse even if the host dies."""
    return [on, f"G4 P{duration_s:.3f}", off]


def parse(text: str) -> Reply:
    """Parse one line from the controller."""
    if text == "ok":
        return Ok()
    if found := re.fullmatch(r"(error|ALARM):(\d+)", text):
        return Error(int(found[2])) if found[1] == "error" else Alarm(int(found[2]))
    if re.search(r"Grbl(HAL)? \S+ \[", text):  # boot noise may come first
        return Banner()
    if found := re.fullmatch(rf"\$(\d+)={_NUMBER}", text):
        return Setting(int(found[1]), float(found[2]))
    if found := re.fullmatch(r"<([A-Za-z]+(?::\d+)?)\|.*>", text):
        fields = {k: float(x) for k, x in re.findall(rf"\|(MPos|WPos|WCO):{_NUMBER}[,|>]", text)}
        inputs = "".join(re.findall(r"\|Pn:([A-Za-z]+)", text))
        return Report(
            state=found[1],
            machine_deg=fields.get("MPos"),
            work_deg=fields.get("WPos"),
            offset_deg=fields.get("WCO"),
            inputs=inputs,
        )
    if found := re.fullmatch(r"\[GC:(.*)\]", text):
        return Modes(frozenset(found[1].split()))
    return Remark(text)
