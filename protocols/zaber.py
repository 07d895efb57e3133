"""Zaber's ASCII protocol. Every command carries a message id and a checksum."""

import re
from dataclasses import dataclass

MESSAGE_IDS = 100
SPEED_UNITS = 1.6384  # `maxspeed` for one microstep per second
ACCELERATION_UNITS = 1.6384e-4  # `accel` for one microstep per second squared

DRIVER_OFF = "FO"
DRIVER_OFF_REFUSAL = "DRIVERDISABLED"
KEEP_DRIVER_OFF = ("FH", "FV")  # for as long as the stage reports one of these

FLAGS = {
    "FS": "it stalled: check that the table turns freely",
    "FD": "its driver is disabled: let it cool, and check its power supply",
    "FE": "it met a limit sensor: check its sensors and their cables",
    "FH": "its emergency stop is pressed: release it when that is safe",
    "FO": "its driver is switched off: take the sample again, which switches it on",
    "FQ": "its encoder failed: check the encoder's cable",
    "FV": "its supply voltage is out of range: check its power supply",
    "WR": "it restarted, so its angle is unknown: check its power supply",
    "WH": "it is not homed, so its angle is unknown: take the sample again",
    "WM": "it was pushed while at rest: keep the table clear, and take the sample again",
    "WL": "it met its home sensor too early or too late, so it has slipped: check that it is free",
}


@dataclass(frozen=True, slots=True)
class Reply:
    """One line that answers a command."""

    device: int
    axis: int
    message_id: int | None
    accepted: bool
    busy: bool
    warning: str  # only the most serious flag; `warnings` lists them all
    data: str
    checked: bool  # whether it came with a checksum, which older firmware leaves out


def checksum(text: str) -> str:
    """Return the two hexadecimal digits that make the sum of the bytes a multiple of 256."""
    return f"{-sum(text.encode('ascii', 'replace')) & 0xFF:02X}"


def encode(device: int, axis: int, message_id: int, command: str) -> bytes:
    """Return the line that sends a command to one axis of one device."""
    body = f"{device} {axis} {message_id:02d} {command}".rstrip()
    return f"/{body}:{checksum(body)}\n".encode("ascii")


def parse(text: str) -> Reply | None:
    """Parse one line. Alerts, info lines and damaged lines give None."""
    body, colon, stated = text.removeprefix("@").partition(":")
    if not text.startswith("@") or (colon and stated != checksum(body)):
        return None
    pattern = r"(\d\d) (\d) (?:(\d\d) )?(OK|RJ) (BUSY|IDLE) (--|[A-Z]{2}) ([ -~]+)"
    found = re.fullmatch(pattern, body)
    if not found:
        return None
    device, axis, number, verdict, state, warning, data = found.groups()
    return Reply(
        device=int(device),
        axis=int(axis),
        message_id=int(number) if number else None,
        accepted=verdict == "OK",
        busy=state == "BUSY",
        warning=warning,
        data=data,
        checked=bool(colon),
    )


def fault_flags(flags: list[str]) -> list[str]:
    """Return the warning flags after which the table's angle cannot be trusted."""
    return [flag for flag in flags if flag.startswith("F") or flag in FLAGS]
