"""The OPC UA variables, by the string in their NodeIds. Plants are wired to these names.

Every value always has the status Good. On a Bad one, many PLCs keep what they read before, which
would be the previous sample's. So "none" is an empty string, NaN, -1 or 0.
"""

import math
import re
from collections.abc import Collection, Iterable
from datetime import UTC, datetime

from asyncua.ua import Variant, VariantType

from surfgrade.daemon.plant.handshake import Handshake, Names, Result
from surfgrade.protocols.commands import Status
from surfgrade.protocols.events import Alarm, Line, distinct_alarms

Value = bool | int | float | str | datetime
NAME_FIELDS = {"SampleId": "sample_id", "Lot": "lot", "Product": "product"}  # fields of `Names`
_NEVER = datetime(1601, 1, 1, tzinfo=UTC)  # OPC UA's null
_LONGEST_TEXT_BYTES = 254  # a PLC's STRING holds no more
_HEARTBEAT_PERIOD = 2**15  # so that it fits a PLC's INT
_TYPES = {
    bool: VariantType.Boolean,
    int: VariantType.Int32,
    float: VariantType.Double,
    str: VariantType.String,
    datetime: VariantType.DateTime,
}
_NO_ANSWER = Alarm(
    line="",
    source="station",
    code="station_error",
    reason="the station does not answer",
    since="",
    advice="Check that `surfgrade run` is running, and read the station's log.",
    whole_station=True,
)


def variant(value: Value) -> Variant:
    """The value with its OPC UA type."""
    return Variant(value, _TYPES[type(value)])


def folder_of(line: Line) -> str:
    """The first part of a line's NodeIds: its name with a capital first letter."""
    return line[:1].upper() + line[1:]


def inputs(lines: Iterable[Line]) -> set[str]:
    """The variables that a client may write, besides process values."""
    names = (*NAME_FIELDS, "Request", "Current.Lot", "Current.Product")
    return {f"{folder_of(line)}.{name}" for line in lines for name in names}


def process_values(line: Line, names: Iterable[str]) -> dict[str, str]:
    """The name of the process value that each of a line's further inputs holds."""
    return {f"{folder_of(line)}.Values.{name}": name for name in names}


def of_handshake(line: Line, handshake: Handshake) -> dict[str, Value]:
    """A line's inputs, results and flags. Each flag comes after the values that it confirms."""
    result = handshake.result
    values = {
        **_of_names(handshake.names),
        **_within("Last", _of_result(handshake.last or Result())),
        **_within("Result", _of_result(result or Result())),
        "Request": handshake.asked is not None,
        "Ready": handshake.asked is None,
        "Busy": handshake.is_busy,
        "Done": result is not None and not result.code,
        "Error": result is not None and bool(result.code),
    }
    return _within(folder_of(line), values)


def of_status(lines: Collection[Line], status: Status | None, beats: int) -> dict[str, Value]:
    """The station's status and alarms. `status` is None if the station does not answer."""
    alarms = distinct_alarms(status.alarms) if status else [_NO_ANSWER]
    values: dict[str, Value] = {
        "Station.Online": status is not None,
        "Station.Heartbeat": beats % _HEARTBEAT_PERIOD,
        "Station.Pending": status.pending if status else -1,
        "Station.Workers": status.workers if status else -1,
        "Station.DiskFreeGB": round(status.disk_free_bytes / 1e9, 1) if status else math.nan,
        **_within("Station.Alarm", _of_alarms(alarms)),
    }
    for line in lines:
        folder = folder_of(line)
        of_line = [alarm for alarm in alarms if alarm.whole_station or alarm.line == line]
        values[f"{folder}.Activity"] = status.lines[line].activity if status else ""
        values[f"{folder}.Current.Lot"] = (status and status.lines[line].lot) or ""
        values[f"{folder}.Current.Product"] = (status and status.lines[line].product) or ""
        values.update(_within(f"{folder}.Alarm", _of_alarms(of_line)))
    return values


def _within(folder: str, values: dict[str, Value]) -> dict[str, Value]:
    return {f"{folder}.{name}": value for name, value in values.items()}


def _of_alarms(alarms: list[Alarm]) -> dict[str, Value]:
    """How many there are, and the oldest in full."""
    oldest = min(alarms, key=lambda alarm: (alarm.since, alarm.source), default=None)
    return {
        "Count": len(alarms),
        "Source": oldest.source if oldest else "",
        "Code": oldest.code if oldest else "",
        "Reason": _shortened(oldest.reason) if oldest else "",
        "Advice": _shortened(oldest.advice) if oldest else "",
        "SampleId": _shortened(oldest.sample_id or "") if oldest else "",
        "Active": oldest is not None,
    }


def _of_names(names: Names) -> dict[str, Value]:
    return {variable: getattr(names, field) for variable, field in NAME_FIELDS.items()}


def _of_result(result: Result) -> dict[str, Value]:
    grade = result.grade or ""
    return {
        **_of_names(result.names),
        "Grade": grade,
        "GradeNumber": int(grade) if re.fullmatch("[0-9]{1,9}", grade) else -1,
        "Confidence": math.nan if result.confidence is None else float(result.confidence),
        "Score": math.nan if result.score is None else float(result.score),
        "Passed": result.passed is True,
        "OutOfLimits": result.passed is False,
        "NearLimit": bool(result.caution),
        "Caution": _shortened(result.caution or ""),
        "Code": result.code,
        "Reason": _shortened(result.reason),
        "Simulated": result.simulated,
        "Time": datetime.fromisoformat(result.time) if result.time else _NEVER,
        "Acquisition": result.acquisition,
        "Seq": result.seq,
        "ProductVersion": result.product_version or 0,
    }


def _shortened(text: str) -> str:
    return text.encode()[:_LONGEST_TEXT_BYTES].decode(errors="ignore")
