"""A camera through python-gphoto2, whose calls can block for minutes: so a child makes them."""

import contextlib
import os
import subprocess
import tempfile
import time
from collections.abc import Mapping
from multiprocessing import Pipe
from pathlib import Path
from typing import Self

import msgspec

from surfgrade.drivers.devices import DeviceError, DeviceTimeout, Tick, keep_waiting
from surfgrade.drivers.processes import end, python_module
from surfgrade.protocols.camera import CameraAnswer, CameraRequest, Capture, Open
from surfgrade.protocols.commands import Refused

PAPER_SETTINGS = {
    "capturetarget": "Internal RAM",
    "autofocus": "Off",
    "imagequality": "NEF (Raw)",
    "autoiso": "Off",
    "iso": "64",
    "whitebalance": "Automatic",
    "capturemode": "Single Shot",
}
_START_S = 20.0
_answers: msgspec.json.Decoder[CameraAnswer] = msgspec.json.Decoder(CameraAnswer)


class GphotoCamera:
    def __init__(
        self,
        model: str | None,
        port: str | None,
        settings: Mapping[str, str],
        timeout_s: float,
        tick: Tick = keep_waiting,
    ) -> None:
        """`settings` go over the paper's; an empty value leaves that one as the camera has it."""
        self._timeout_s, self._tick = timeout_s, tick
        with contextlib.ExitStack() as stack:
            # libgphoto2 keeps some settings in a file, and translates labels unless told not to.
            home = stack.enter_context(tempfile.TemporaryDirectory(prefix="surfgrade-camera-"))
            self._pipe, theirs = Pipe()
            stack.enter_context(self._pipe)
            with theirs:
                self._child = subprocess.Popen(
                    [*python_module("surfgrade.drivers.gphoto_child"), str(theirs.fileno())],
                    env={**os.environ, "XDG_CONFIG_HOME": home, "LC_ALL": "C"},
                    stdin=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,  # the library prints there, amid our JSON logs
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,
                )
            stack.callback(end, self._child)
            wanted = {
                name: value for name, value in {**PAPER_SETTINGS, **settings}.items() if value
            }
            self._ask(Open(model, port, wanted), "connect", _START_S + timeout_s)
            self._stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        with self._stack, contextlib.suppress(subprocess.TimeoutExpired):
            self._pipe.close()  # on this the child closes its session with the camera
            self._child.wait(0.2 if error_type else 3)

    def capture(self, stem: Path) -> list[Path]:
        return self._ask(Capture(str(stem)), "deliver a photo", self._timeout_s)

    def _ask(self, request: CameraRequest, purpose: str, timeout_s: float) -> list[Path]:
        deadline = time.monotonic() + timeout_s
        try:
            self._pipe.send_bytes(msgspec.json.encode(request))
            while not self._pipe.poll(0.1):
                self._tick()
                if time.monotonic() > deadline:
                    raise DeviceTimeout(
                        f"the camera did not {purpose} within {timeout_s:g} s: check that it is "
                        "awake, in manual focus, and shows no message"
                    )
            answer = _answers.decode(self._pipe.recv_bytes())
        except (EOFError, OSError) as error:
            raise DeviceError(f"libgphoto2 crashed when asked to {purpose}") from error
        if isinstance(answer, Refused):
            raise DeviceError(f"the camera did not {purpose}: {answer.reason}")
        return [Path(name) for name in answer.files]
