"""A rig's two devices. The table stays connected, and the camera is opened for each set.

An idle camera is opened every minute, so that one which has been switched off raises its alarm.

Whatever fails is closed and opened again, which needs no restart. A device that is out of order is
tried again between samples, ever more rarely, and its alarm clears when it works. Only a sample can
show that a table turns again, so the alarm about a stall stays until then.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import structlog

from surfgrade.daemon.lines.line import LineContext
from surfgrade.daemon.lines.rig.config import RigConfig
from surfgrade.daemon.lines.rig.shutter import ShutterLog
from surfgrade.drivers.devices import (
    Camera,
    DeviceError,
    Disconnected,
    OnFrame,
    OnInput,
    Output,
    Tick,
    Turntable,
    naming_device,
)
from surfgrade.drivers.registry import CAMERAS, TURNTABLES

_CAMERA_CHECK_S = 60.0  # an idle camera is opened this often, which takes no photo
_FIRST_RETRY_S = 3.0
_LAST_RETRY_S = {"turntable": 15.0, "camera": 120.0}  # a try may cost the shutter a cycle
log = structlog.get_logger()


def open_turntable(config: RigConfig, tick: Tick, on_input: OnInput) -> Turntable:
    """Connect to the rig's turntable with the driver that its configuration names."""
    table = config.turntable
    assert table
    pulses_s: dict[Output, float] = {"dose": config.dose_s, "clear": config.clear_s}
    in_use = [output for output, duration_s in pulses_s.items() if duration_s]
    return TURNTABLES[table.protocol].open(table.driver_settings(in_use), tick, on_input)


def open_camera(
    config: RigConfig, tick: Tick, flush: bool, on_frame: OnFrame | None = None
) -> Camera:
    """Connect to the rig's camera with the driver that its configuration names."""
    settings = config.camera.driver_settings(on_frame)
    return CAMERAS[config.camera.driver].open(settings, tick, flush=flush)


class RigDevices:
    """Opens the turntable and the camera, and raises their alarms. For the line's thread."""

    def __init__(self, config: RigConfig, context: LineContext) -> None:
        self._config = config
        self._line = context.name
        self._alarms = context.alarms
        self._tick = context.control.tick
        self._monotonic = context.control.clock.monotonic
        self._trigger = context.trigger
        self._table: Turntable | None = None
        self._stack = ExitStack()
        self._input_was_on = True  # an input that is on at our start has not just been pressed
        self._time = context.control.clock.time
        self._shutter = ShutterLog(config, context.archive.root.parent, context.name)
        self._frame_may_be_pending = self._shutter.frame_may_be_pending
        # When to try each device next, and the pause if that fails.
        self._to_retry = dict.fromkeys(_LAST_RETRY_S, (0.0, _FIRST_RETRY_S))

    def close(self) -> None:
        self._table = None
        self._stack.close()

    def poll(self) -> None:
        """Between samples: read the input, notice what has gone, and look for what is missing."""
        try:
            with self._closing_table_on_error():
                self.watch()
        except DeviceError as error:
            log.warning("turntable is opened anew", reason=str(error))
            self._to_retry.pop("turntable", None)
        if self._table is None and "turntable" not in self._to_retry:
            self._try("turntable")
        for source, (due, _) in list(self._to_retry.items()):
            if self._monotonic() >= due and self._try(source):
                self._alarms.clear(source, line=self._line)

    def watch(self) -> None:
        """The `Tick` for other waits: it keeps reading the start input."""
        self._tick()
        if self._table:
            with naming_device("turntable"):
                self._table.watch()

    @contextmanager
    def table(self) -> Iterator[Turntable]:
        """Provide the table for one sample. Open the camera within this block."""
        with self._closing_table_on_error(), naming_device("turntable"):
            yield self._connected_table()

    @contextmanager
    def camera(self) -> Iterator[Camera]:
        """Open the camera for one set of photos."""
        try:
            with naming_device("camera"):
                camera = open_camera(
                    self._config,
                    self.watch,
                    flush=self._frame_may_be_pending,
                    on_frame=lambda body: self._shutter.count_frame(body, self._time()),
                )
            self._check_camera_later()
            self._frame_may_be_pending = True
            with camera:
                yield camera
            self._frame_may_be_pending = False
            self._check_camera_later()
        finally:
            self._shutter.end_session(is_complete=not self._frame_may_be_pending)
            self._report_shutter()

    def take_photo(self, stem: Path) -> None:
        """Take one photo where the table stands. The camera adds the suffix to `stem`."""
        with self._closing_table_on_error(), self.camera() as camera, naming_device("camera"):
            camera.expose(stem)
            camera.collect()
        self._alarms.clear("camera", line=self._line)

    def _report_shutter(self) -> None:
        if self._shutter.is_nearly_worn(self._time()):
            forecast = self._shutter.forecast(self._time())
            self._alarms.activate("shutter", "shutter_worn", forecast, line=self._line)
        else:
            self._alarms.clear("shutter", line=self._line)

    def _connected_table(self) -> Turntable:
        if self._table is None:
            self._retry_soon("turntable")
            with naming_device("turntable"):
                opened = open_turntable(self._config, self._tick, self._on_start_input)
                self._stack.push(opened.__exit__)
                self._table = opened
                opened.watch()
            del self._to_retry["turntable"]
        return self._table

    def _try(self, source: str) -> bool:
        _, pause_s = self._to_retry.get(source, (0.0, _FIRST_RETRY_S))
        try:
            with self._closing_table_on_error():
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
            self._to_retry[source] = (self._monotonic() + pause_s, following_s)
            return False
        return True

    def _check_camera_later(self) -> None:
        self._to_retry["camera"] = (self._monotonic() + _CAMERA_CHECK_S, _FIRST_RETRY_S)

    def _retry_soon(self, source: str) -> None:
        self._to_retry[source] = (self._monotonic() + _FIRST_RETRY_S, _FIRST_RETRY_S)

    @contextmanager
    def _closing_table_on_error(self) -> Iterator[None]:
        """An error while the table is in use stops it, turns its outputs off and closes it."""
        try:
            yield
        except BaseException as error:
            source = error.source if isinstance(error, DeviceError) else None
            if source != "camera":  # the camera is only ever waited for with the table at rest
                self._table = None
                self._stack.__exit__(type(error), error, error.__traceback__)
            if source and (source == "camera" or isinstance(error, Disconnected)):
                self._retry_soon(source)
            raise

    def _on_start_input(self, is_on: bool) -> None:
        was_on = self._input_was_on
        self._input_was_on = is_on
        if is_on and not was_on:
            self._trigger("the start input")
