"""Adding, listing, removing and testing the destinations of a station's notices."""

import re
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, cast, get_args

from surfgrade.analysis.errors import InputError
from surfgrade.daemon.config.destinations import (
    DEFAULT_EVERY_MIN,
    DEFAULT_SHIFTS,
    DEFAULT_TOPICS,
    MOST_DESTINATIONS,
    NAME_PATTERN,
    Destination,
    DestinationFile,
    Entry,
    Topic,
)
from surfgrade.daemon.config.station import load_own_config
from surfgrade.daemon.plant.notices.outbox import Outbox
from surfgrade.daemon.plant.notices.wording import trial_notice
from surfgrade.daemon.process.clock import timestamp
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
        if not re.match(NAME_PATTERN, name.lower()):  # not quoted, since it may be the address
            raise InputError("a destination's name is up to 64 letters, digits and ._-")
        if not 0.01 <= every_min <= 1440:
            raise InputError(f"the time between messages is 0.01 to 1440 minutes, not {every_min}")
        for line in lines:
            if unknown := self._config.unknown_line(line):
                raise InputError(unknown)
        destination = Destination(
            name=name.lower(),
            service=delivery.service_name(url.strip()),
            added=timestamp(),
            topics=_checked_topics(topics),
            lines=list(lines),
            shifts=sorted({_time_of_day(each) for each in shifts or DEFAULT_SHIFTS}),
            every_min=every_min,
        )
        self._file.add(Entry(destination, url.strip()))
        return destination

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


def _checked_topics(topics: Sequence[str]) -> list[Topic]:
    known = get_args(Topic)
    if not topics or not set(topics) <= set(known):
        raise InputError(f"the topics must be some of {', '.join(known)}")
    return cast(list[Topic], [topic for topic in known if topic in topics])


def _time_of_day(text: str) -> str:
    try:
        return f"{datetime.strptime(text, '%H:%M'):%H:%M}"
    except ValueError as error:
        raise InputError(f"the end of a shift is a time such as 06:00, not {text!r}") from error
