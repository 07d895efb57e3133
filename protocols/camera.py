"""Between the camera driver and the child process that holds libgphoto2: JSON over a pipe.

`Open` is answered by `Opened`, `Capture` by `Exposed` and then `Stored`, and `Flush` by `Exposed`.
`Trouble` can take the place of any answer, and ends the session.
"""

from surfgrade.protocols.commands import Message

CARD_IF_ANY = "auto"  # as a `capturetarget`: the card if there is one with room, else RAM


class Open(Message, frozen=True):
    """Asks the child to connect to the camera and to apply the settings."""

    model: str | None
    port: str | None  # without one, the only camera on USB
    photo_format: str  # raw, jpeg or raw+jpeg
    settings: dict[str, str]  # these replace the profile's; an empty value leaves one alone


class Opened(Message, frozen=True):
    """The camera is connected and set."""

    model: str
    serial_number: str
    has_moving_shutter: bool
    applied: dict[str, str]  # every setting that was made, as it was read back
    held: dict[str, str]  # the settings that must not change during a set


class Capture(Message, frozen=True):
    """Asks for one frame, whose files get this path with the camera's own endings."""

    stem: str


class Flush(Message, frozen=True):
    """Asks for a frame that is thrown away, and with it any that is still on its way."""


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
    is_hung: bool = False  # whether the camera is there, but its link does not work


CameraRequest = Open | Capture | Flush
CameraAnswer = Opened | Exposed | Stored | Trouble
