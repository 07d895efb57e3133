"""Zaber's ASCII protocol. Every command carries a message id and a checksum."""

import re
from dataclasses import dataclass

MESSAGE_IDS = 100
SPEED_UNITS = 1.6384  # `maxspeed` for one microstep per second
ACCELERATION_UNITS = 1.6384e-4  # `accel` for one microstep per second squared

FLAGS = {
    "FS": "it stalled: check that the table turns freely",
    "FD": "its driver is disabled: let it cool, and check its power supply",
    "FE": "it met a limit sensor",
    "FH": "its emergency stop is pressed",
    "FQ": "its encoder failed",
    "FV": "its supply voltage is out of range",
    "WR": "it restarted, so its angle is unknown: check its power supply",
    "WH": "it is not homed, so its angle is unknown",
    "WM": "it was pushed while at rest",
    "WL": "it met its home sensor where it expected none, so it has slipped",
}


@dataclass(frozen=True, slots=True)
class Reply:
    device: int
    axis: int
    message_id: int | None
    accepted: bool
    busy: bool
    warning: str  # only the gravest; `warnings` lists them all
    data: str
    checked: bool  # whether it bore a checksum, which older firmware leaves out


def checksum(text: str) -> str:
    return f"{-sum(text.encode('ascii', 'replace')) & 0xFF:02X}"


def encode(device: int, axis: int, message_id: int, command: str) -> bytes:
    body = f"{device} {axis} {message_id:02d} {command}".rstrip()
    return f"/{body}:{checksum(body)}\n".encode("ascii")


def parse(text: str) -> Reply | None:
    """None for alerts, info lines and whatever is damaged."""
    body, colon, stated = text.removeprefix("@").partition(":")
    if not text.startswith("@") or (colon and stated != checksum(body)):
        return None
    pattern = r"(\d\d) (\d) (?:(\d\d) )?(OK|RJ) (BUSY|IDLE) (--|[A-Z]{2}) ([ -~]+)"
    if not (found := re.fullmatch(pattern, body)):
        return None
    device, axis, number, verdict, state, warning, data = found.groups()
    message_id = int(number) if number else None
    return Reply(
        int(device),
        int(axis),
        message_id,
        verdict == "OK",
        state == "BUSY",
        warning,
        data,
        bool(colon),
    )


def spoiling(flags: list[str]) -> list[str]:
    """Those warning flags after which the table's angle cannot be trusted."""
    return [flag for flag in flags if flag.startswith("F") or flag in FLAGS]
