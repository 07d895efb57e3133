"""Adding, listing, removing and testing the destinations of a station's notices."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from surfgrade.analysis.errors import InputError
from surfgrade.daemon.config.destinations import (
    DEFAULT_EVERY_MIN,
    DEFAULT_SHIFTS,
    DEFAULT_TOPICS,
    MOST_DESTINATIONS,
    Destination,
    DestinationFile,
)
from surfgrade.daemon.config.station import load_own_config
from surfgrade.daemon.plant.notices.adding import new_entry
from surfgrade.daemon.plant.notices.outbox import Outbox
from surfgrade.daemon.plant.notices.wording import trial_notice
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    from surfgrade.daemon.plant.notices import delivery
else:
    delivery = lazy_module("surfgrade.daemon.plant.notices.delivery")


class Notices:
    """The destinations of the station with that config. A running station follows each change."""

    def __init__(self, config: str | PathLike[str] = "station.toml") -> None:
        self._config = load_own_config(Path(config))
        self._file = DestinationFile(Path(self._config.data))

    def add(
        self,
        name: str,
        url: str,
        *,
        topics: Sequence[str] = DEFAULT_TOPICS,
        lines: Sequence[str] = (),
        shifts: Sequence[str] = DEFAULT_SHIFTS,
        every_min: float = DEFAULT_EVERY_MIN,
    ) -> Destination:
        """Add a destination, or replace the one with that name.

        `url` is an Apprise URL, or the address of a webhook. `shifts` are the local times at which
        a summary is sent. `every_min` is the time between pings, and between messages once five
        have been sent in quick succession.
        """
        for line in lines:
            if unknown := self._config.unknown_line(line):
                raise InputError(unknown)
        entry = new_entry(name, url, topics=topics, lines=lines, shifts=shifts, every_min=every_min)
        self._file.add(entry)
        return entry.destination

    def destinations(self) -> list[Destination]:
        """List the destinations, without their addresses."""
        return [entry.destination for entry in self._file.entries()]

    def remove(self, name: str) -> None:
        """Remove a destination, with the notices that wait for it."""
        self._file.remove(name)

    def test(self, name: str | None = None) -> dict[str, str | None]:
        """Send a test from this process to one destination, or to all.

        Returns for each why the test did not arrive, or None if it was accepted.
        """
        entries = self._file.named(name)
        message = Outbox([trial_notice(time.time(), by=None)]).message(self._config.name)
        with ThreadPoolExecutor(MOST_DESTINATIONS) as pool:
            faults = pool.map(lambda entry: delivery.deliver(entry.url, message).fault, entries)
            names = [entry.destination.name for entry in entries]
            return dict(zip(names, faults, strict=True))
