"""A camera through libgphoto2. Its calls can block for minutes, so a child process makes them."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Self, TypeVar

import msgspec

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

# The settings of the published powder method.
PAPER_SETTINGS = {
    "capturetarget": camera.CARD_IF_ANY,
    "autofocus": "Off",
    "expprogram": "M",
    "imagequality": "NEF (Raw)",
    "autoiso": "Off",
    "iso": "64",
    "whitebalance": "Automatic",
    "capturemode": "Single Shot",
}
_SOURCE = "camera"
_START_S = 20.0  # for the child process to load, on top of the camera's own timeout
_CLOSE_S = 3.0
_CLOSE_AFTER_ERROR_S = 0.2
# libgphoto2 translates labels unless told not to, and keeps some settings in a file if it can.
# Here it cannot, so they last for one session, and a killed station leaves nothing behind.
_LIBRARY_VARIABLES = {"LC_ALL": "C", "XDG_CONFIG_HOME": os.devnull}
_answers: msgspec.json.Decoder[camera.CameraAnswer] = msgspec.json.Decoder(camera.CameraAnswer)
Answer = TypeVar("Answer")


class GphotoCamera:
    """A `Camera` of any make that libgphoto2 can control. Its errors have the source "camera"."""

    def __init__(
        self,
        model: str | None,
        port: str | None,
        settings: Mapping[str, str | int],
        timeout_s: float,
        tick: Tick = keep_waiting,
        flush: bool = False,
    ) -> None:
        """`settings` replace those in `PAPER_SETTINGS`. An empty value leaves a setting alone.

        With `flush`, a frame is taken and thrown away, and with it any that was still to come.
        """
        merged = {**PAPER_SETTINGS, **settings}
        wanted = {name: str(value) for name, value in merged.items() if value != ""}
        self._request = camera.Open(model=model, port=port, settings=wanted, flush=flush)
        self._timeout_s = timeout_s
        self._tick = tick
        self._opened = self._connect(self._request)

    @classmethod
    def open(cls, settings: CameraSettings, tick: Tick, *, flush: bool) -> Self:
        return cls(
            settings.model, settings.port, settings.settings, settings.timeout_s, tick, flush
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self._child.finish(_CLOSE_AFTER_ERROR_S if error_type else _CLOSE_S)

    def describe(self) -> str:
        held = ", ".join(f"{name} {value}" for name, value in self._opened.held.items())
        return f"{self._opened.model}: {held}"

    def expose(self, stem: Path) -> None:
        self._child.send(msgspec.json.encode(camera.Capture(str(stem))))
        self._receive(camera.Exposed, "take a photo")

    def collect(self) -> list[Path]:
        stored = self._receive(camera.Stored, "deliver a photo")
        return [Path(name) for name in stored.files]

    def restart(self) -> None:
        self._child.finish(_CLOSE_AFTER_ERROR_S)
        held = self._connect(msgspec.structs.replace(self._request, flush=True)).held
        changed = [name for name, was in self._opened.held.items() if held.get(name) != was]
        if changed:
            raise Spoiled(
                f"the camera came back with another {', '.join(changed)}: "
                "check its settings, and take the sample again",
                source=_SOURCE,
            )

    def _connect(self, request: camera.Open) -> camera.Opened:
        # In its own session, Ctrl-C cannot stop the child before it has let go of the camera.
        self._child = ModuleChild(
            "surfgrade.drivers.gphoto_child", variables=_LIBRARY_VARIABLES, own_session=True
        )
        try:
            self._child.send(msgspec.json.encode(request))
            purpose = "take a test photo" if request.flush else "connect"
            return self._receive(camera.Opened, purpose, extra_s=_START_S)
        except BaseException:
            self._child.end()
            raise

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
            error_type = Spoiled if answer.spoils_set else DeviceError
            raise error_type(
                f"the camera did not {purpose}: {answer.reason}",
                detail=answer.detail,
                source=_SOURCE,
            )
        assert isinstance(answer, kind)
        return answer
