"""What a kind of line gives to `surfgrade check`. See `LineConfig.checks`."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from surfgrade.protocols.events import Alarm


class Check(NamedTuple):
    """One part to try.

    `attempt` returns what it has found. Or it raises a DeviceError or an InputError, which says
    what is wrong and how to fix it.
    """

    part: str
    attempt: Callable[[], str]


@dataclass(frozen=True, slots=True, kw_only=True)
class CheckContext:
    """What the checks of one line may use."""

    name: str
    data: Path  # the station's data folder, which need not exist yet
    may_move: bool  # the user has allowed devices to move
    # The line's alarms if the station is running, and then its devices must not be opened.
    alarms: list[Alarm] | None
    start_simulators: Callable[[Any], Any]  # takes the line's settings; returns a context manager
    resources: ExitStack  # closed after the line's last check
