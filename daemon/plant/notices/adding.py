"""Checks what someone has typed for a new destination of notices."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING, cast, get_args

from surfgrade.analysis.errors import InputError
from surfgrade.daemon.config.destinations import (
    DEFAULT_EVERY_MIN,
    DEFAULT_SHIFTS,
    NAME_PATTERN,
    Destination,
    Entry,
    Topic,
)
from surfgrade.daemon.process.clock import timestamp
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    from surfgrade.daemon.plant.notices import delivery
else:
    delivery = lazy_module("surfgrade.daemon.plant.notices.delivery")


def new_entry(
    name: str,
    url: str,
    *,
    topics: Sequence[str],
    lines: Sequence[str] = (),
    shifts: Sequence[str] = DEFAULT_SHIFTS,
    every_min: float = DEFAULT_EVERY_MIN,
) -> Entry:
    """Make the entry to store, or raise InputError. The caller checks that the lines exist."""
    if not re.match(NAME_PATTERN, name.lower()):  # not quoted, since it may be the address
        raise InputError("a destination's name is up to 64 letters, digits and ._-")
    if not 0.01 <= every_min <= 1440:
        raise InputError(f"the time between messages is 0.01 to 1440 minutes, not {every_min}")
    destination = Destination(
        name=name.lower(),
        service=delivery.service_name(url.strip()),
        added=timestamp(),
        topics=_checked_topics(topics),
        lines=list(lines),
        shifts=sorted({_time_of_day(each) for each in shifts or DEFAULT_SHIFTS}),
        every_min=every_min,
    )
    return Entry(destination, url.strip())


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
