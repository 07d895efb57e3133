"""A rig's two devices. The table stays connected, and the camera is opened for each set.

Whatever fails is closed and opened anew, which needs no restart. A device that is out of order is
tried again between samples, ever more rarely, and its alarm clears when it works. Only a sample can
show that a table turns again, so the alarm about a stall stays until then.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import structlog

from surfgrade.daemon.lines.line import LineContext
from surfgrade.daemon.lines.rig.config import RigConfig
from surfgrade.drivers.camera import GphotoCamera
from surfgrade.drivers.devices import (
    DeviceError,
    Disconnected,
    Output,
    Pacing,
    Tick,
    Turntable,
    blaming_device,
)
from surfgrade.drivers.grbl import GrblTurntable
from surfgrade.drivers.zaber import ZaberTurntable

_RAMP_S = 0.25
_FIRST_RETRY_S = 3.0
_LAST_RETRY_S = {"turntable": 15.0, "camera": 120.0}  # a try may cost the shutter a cycle
log = structlog.get_logger()


def open_turntable(
    config: RigConfig, tick: Tick, on_input: Callable[[bool], None]
) -> GrblTurntable | ZaberTurntable:
    table = config.turntable
    assert table
    pacing = Pacing(table.speed_deg_s, table.acceleration_deg_s2 or table.speed_deg_s / _RAMP_S)
    start_input = (str(table.start_input), on_input) if table.start_input else None
    if table.protocol == "grbl":
        return GrblTurntable(table.port, pacing, table.baud, tick, start_input)
    outputs: dict[Output, int] = {}  # a channel that is not in use may be someone else's
    if config.dose_s:
        outputs["dose"] = table.dose_output
    if config.clear_s:
        outputs["clear"] = table.clear_output
    address = (table.device, table.axis)
    return ZaberTurntable(table.port, pacing, table.baud, tick, start_input, address, outputs)


def open_camera(config: RigConfig, tick: Tick, flush: bool) -> GphotoCamera:
    lens = config.camera
    return GphotoCamera(lens.model, lens.port, lens.settings, lens.timeout_s, tick, flush)


class RigDevices:
    """Opens the turntable and the camera, and raises their alarms. For the line's thread."""

    def __init__(self, config: RigConfig, context: LineContext) -> None:
        self._config = config
        self._line = context.name
        self._alarms = context.alarms
        self._tick = context.control.tick
        self._trigger = context.trigger
        self._table: Turntable | None = None
        self._stack = ExitStack()
        self._input_was_on = True  # an input that is on at our start has not just been pressed
        self._camera_may_owe = False
        # Devices that are not known to work: when to try each, and the pause if that fails.
        self._in_doubt = dict.fromkeys(_LAST_RETRY_S, (0.0, _FIRST_RETRY_S))

    def close(self) -> None:
        self._table = None
        self._stack.close()

    def poll(self) -> None:
        """Between samples: read the input, notice what has gone, and look for what is missing."""
        try:
            with self._guarding():
                self.watch()
        except DeviceError as error:
            log.warning("turntable is opened anew", reason=str(error))
            self._in_doubt.pop("turntable", None)
        if self._table is None and "turntable" not in self._in_doubt:
            self._try("turntable")
        for source, (due, _) in list(self._in_doubt.items()):
            if time.monotonic() >= due and self._try(source):
                self._alarms.clear(source, line=self._line)

    def watch(self) -> None:
        self._tick()
        if self._table:
            with blaming_device("turntable"):
                self._table.watch()

    @contextmanager
    def table(self) -> Iterator[Turntable]:
        """Use the camera within this block."""
        with self._guarding(), blaming_device("turntable"):
            yield self._connected_table()

    @contextmanager
    def camera(self) -> Iterator[GphotoCamera]:
        with blaming_device("camera"):
            camera = open_camera(self._config, self.watch, flush=self._camera_may_owe)
        self._in_doubt.pop("camera", None)
        self._camera_may_owe = True
        with camera:
            yield camera
        self._camera_may_owe = False

    def _connected_table(self) -> Turntable:
        if self._table is None:
            self._doubt("turntable")
            with blaming_device("turntable"):
                opened = open_turntable(self._config, self._tick, self._hear)
                self._stack.push(opened.__exit__)
                self._table = opened
                opened.watch()
            del self._in_doubt["turntable"]
        return self._table

    def _try(self, source: str) -> bool:
        _, pause_s = self._in_doubt.get(source, (0.0, _FIRST_RETRY_S))
        try:
            with self._guarding():
                if source == "turntable":
                    self._connected_table()
                else:
                    with self.camera():
                        pass
        except DeviceError as error:
            if error.source == source:
                self._alarms.activate(
                    source, error.code, str(error), line=self._line, detail=error.detail
                )
            following_s = min(2 * pause_s, _LAST_RETRY_S[source])
            self._in_doubt[source] = (time.monotonic() + pause_s, following_s)
            return False
        return True

    def _doubt(self, source: str) -> None:
        self._in_doubt[source] = (time.monotonic() + _FIRST_RETRY_S, _FIRST_RETRY_S)

    @contextmanager
    def _guarding(self) -> Iterator[None]:
        """An error while the table is in use stops it, turns its outputs off and closes it."""
        try:
            yield
        except BaseException as error:
            source = error.source if isinstance(error, DeviceError) else None
            if source != "camera":  # the camera is only ever waited for with the table at rest
                self._table = None
                self._stack.__exit__(type(error), error, error.__traceback__)
            if source and (source == "camera" or isinstance(error, Disconnected)):
                self._doubt(source)
            raise

    def _hear(self, is_on: bool) -> None:
        was_on, self._input_was_on = self._input_was_on, is_on
        if is_on and not was_on:
            self._trigger("the start input")
