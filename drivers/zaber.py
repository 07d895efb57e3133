"""A Zaber rotary stage, through pyserial.

Replies are matched by message id and checksum, so a late or garbled one is dropped and the command
is sent again. That is harmless for every command but the start of a pulse, which is sent once.
"""

import contextlib
import itertools
import random
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Self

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
from surfgrade.drivers.serial_link import SerialLink
from surfgrade.protocols import zaber

_ANSWER_S = 1.0
_ATTEMPTS = 4
_PAUSE_S = 0.005
_HOMING_S = 120.0
_TOLERANCE_DEG = 0.05
_WHOLE_DEVICE = 0  # the axis number for inputs and outputs, which belong to no axis


class _Rejected(DeviceError):
    """The stage understood a command, and refused it."""

    def __init__(self, name: str, command: str, reason: str) -> None:
        text = (
            f"{name} refused a command: check that the turntable's settings, "
            "such as its speed and its channels, suit this model"
        )
        if reason == zaber.DRIVER_OFF_REFUSAL:
            text = (
                f"the motor driver of the {name} stays disabled: "
                "let it cool, and check its power supply and its emergency stop"
            )
        super().__init__(text, detail=f"`{command}` was refused with {reason}")
        self.reason = reason


class ZaberTurntable:
    """A `Turntable` that speaks Zaber's ASCII protocol."""

    def __init__(
        self,
        port: str,
        pacing: Pacing,
        baud: int = 115200,
        tick: Tick = keep_waiting,
        start_input: tuple[str, OnInput] | None = None,
        address: tuple[int, int] = (1, 1),
        outputs: Mapping[Output, int] | None = None,
    ) -> None:
        """`start_input` is a channel, and who is told its level. `address` is device and axis."""
        self._link = SerialLink(port, baud, zaber.parse, tick)
        self._name = self._link.name
        self._pacing = pacing
        self._start_input = start_input
        self._device, self._axis = address
        self._outputs = outputs or {}
        # A random start keeps a late reply from the last session from matching one of ours.
        self._message_ids = itertools.count(random.randrange(zaber.MESSAGE_IDS))
        self._is_ready = False
        self._origin_steps = 0
        self._position_steps = 0
        with self._link.closing_on_error():
            self._steps_per_turn = self._read_number("get limit.cycle.dist")
            if self._steps_per_turn <= 0:
                raise DeviceError(
                    f"{self._name} is not a rotary stage: check turntable.device and "
                    "turntable.axis",
                    detail=f"limit.cycle.dist is {self._steps_per_turn}",
                )
            self._turn_outputs_off()

    @classmethod
    def check(cls, settings: TurntableSettings) -> None:
        if isinstance(settings.start_input, str):
            raise ValueError("start_input: for Zaber it is a channel's number")

    @classmethod
    def open(cls, settings: TurntableSettings, tick: Tick, on_input: OnInput) -> Self:
        channels = {"dose": settings.dose_output, "clear": settings.clear_output}
        return cls(
            settings.port,
            settings.pacing,
            baud=settings.baud,
            tick=tick,
            start_input=(str(settings.start_input), on_input) if settings.start_input else None,
            address=(settings.device, settings.axis),
            outputs={output: channels[output] for output in sorted(settings.outputs_in_use)},
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        safety_steps: list[Callable[[], object]] = []
        if error_type:
            safety_steps.append(partial(self._ask, "stop", attempts=2))
            safety_steps += [partial(self._turn_off, each) for each in self._outputs.values()]
        self._link.close(safety_steps)

    def describe(self) -> str:
        return f"Zaber, {self._steps_per_turn} microsteps a turn"

    def make_ready(self) -> float:
        self._is_ready = False
        steps_per_deg = self._steps_per_turn / 360
        speed = self._pacing.speed_deg_s * steps_per_deg
        acceleration = self._pacing.acceleration_deg_s2 * steps_per_deg
        self._set_limit("maxspeed", speed * zaber.SPEED_UNITS)
        self._set_limit("accel", acceleration * zaber.ACCELERATION_UNITS)
        if zaber.fault_flags(self._ask("warnings clear").data.split()):
            self._start_homing()
            self._wait_for_rest(_HOMING_S + self._pacing.deadline_s(360))
        self._is_ready = True
        self._wait_for_rest(self._pacing.deadline_s(0) + _ANSWER_S)
        self._position_steps = self._read_number("get pos")
        self._origin_steps = self._position_steps - self._position_steps % self._steps_per_turn
        return self._angle_deg()

    def rotate_to(self, angle_deg: float) -> float:
        timeout_s = self._pacing.deadline_s(angle_deg - self._angle_deg()) + _ANSWER_S
        target_steps = self._origin_steps + round(angle_deg * self._steps_per_turn / 360)
        try:
            self._ask(f"move abs {target_steps}")
        except _Rejected:
            self._is_moving()  # raises for a warning flag, which says more than the refusal does
            raise
        self._wait_for_rest(timeout_s)
        self._position_steps = self._read_number("get pos")
        miss_deg = (self._angle_deg() - angle_deg + 180) % 360 - 180  # on some models `pos` wraps
        if abs(miss_deg) > _TOLERANCE_DEG:
            raise DeviceError(
                f"{self._name} came to rest at {self._angle_deg():.2f}°, not at "
                f"{angle_deg:.2f}°: check that nobody turned its knob"
            )
        return angle_deg + miss_deg

    def pulse(self, output: Output, duration_s: float) -> None:
        """Firmware that can schedule an output ends the pulse itself, even if this program dies."""
        turn_on = f"io set do {self._outputs[output]} 1"
        scheduled = f"{turn_on} schedule {round(duration_s * 1e3)} 0"
        try:
            self._ask(scheduled, axis=_WHOLE_DEVICE, attempts=1)
        except _Rejected:
            self._ask(turn_on, axis=_WHOLE_DEVICE, attempts=1)
        end = time.monotonic() + duration_s
        while (left_s := end - time.monotonic()) > 0:
            self._link.tick()
            self.watch()
            time.sleep(min(left_s, _PAUSE_S))
        self._turn_outputs_off()

    def watch(self) -> None:
        if self._link.is_time_to_poll():
            self._read_start_input()
            self._is_moving()

    def _start_homing(self) -> None:
        """Enable a driver that is off, unless the cause of that is still there."""
        flags = self._ask("warnings").data.split()
        self._raise_for([flag for flag in flags if flag in zaber.KEEP_DRIVER_OFF])
        if zaber.DRIVER_OFF not in flags:
            try:
                self._ask("home")
            except _Rejected as error:
                if error.reason != zaber.DRIVER_OFF_REFUSAL:
                    raise
            else:
                return
        with contextlib.suppress(_Rejected):  # then `home` is refused too, with a clearer reason
            self._ask("driver enable")
        self._ask("home")

    def _angle_deg(self) -> float:
        return (self._position_steps - self._origin_steps) * 360 / self._steps_per_turn

    def _turn_outputs_off(self) -> None:
        """A channel that the stage refuses does not keep the others on."""
        refusals = []
        for channel in self._outputs.values():
            try:
                self._turn_off(channel)
            except _Rejected as error:
                refusals.append(error)
        if refusals:
            raise refusals[0]

    def _turn_off(self, channel: int) -> None:
        self._ask(f"io set do {channel} 0", axis=_WHOLE_DEVICE)

    def _read_start_input(self) -> None:
        if self._start_input:
            channel, on_input = self._start_input
            on_input(bool(self._read_number(f"io get di {channel}", axis=_WHOLE_DEVICE)))

    def _set_limit(self, setting: str, value: float) -> None:
        """The stage keeps its settings in flash memory, so they are written only if they differ."""
        wanted = max(1, round(value))  # an `accel` of 0 would be infinite
        if self._read_number(f"get {setting}") != wanted:
            self._ask(f"set {setting} {wanted}")

    def _wait_for_rest(self, timeout_s: float) -> None:
        deadline = time.monotonic() + timeout_s
        is_late = False
        while self._is_moving():
            if is_late:
                raise DeviceTimeout(
                    f"{self._name} is still moving after {timeout_s:.1f} s: "
                    "check that the table turns freely"
                )
            is_late = time.monotonic() > deadline
            if self._link.is_time_to_poll():
                self._read_start_input()
            time.sleep(_PAUSE_S)

    def _is_moving(self) -> bool:
        """Once the table is ready, this also raises if the stage reports a fault."""
        reply = self._ask("warnings")
        if self._is_ready:
            self._raise_for(zaber.fault_flags(reply.data.split()))
        return reply.busy

    def _raise_for(self, flags: list[str]) -> None:
        if flags:
            meaning = zaber.FLAGS.get(flags[0], "look this warning flag up in Zaber's manual")
            raise DeviceError(
                f"{self._name} reports {flags[0]}: {meaning}",
                detail=f"warning flags: {' '.join(flags)}",
            )

    def _read_number(self, command: str, axis: int | None = None) -> int:
        """A number that comes without a checksum is believed once it has come twice."""
        previous = None
        for _ in range(_ATTEMPTS):
            reply = self._ask(command, axis)
            is_number = reply.data.removeprefix("-").isdecimal()
            if is_number and (reply.checked or reply.data == previous):
                return int(reply.data)
            previous = reply.data
        raise DeviceError(
            f"{self._name} gives answers that make no sense: check its cable",
            detail=f"`{command}` was answered with {previous}",
        )

    def _ask(self, command: str, axis: int | None = None, attempts: int = _ATTEMPTS) -> zaber.Reply:
        for _ in range(attempts):
            reply = self._ask_once(command, self._axis if axis is None else axis)
            if reply is None:
                continue
            if reply.accepted:
                return reply
            if reply.data != "AGAIN":
                raise _Rejected(self._name, command, reply.data)
            time.sleep(_PAUSE_S)
        raise DeviceTimeout(
            f"no Zaber stage answers as the {self._name}: check its power, "
            "turntable.port, turntable.baud, turntable.device and turntable.protocol",
            detail=f"`{command}` was not answered",
        )

    def _ask_once(self, command: str, axis: int) -> zaber.Reply | None:
        address = (self._device, axis, next(self._message_ids) % zaber.MESSAGE_IDS)
        self._link.write(zaber.encode(*address, command))
        for reply in self._link.receive(_ANSWER_S):
            if reply and (reply.device, reply.axis, reply.message_id) == address:
                return reply
        return None
