"""A turntable on a GRBL 1.1 controller, through pyserial.

GRBL acknowledges a move when it is queued, can report Idle before it starts, and acknowledges the
wait behind it even when a reset cut the move short. So arrival means all of: both acknowledged,
Idle within one motor step of the target, and no alarm or banner on the way.
"""

import contextlib
import time
from collections import deque
from collections.abc import Iterator
from typing import Self

import serial

from surfgrade.drivers.devices import DeviceError, DeviceTimeout, Output, Tick, keep_waiting
from surfgrade.protocols import grbl

_BOOT_S = 2.5
_ANSWER_S = 2.0
_OUTPUTS: dict[Output, tuple[str, str]] = {"dose": ("M8", "M9"), "clear": ("M3 S1000", "M5")}
_STEPS_PER_DEGREE, _TOP_SPEED, _ACCELERATION = 100, 110, 120


class GrblTurntable:
    def __init__(
        self, port: str, speed_deg_s: float, baud: int = 115200, tick: Tick = keep_waiting
    ) -> None:
        self._name, self._tick = f"turntable on {port}", tick
        self._decoder, self._replies = grbl.Decoder(), deque[grbl.Reply]()
        self._angle_deg = self._offset_deg = 0.0
        try:
            self._link = serial.serial_for_url(
                port, baud, timeout=0.05, write_timeout=_ANSWER_S, exclusive=True
            )
        except (OSError, ValueError) as error:
            raise DeviceError(
                f"cannot open the {self._name} ({error}): check the cable, turntable.port, "
                "and that this user is in the dialout group"
            ) from error
        try:
            self._start(speed_deg_s)
        except BaseException:
            self._link.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self._tick = keep_waiting
        with contextlib.closing(self._link), contextlib.suppress(DeviceError):
            if error_type:
                self._halt()

    def rotate_to(self, angle_deg: float) -> float:
        travel_s = abs(angle_deg - self._angle_deg) / self._speed_deg_s + 2 * self._ramp_s
        self._command(grbl.move(angle_deg, self._speed_deg_s))
        self._command(grbl.WAIT_FOR_REST, timeout_s=1.5 * travel_s + _ANSWER_S)
        state, self._angle_deg = self._report()
        if state != "Idle" or abs(self._angle_deg - angle_deg) > self._step_deg + 0.001:
            raise DeviceError(
                f"{self._name} is {state} at {self._angle_deg:.2f}°, not at rest at "
                f"{angle_deg:.2f}°: check the controller's hold and door inputs"
            )
        return self._angle_deg

    def pulse(self, output: Output, duration_s: float) -> None:
        commands = grbl.pulse(*_OUTPUTS[output], duration_s)
        self._command(*commands, timeout_s=duration_s + _ANSWER_S)

    def _start(self, speed_deg_s: float) -> None:
        if not self._banner_comes():  # opening the port restarts most boards, but not all
            self._write(grbl.SOFT_RESET)
            if not self._banner_comes():
                raise DeviceTimeout(
                    f"no GRBL controller answers as the {self._name}: check its power, "
                    "turntable.port and turntable.baud"
                )
        if self._report()[0] == "Alarm":
            self._command("$X")  # a set may start at any angle, so a lost position is no loss
        settings = {r.number: r.value for r in self._command("$$") if isinstance(r, grbl.Setting)}
        if not all(settings.get(n, 0) > 0 for n in (_STEPS_PER_DEGREE, _TOP_SPEED, _ACCELERATION)):
            raise DeviceError(f"{self._name} needs $100, $110 and $120 set above zero")
        self._step_deg = 1 / settings[_STEPS_PER_DEGREE]
        self._speed_deg_s = min(speed_deg_s, settings[_TOP_SPEED] / 60)
        self._ramp_s = self._speed_deg_s / settings[_ACCELERATION]
        self._angle_deg = self._report()[1]

    def _halt(self) -> None:
        """Brake, then reset: that empties the queue and turns the outputs off."""
        self._replies.clear()
        self._write(grbl.FEED_HOLD)
        with contextlib.suppress(DeviceError):
            deadline = time.monotonic() + self._ramp_s + 0.5
            while self._report()[0] in ("Run", "Hold:1") and time.monotonic() < deadline:
                time.sleep(0.2)
        self._write(grbl.SOFT_RESET)

    def _banner_comes(self) -> bool:
        return any(isinstance(reply, grbl.Banner) for reply in self._receive(_BOOT_S))

    def _command(self, *commands: str, timeout_s: float = _ANSWER_S) -> list[grbl.Reply]:
        self._write(grbl.encode(*commands))
        replies: list[grbl.Reply] = []
        for reply in self._answers(commands[0], timeout_s):
            replies.append(reply)
            if replies.count(grbl.Ok()) == len(commands):
                break
        return replies

    def _report(self) -> tuple[str, float]:
        self._write(grbl.STATUS_QUERY)
        report = next(r for r in self._answers("?", _ANSWER_S) if isinstance(r, grbl.Report))
        if report.offset_deg is not None:
            self._offset_deg = report.offset_deg
        if report.machine_deg is not None:
            return report.state, report.machine_deg
        if report.work_deg is None:
            raise DeviceError(f"{self._name} reports no position: check the cable")
        return report.state, report.work_deg + self._offset_deg

    def _answers(self, command: str, timeout_s: float) -> Iterator[grbl.Reply]:
        for reply in self._receive(timeout_s):
            match reply:
                case grbl.Error(code):
                    why = grbl.ERRORS.get(code, "see GRBL's error codes")
                    raise DeviceError(f"{self._name} refused `{command}` with error {code}: {why}")
                case grbl.Alarm(code):
                    why = grbl.ALARMS.get(code, "see GRBL's alarm codes")
                    raise DeviceError(f"{self._name} raised alarm {code}: {why}")
                case grbl.Banner():
                    raise DeviceError(
                        f"{self._name} restarted, so its angle is unknown: check its power supply"
                    )
            yield reply
        raise DeviceTimeout(
            f"{self._name} did not answer `{command}` within {timeout_s:.1f} s: "
            "check its power, its cable and its hold input"
        )

    def _receive(self, timeout_s: float) -> Iterator[grbl.Reply]:
        deadline = time.monotonic() + timeout_s
        while self._replies or time.monotonic() < deadline:
            if self._replies:
                yield self._replies.popleft()
                continue
            self._tick()
            with self._unplugging():
                self._replies += self._decoder.feed(self._link.read(self._link.in_waiting or 1))

    def _write(self, data: bytes) -> None:
        with self._unplugging():
            self._link.write(data)

    @contextlib.contextmanager
    def _unplugging(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise DeviceError(f"lost the {self._name} ({error}): check its cable") from error
