"""Between the camera driver and the child process that holds libgphoto2: JSON over a pipe.

`Open` is answered by `Opened`; `Capture` by `Exposed` and then `Stored`. `Trouble` can take the
place of any answer, and ends the session.
"""

from surfgrade.protocols.commands import Message

CARD_IF_ANY = "auto"  # as a `capturetarget`: the card if there is one with room, else RAM


class Open(Message, frozen=True):
    """Asks the child to connect to the camera and to apply the settings."""

    model: str | None
    port: str | None  # without one, the only camera on USB
    settings: dict[str, str]
    flush: bool  # an earlier frame may still be on its way, and must be thrown away


class Opened(Message, frozen=True):
    """The camera is connected and set."""

    model: str
    held: dict[str, str]  # the settings that must not change during a set


class Capture(Message, frozen=True):
    """Asks for one frame, whose files get this path with the camera's own endings."""

    stem: str


class Exposed(Message, frozen=True):
    """The shutter has closed, so the table may move."""


class Stored(Message, frozen=True):
    """The frame's files are checked and written."""

    files: list[str]


class Trouble(Message, frozen=True):
    """The request failed."""

    reason: str  # for an operator
    spoils_set: bool = False  # whether the earlier photos are in doubt too
    detail: str | None = None  # the library's own words


CameraRequest = Open | Capture
CameraAnswer = Opened | Exposed | Stored | Trouble
