"""A camera through libgphoto2. Its calls can block for minutes, so a child process makes them."""

import contextlib
import os
from pathlib import Path
from typing import Self, TypeVar

import msgspec

from surfgrade.drivers import advice
from surfgrade.drivers.devices import (
    CameraSettings,
    DeviceError,
    DeviceTimeout,
    Spoiled,
    Tick,
    keep_waiting,
)
from surfgrade.processes import ChildEnded, DeadlinePassed, ModuleChild
from surfgrade.protocols import camera

_SOURCE = "camera"
_START_S = 20.0  # for the child process to load, on top of the camera's own timeout
_CLOSE_S = 3.0
_CLOSE_AFTER_ERROR_S = 0.2
# libgphoto2 translates labels unless told not to, and keeps some settings in a file if it can.
# Here it cannot, so they last for one session, and a killed station leaves nothing behind.
_LIBRARY_VARIABLES = {"LC_ALL": "C", "XDG_CONFIG_HOME": os.devnull}
_answers: msgspec.json.Decoder[camera.CameraAnswer] = msgspec.json.Decoder(camera.CameraAnswer)
Answer = TypeVar("Answer")


class _Hung(DeviceError):
    """The camera is there, but its link does not work."""


class GphotoCamera:
    """A `Camera` of any make that libgphoto2 can control. Its errors have the source "camera"."""

    def __init__(
        self, settings: CameraSettings, tick: Tick = keep_waiting, *, flush: bool = False
    ) -> None:
        """With `flush`, a frame is taken and thrown away, and with it any that was to come."""
        self._request = camera.Open(
            model=settings.model,
            port=settings.port,
            photo_format=settings.photo_format,
            settings={name: str(value) for name, value in settings.settings.items()},
        )
        self._timeout_s = settings.timeout_s
        self._on_frame = settings.on_frame
        self._tick = tick
        self._opened = self._connect(flush)

    @classmethod
    def open(cls, settings: CameraSettings, tick: Tick, *, flush: bool) -> Self:
        return cls(settings, tick, flush=flush)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self._child.finish(_CLOSE_AFTER_ERROR_S if error_type else _CLOSE_S)

    def describe(self) -> str:
        opened = self._opened
        settings = {**opened.held, **opened.applied}
        listed = ", ".join(f"{name} {value}" for name, value in settings.items())
        shutter = "mechanical" if opened.has_moving_shutter else "electronic"
        return f"{opened.model}: {listed}, {shutter} shutter"

    def expose(self, stem: Path) -> None:
        self._count_frame(self._opened)
        self._child.send(msgspec.json.encode(camera.Capture(str(stem))))
        self._receive(camera.Exposed, "take a photo")

    def collect(self) -> list[Path]:
        stored = self._receive(camera.Stored, "deliver a photo")
        return [Path(name) for name in stored.files]

    def restart(self) -> None:
        self._child.finish(_CLOSE_AFTER_ERROR_S)
        held = self._connect(flush=True).held
        changed = [name for name, was in self._opened.held.items() if held.get(name) != was]
        if changed:
            raise Spoiled(
                f"the camera came back with another {', '.join(changed)}: "
                "check its settings, and take the sample again",
                source=_SOURCE,
            )

    def _connect(self, flush: bool) -> camera.Opened:
        """A camera on USB that hangs is reset, and gets one more try."""
        try:
            return self._start_session(flush)
        except (DeviceTimeout, _Hung):
            if not advice.is_on_usb(self._request.port):
                raise
        self._reset_usb()
        return self._start_session(flush)

    def _start_session(self, flush: bool) -> camera.Opened:
        # In its own session, Ctrl-C cannot stop the child before it has let go of the camera.
        self._child = ModuleChild(
            "surfgrade.drivers.gphoto_child", variables=_LIBRARY_VARIABLES, own_session=True
        )
        try:
            self._child.send(msgspec.json.encode(self._request))
            opened = self._receive(camera.Opened, "connect", extra_s=_START_S)
            if flush:
                self._count_frame(opened)
                self._child.send(msgspec.json.encode(camera.Flush()))
                self._receive(camera.Exposed, "take a test photo", extra_s=_START_S)
        except BaseException:
            self._child.end()
            raise
        return opened

    def _reset_usb(self) -> None:
        child = ModuleChild("surfgrade.drivers.usb_reset", variables=_LIBRARY_VARIABLES)
        try:
            child.send(msgspec.json.encode(self._request))
            with contextlib.suppress(DeadlinePassed, ChildEnded):
                child.receive(_START_S, self._tick)
        finally:
            child.end()

    def _count_frame(self, opened: camera.Opened) -> None:
        if self._on_frame:
            identity = f"{opened.model} {opened.serial_number}".strip()
            self._on_frame(identity if opened.has_moving_shutter else None)

    def _receive(self, kind: type[Answer], purpose: str, extra_s: float = 0) -> Answer:
        try:
            answer = _answers.decode(self._child.receive(self._timeout_s + extra_s, self._tick))
        except DeadlinePassed:
            raise DeviceTimeout(
                f"the camera did not {purpose} within {self._timeout_s:g} s: check that it is "
                "awake, not busy, in manual focus, and shows no message",
                source=_SOURCE,
            ) from None
        except ChildEnded:
            raise DeviceError(
                f"the camera's software crashed when asked to {purpose}: "
                "check the camera's cable, and switch the camera off and on",
                detail="the process that holds libgphoto2 ended without an answer",
                source=_SOURCE,
            ) from None
        if isinstance(answer, camera.Trouble):
            error_type: type[DeviceError] = DeviceError
            if answer.spoils_set:
                error_type = Spoiled
            elif answer.is_hung:
                error_type = _Hung
            raise error_type(
                f"the camera did not {purpose}: {answer.reason}",
                detail=answer.detail,
                source=_SOURCE,
            )
        assert isinstance(answer, kind)
        return answer
