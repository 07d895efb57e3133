"""Between the camera driver and the child process that holds libgphoto2: JSON, one answer each."""

from surfgrade.protocols.commands import Message, Refused


class Open(Message, frozen=True):
    model: str | None
    port: str | None  # without one, the only camera on USB
    settings: dict[str, str]


class Capture(Message, frozen=True):
    stem: str


class Done(Message, frozen=True):
    files: list[str]


CameraRequest = Open | Capture
CameraAnswer = Done | Refused
