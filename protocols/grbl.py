"""The lines of GRBL 1.1, grblHAL and FluidNC.

The table is the X axis, with one "mm" standing for one degree.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

STATUS_QUERY = b"?"
FEED_HOLD = b"!"
SOFT_RESET = b"\x18"
SHOW_MODES = "$G"  # answered in any state; it also ends grblHAL's refusals after an error
SHOW_BUILD = "$I"
NO_FEED_RATE = 22
NOT_HOMED_ALARMS = (11, 14, 15)  # which follow the banner: 11 in grblHAL, the others in FluidNC

# The numbers of GRBL's `$` settings.
IDLE_DELAY = 1
REPORT_IN_INCHES = 13
TOP_SPINDLE_SPEED = 30
STEPS_PER_DEGREE = 100
TOP_SPEED = 110
ACCELERATION = 120
ALWAYS_HOLD = 255  # as the idle delay

ERRORS = {
    8: "it was moving",
    9: "it is locked by an alarm",
    13: "its door input is active: close the door",
    15: "the move is beyond its travel: set $20=0",
    20: "its firmware lacks that command",
    40: "one of its control inputs is active: release its reset, hold and stop buttons",
    46: "it refuses to move until it is homed, which a turntable does not need: set $22=0",
    50: "its emergency stop is pressed: release it when that is safe",
    152: "its config.yaml has an error: read its start-up messages in a terminal",
}
_GRBL_ALARMS = {
    1: "a limit switch tripped: set $21=0 for a turntable",
    2: "the move is beyond its travel: set $20=0 for a turntable",
    3: "it was reset while moving: check its power supply and its reset button",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Firmware:
    """What differs between GRBL and its relatives."""

    name: str
    alarms: Mapping[int, str]
    wait_for_rest: str = "G4 P0"  # answered once all motion has ended, if on a line of its own
    how_to_hold: str = "set $1=255"
    setting_paths: Mapping[int, str]  # of the settings that are not reached by their numbers


GRBL = Firmware(name="GRBL", alarms=_GRBL_ALARMS, setting_paths={})
GRBLHAL = Firmware(
    name="grblHAL",
    alarms={
        **_GRBL_ALARMS,
        10: "its emergency stop is pressed: release it when that is safe",
        11: ERRORS[46],
        17: "its motor driver reports a fault: let it cool, and check the motor's cable",
    },
    setting_paths={},
)
FLUIDNC = Firmware(
    name="FluidNC",
    alarms={
        1: "a limit switch tripped: set hard_limits to false in config.yaml",
        2: "the move is beyond its travel: set soft_limits to false in config.yaml",
        3: _GRBL_ALARMS[3],
        11: ERRORS[40],
        13: "its emergency stop or fault input is active: release it when that is safe",
    },
    wait_for_rest="G4 P0.01",  # before version 3.9.5, a dwell of zero does not wait
    how_to_hold="set stepping/idle_ms to 255 in config.yaml",
    setting_paths={
        IDLE_DELAY: "/stepping/idle_ms",
        STEPS_PER_DEGREE: "/axes/x/steps_per_mm",
        TOP_SPEED: "/axes/x/max_rate_mm_per_min",
        ACCELERATION: "/axes/x/acceleration_mm_per_sec2",
    },
)
_NUMBERS_BY_PATH = {path: number for number, path in FLUIDNC.setting_paths.items()}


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

    text: str = field(default="", compare=False)  # which names the firmware


@dataclass(frozen=True, slots=True)
class Setting:
    """One line of the answer to `$$`, or one of FluidNC's items under GRBL's number for it."""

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


def firmware_named_in(text: str) -> Firmware:
    """Tell the firmware from its banner, or from its answer to `$I`."""
    for firmware in (FLUIDNC, GRBLHAL):
        if firmware.name.lower() in text.lower():
            return firmware
    return GRBL


def setting_key(firmware: Firmware, number: int) -> str:
    """Return the word that reads a setting, or with `=` and a value writes it."""
    return f"${firmware.setting_paths.get(number, number)}"


def parse(text: str) -> Reply:
    """Parse one line from the controller."""
    if text == "ok":
        return Ok()
    if found := re.fullmatch(r"(error|ALARM):(\d+)", text):
        return Error(int(found[2])) if found[1] == "error" else Alarm(int(found[2]))
    if re.search(r"Grbl(HAL)? \S+ \[", text):  # boot noise may come first
        return Banner(text)
    if found := re.fullmatch(rf"\$(\d+)={_NUMBER}", text):
        return Setting(int(found[1]), float(found[2]))
    found = re.fullmatch(rf"\$/*(/[\w/]+)={_NUMBER}", text)
    if found and found[1] in _NUMBERS_BY_PATH:
        return Setting(_NUMBERS_BY_PATH[found[1]], float(found[2]))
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
