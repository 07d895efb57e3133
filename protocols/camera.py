"""Between the camera driver and the child process that holds libgphoto2: JSON over a pipe.

`Open` is answered by `Opened`; `Capture` by `Exposed` and then `Stored`. `Trouble` can take the
place of any answer, and ends the session.
"""

from surfgrade.protocols.commands import Message

CARD_IF_ANY = "auto"  # as a `capturetarget`: the card if there is one with room, else RAM


class Open(Message, frozen=True):
    model: str | None
    port: str | None  # without one, the only camera on USB
    settings: dict[str, str]
    flush: bool  # an earlier frame may still be on its way, and must be got rid of


class Opened(Message, frozen=True):
    model: str
    held: dict[str, str]  # the settings that must not change during a set


class Capture(Message, frozen=True):
    stem: str


class Exposed(Message, frozen=True):
    pass


class Stored(Message, frozen=True):
    files: list[str]


class Trouble(Message, frozen=True):
    reason: str
    spoils_set: bool = False


CameraRequest = Open | Capture
CameraAnswer = Opened | Exposed | Stored | Trouble
