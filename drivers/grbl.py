"""A turntable on a GRBL 1.1, grblHAL or FluidNC controller, through pyserial.

GRBL acknowledges a move when it is queued, can report Idle before it starts, and acknowledges the
wait behind it even when a reset cut the move short. So arrival means all of: both acknowledged,
Idle within one motor step of the target, and no alarm or banner on the way.

Its lines have no checksum and no id. After a garbled or missing one the driver resynchronises by
asking for the modes: that answer comes after all late ones. Then the move is sent again, which
is harmless because it is absolute. A pulse is never sent again.
"""

import contextlib
import math
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Self, TypeVar

from surfgrade.drivers.devices import (
    DeviceError,
    DeviceTimeout,
    OnInput,
    Output,
    Pacing,
    Tick,
    TurntableSettings,
    keep_waiting,
)
from surfgrade.drivers.serial_link import POLL_S, SerialLink
from surfgrade.protocols import grbl

_BOOT_S = 2.5
_SLOW_BOOT_S = 30.0  # FluidNC can spend 20 s on joining a Wi-Fi network
_ANSWER_S = 1.0
_STORE_S = 3.0  # to write a setting into flash memory
_SILENT_ANSWERS = 3  # a controller that says nothing for so many times `_ANSWER_S` is lost
_ATTEMPTS = 3
_USUAL_TOP_SPINDLE_SPEED = 1000
_INPUT_PINS = ("P", "X", "Y", "Z")
T = TypeVar("T")


class _MaybeNoise(DeviceError):
    """Noise on the line could explain it, so it is worth another try."""


