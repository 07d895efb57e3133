"""Where notices go. The addresses hold passwords and tokens, so they are kept in a private file."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

from surfgrade.analysis.documents import load_json
from surfgrade.analysis.errors import InputError
from surfgrade.daemon.config.private_files import changing, check_closed, save_privately

DESTINATIONS = "keys/notices.json"  # in the data folder
STATE_FOLDER = "notices"  # in the data folder: what each destination still has to be sent
MOST_DESTINATIONS = 20
NAME_PATTERN = r"\A[a-z0-9][a-z0-9._-]{0,63}\Z"
Topic = Literal["alarms", "fails", "signals", "summaries", "pings"]
DEFAULT_TOPICS: tuple[Topic, ...] = ("alarms", "fails", "signals", "summaries")
DEFAULT_SHIFTS = ("06:00", "14:00", "22:00")
DEFAULT_EVERY_MIN = 5.0
_TimeOfDay = Annotated[str, Meta(pattern=r"\A([01][0-9]|2[0-3]):[0-5][0-9]\Z")]


class Destination(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What one destination is sent. It holds no secret."""

    name: Annotated[str, Meta(pattern=NAME_PATTERN)]
    service: str  # such as E-Mail
    added: str
    topics: list[Topic]
    lines: list[str]  # empty for all
    shifts: Annotated[list[_TimeOfDay], Meta(min_length=1)]  # the local times at which they end
    every_min: Annotated[float, Meta(ge=0.01, le=1440)]


class Entry(Struct, frozen=True, forbid_unknown_fields=True):
    """A destination with its secret address."""

    destination: Destination
    url: str

    def __repr__(self) -> str:
        return f"Entry({self.destination.name})"


class _File(Struct, frozen=True, forbid_unknown_fields=True):
    entries: list[Entry]
    format_version: Literal[1] = 1


class DestinationFile:
    """A station's destinations, as they are on disk now. Any process may use it."""

    def __init__(self, data: Path) -> None:
        self.path = data / DESTINATIONS
        self._states = data / STATE_FOLDER

    def entries(self) -> list[Entry]:
        """Read them all."""
        try:
            self.path.stat()
        except FileNotFoundError:
            return []
        except OSError:  # the next step says why
            pass
        check_closed(self.path)
        return read_destinations(self.path)

    def add(self, entry: Entry) -> None:
        """Add a destination, or replace the one with that name."""
        with changing(self.path.parent):
            name = entry.destination.name
            others = [each for each in self.entries() if each.destination.name != name]
            if len(others) >= MOST_DESTINATIONS:
                raise InputError(f"a station can have {MOST_DESTINATIONS} destinations at most")
            save_privately(self.path, _File([*others, entry]))

    def remove(self, name: str) -> None:
        """Remove a destination. The file goes with the last one, so that no service is started."""
        with changing(self.path.parent):
            (removed,) = self.named(name)
            others = [each for each in self.entries() if each != removed]
            if others:
                save_privately(self.path, _File(others))
            else:
                self.path.unlink()
            (self._states / f"{removed.destination.name}.json").unlink(missing_ok=True)

    def named(self, name: str | None) -> list[Entry]:
        """The destination with that name, or all of them. Raises InputError if there is none."""
        entries = self.entries()
        if not entries:
            raise InputError("notices have no destination: add one with `surfgrade notices add`")
        found = [each for each in entries if name is None or each.destination.name == name.lower()]
        if not found:
            names = ", ".join(each.destination.name for each in entries)
            raise InputError(f"no destination has that name. The destinations are: {names}")
        return found


def read_destinations(path: Path) -> list[Entry]:
    """Read a file of destinations, whoever else may read it."""
    return load_json(path, _File).entries