class GrblTurntable:
    """A `Turntable` on the X axis of a GRBL, grblHAL or FluidNC controller."""

    def __init__(
        self,
        port: str,
        pacing: Pacing,
        baud: int = 115200,
        tick: Tick = keep_waiting,
        start_input: tuple[str, OnInput] | None = None,
    ) -> None:
        """`start_input` is a pin's letter, and who is told its level at each reading."""
        self._link = SerialLink(port, baud, grbl.parse, tick)
        self._name = self._link.name
        self._start_input = start_input
        self._machine_deg = 0.0
        self._offset_deg = 0.0
        self._origin_deg = 0.0
        self._is_connecting = True
        with self._link.closing_on_error():
            self._banner = self._wait_for_start()
            self._firmware = grbl.firmware_named_in(self._banner)
            self._retried(lambda: self._configure(pacing))
        self._is_connecting = False

    @classmethod
    def check(cls, settings: TurntableSettings) -> None:
        if settings.start_input not in (None, *_INPUT_PINS):
            raise ValueError('start_input: for GRBL it is the pin "P", "X", "Y" or "Z"')
        defaults = TurntableSettings(port=settings.port, pacing=settings.pacing)
        for name in ("device", "axis", "dose_output", "clear_output"):
            if getattr(settings, name) != getattr(defaults, name):
                raise ValueError('device, axis and the outputs are only for protocol = "zaber"')

    @classmethod
    def open(cls, settings: TurntableSettings, tick: Tick, on_input: OnInput) -> Self:
        start_input = (str(settings.start_input), on_input) if settings.start_input else None
        return cls(settings.port, settings.pacing, settings.baud, tick, start_input)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        """After an error, brake and then reset. The reset drops all moves and ends any pulse."""
        self._start_input = None  # its listener could raise, and cut the braking short
        safety_steps: list[Callable[[], object]] = [
            partial(self._link.write, grbl.FEED_HOLD),
            self._wait_for_braking,
            partial(self._link.write, grbl.SOFT_RESET),
        ]
        self._link.close(safety_steps if error_type else ())

    def describe(self) -> str:
        text = (
            f"{self._firmware.name}, {360 / self._step_deg:.0f} steps a turn, "
            f"{self._pacing.speed_deg_s:g}°/s, {self._pacing.acceleration_deg_s2:g}°/s²"
        )
        if self._settings.get(grbl.IDLE_DELAY) != grbl.ALWAYS_HOLD:
            text += f"; {self._firmware.how_to_hold} to hold it between moves"
        return text

    def make_ready(self) -> float:
        self._retried(lambda: self._command(grbl.feed_rate(self._pacing.speed_deg_s)))
        self._expect_idle(self._retried(self._read_state))
        self._origin_deg = 360 * math.floor(self._machine_deg / 360)
        return self._machine_deg - self._origin_deg

    def rotate_to(self, angle_deg: float) -> float:
        self._retried(lambda: self._move(self._origin_deg + angle_deg))
        return self._machine_deg - self._origin_deg

    def pulse(self, output: Output, duration_s: float) -> None:
        # The spindle's pin is pulse-width modulated, and is steady only at the top speed.
        top_speed = max(self._settings.get(grbl.TOP_SPINDLE_SPEED, 0), _USUAL_TOP_SPINDLE_SPEED)
        on, off = ("M8", "M9") if output == "dose" else (f"M3 S{math.ceil(top_speed)}", "M5")
        self._command(*grbl.pulse(on, off, duration_s), timeout_s=duration_s + 2 * _ANSWER_S)
        if off not in self._resynchronise().words:
            raise DeviceError(
                f"the {output} output of the {self._name} did not go off: "
                "switch the controller off, and check its cable for noise"
            )

    def watch(self) -> None:
        if self._link.is_time_to_poll():
            self._retried(self._read_state)

    def _wait_for_start(self) -> str:
        """Return the banner once the controller is freshly started, or "" if it has none."""
        banner = self._banner_after_opening()
        if banner:
            return banner
        self._link.write(grbl.SOFT_RESET)  # opening the port restarts most boards, but not all
        for reply in self._link.receive(_BOOT_S):
            if isinstance(reply, grbl.Banner):
                return reply.text
        self._link.write(grbl.STATUS_QUERY)  # the owner of a FluidNC can change its banner
        if any(isinstance(reply, grbl.Report) for reply in self._link.receive(_ANSWER_S)):
            return ""
        raise DeviceTimeout(
            f"no GRBL controller answers as the {self._name}: check its power, "
            "turntable.port, turntable.baud and turntable.protocol"
        )

    def _banner_after_opening(self) -> str | None:
        """A board that prints start-up messages gets more time, until it reports a state."""
        deadline = time.monotonic() + _SLOW_BOOT_S
        is_starting = False
        while time.monotonic() < deadline:
            has_started = False
            for reply in self._link.receive(_BOOT_S):
                match reply:
                    case grbl.Banner(text):
                        return text
                    case grbl.Remark():
                        is_starting = True
                    case grbl.Report(state):
                        has_started = state != "Starting"
            if has_started or not is_starting:
                break
            self._link.write(grbl.STATUS_QUERY)
        return None

    def _configure(self, wanted: Pacing) -> None:
        self._command(grbl.SHOW_MODES)  # its answer comes after any alarm of the start
        state = self._read_state()
        if state == "Alarm":
            self._command("$X")  # a set may start at any angle, so a lost position is no loss
        else:
            self._expect_idle(state)  # GRBL names its build only at rest
        build = [r.text for r in self._command(grbl.SHOW_BUILD) if isinstance(r, grbl.Remark)]
        self._firmware = grbl.firmware_named_in(" ".join([self._banner, *build]))
        self._read_settings()
        excess = self._settings[grbl.ACCELERATION] - wanted.acceleration_deg_s2
        if excess > 0.001 or (excess < -0.001 and not wanted.keeps_gentler):
            key = grbl.setting_key(self._firmware, grbl.ACCELERATION)
            self._command(f"{key}={wanted.acceleration_deg_s2:.3f}", timeout_s=_STORE_S)
            self._read_settings()
        acceleration_deg_s2 = self._settings[grbl.ACCELERATION]
        if acceleration_deg_s2 > wanted.acceleration_deg_s2 + 0.001:
            raise _MaybeNoise(
                f"{self._name} keeps an acceleration of {acceleration_deg_s2:g}°/s²: "
                f"set it to {wanted.acceleration_deg_s2:g} in the controller"
            )
        self._step_deg = 1 / self._settings[grbl.STEPS_PER_DEGREE]
        top_speed_deg_s = self._settings[grbl.TOP_SPEED] / 60
        self._pacing = Pacing(min(wanted.speed_deg_s, top_speed_deg_s), acceleration_deg_s2)

    def _read_settings(self) -> None:
        replies = self._command("$$")
        for number in self._firmware.setting_paths:
            replies += self._command(grbl.setting_key(self._firmware, number))
        self._settings = {r.number: r.value for r in replies if isinstance(r, grbl.Setting)}
        for number in (grbl.STEPS_PER_DEGREE, grbl.TOP_SPEED, grbl.ACCELERATION):
            if self._settings.get(number, 0) <= 0:
                key = grbl.setting_key(self._firmware, number)
                raise _MaybeNoise(f"{self._name} needs {key} set above zero")
        if self._settings.get(grbl.REPORT_IN_INCHES):
            raise _MaybeNoise(f"{self._name} reports in inches: set $13=0")

    def _move(self, target_deg: float) -> None:
        timeout_s = self._pacing.deadline_s(target_deg - self._machine_deg) + _ANSWER_S
        self._command(grbl.move(target_deg))
        self._command(self._firmware.wait_for_rest, timeout_s=timeout_s)
        state = self._read_state()
        if state == "Run":  # that was the answer to a query that was sent during the move
            state = self._read_state()
        self._expect_idle(state)
        rounding_deg = 0.001 + abs(target_deg) * 2**-22  # it counts in 32-bit floats
        if abs(self._machine_deg - target_deg) > self._step_deg + rounding_deg:
            raise _MaybeNoise(
                f"{self._name} came to rest at {self._machine_deg:.2f}°, not at "
                f"{target_deg:.2f}°: check its cable for noise"
            )

    def _expect_idle(self, state: str) -> None:
        if state != "Idle":
            is_held = state.startswith(("Hold", "Door", "Alarm"))
            error_type = DeviceError if is_held else _MaybeNoise
            raise error_type(
                f"{self._name} is in state {state} at {self._machine_deg:.2f}°: "
                "check the controller's hold and door inputs"
            )

    def _retried(self, step: Callable[[], T]) -> T:
        for _ in range(_ATTEMPTS - 1):
            try:
                return step()
            except (_MaybeNoise, DeviceTimeout):
                self._resynchronise()
        return step()

    def _resynchronise(self) -> grbl.Modes:
        """Ask for the modes, and drop every answer that comes before them."""
        self._link.write(grbl.encode("", grbl.SHOW_MODES))  # the empty line ends a half-sent one
        modes = None
        for reply in self._answers(grbl.SHOW_MODES, 4 * _ANSWER_S):
            if isinstance(reply, grbl.Modes):
                modes = reply
            elif modes and reply == grbl.Ok():
                break
        assert modes
        return modes

    def _wait_for_braking(self) -> None:
        deadline = time.monotonic() + self._pacing.deadline_s(0) + 0.5
        while time.monotonic() < deadline:
            with contextlib.suppress(DeviceTimeout):  # a silent controller may still be braking
                if self._read_state() not in ("Run", "Hold:1"):
                    return
            time.sleep(POLL_S)

    def _command(self, *commands: str, timeout_s: float = _ANSWER_S) -> list[grbl.Reply]:
        self._link.write(grbl.encode(*commands))
        replies: list[grbl.Reply] = []
        for reply in self._answers(commands[0], timeout_s):
            match reply:
                case grbl.Error(grbl.NO_FEED_RATE):
                    raise self._restart_error()
                case grbl.Error(code):
                    why = grbl.ERRORS.get(code, "check its cable for noise")
                    raise _MaybeNoise(
                        f"{self._name} refused a command with error {code}: {why}",
                        detail=f"`{commands[0]}` was answered with error:{code}",
                    )
                case grbl.Report(state) if state.startswith(("Hold", "Door")):
                    self._expect_idle(state)
            replies.append(reply)
            if replies.count(grbl.Ok()) == len(commands):
                break
        return replies

    def _read_state(self) -> str:
        self._link.write(grbl.STATUS_QUERY)
        replies = self._answers("?", _ANSWER_S)
        return next(reply.state for reply in replies if isinstance(reply, grbl.Report))

    def _answers(self, command: str, timeout_s: float) -> Iterator[grbl.Reply]:
        deadline = time.monotonic() + timeout_s
        silent_polls = 0
        while (left_s := deadline - time.monotonic()) > 0:
            for reply in self._link.receive(min(left_s, POLL_S)):
                self._track(reply)
                silent_polls = 0
                yield reply
            silent_polls += 1
            if (silent_polls - 1) * POLL_S > _SILENT_ANSWERS * _ANSWER_S:
                break
            self._link.write(grbl.STATUS_QUERY)  # to see a hold, and the start input
        raise DeviceTimeout(
            f"{self._name} did not answer in time: check its power and its cable",
            detail=f"`{command}` was not answered; it had at most {timeout_s:.1f} s",
        )

    def _track(self, reply: grbl.Reply) -> None:
        """Keep up with the position and the start input. Raise on an alarm or a restart."""
        match reply:
            case grbl.Alarm(code) if self._is_connecting and code in grbl.NOT_HOMED_ALARMS:
                pass  # `_configure` unlocks the controller
            case grbl.Alarm(code):
                why = self._firmware.alarms.get(code, "look it up in the controller's manual")
                raise DeviceError(f"{self._name} raised alarm {code}: {why}")
            case grbl.Banner():
                raise self._restart_error()
            case grbl.Report(_, machine_deg, work_deg, offset_deg, inputs):
                if offset_deg is not None:
                    self._offset_deg = offset_deg
                if machine_deg is not None:
                    self._machine_deg = machine_deg
                elif work_deg is not None:
                    self._machine_deg = work_deg + self._offset_deg
                if self._start_input:
                    pin, on_input = self._start_input
                    on_input(pin in inputs)

    def _restart_error(self) -> DeviceError:
        return DeviceError(
            f"{self._name} restarted, so its angle is unknown: check its power supply"
        )
