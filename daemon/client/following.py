"""Reads the events of several stations as one stream."""

import math
import queue
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from os import PathLike

from surfgrade.daemon.client.client import Client, Cursor
from surfgrade.daemon.process.link import StationError
from surfgrade.protocols.events import Event

_MOST_EVENTS_WAITING = 256
_STOP_CHECK_S = 0.2
_LONGEST_WAIT_S = 60.0


def follow(
    stations: Mapping[str, str | PathLike[str]],
    since: Mapping[str, int | Cursor] | None = None,
    timeout_s: float | None = None,
) -> Iterator[tuple[str, Event]]:
    """Yield every event of each station, once and in order, with your name for that station.

    `stations` maps each name to its config file. A station that is down does not delay the others.
    """
    deadline = math.inf if timeout_s is None else time.monotonic() + timeout_s
    cursors = since or {}
    arrivals: queue.Queue[tuple[str, Event | Exception]] = queue.Queue(_MOST_EVENTS_WAITING)
    stop = threading.Event()

    def hand_over(name: str, item: Event | Exception) -> None:
        while not stop.is_set():
            with suppress(queue.Full):
                arrivals.put((name, item), timeout=_STOP_CHECK_S)
                return

    def listen(name: str, client: Client) -> None:
        try:
            with client:
                for event in client.events(cursors.get(name, 0), stop=stop):
                    hand_over(name, event)
                    if stop.is_set():
                        return
        except Exception as error:
            hand_over(name, error)

    try:
        for name, config in stations.items():
            threading.Thread(target=listen, args=(name, Client(config)), daemon=True).start()
        while (left_s := deadline - time.monotonic()) > 0:
            try:
                name, item = arrivals.get(timeout=min(left_s, _LONGEST_WAIT_S))
            except queue.Empty:
                continue
            if isinstance(item, Exception):
                kind = type(item) if isinstance(item, StationError) else StationError
                raise kind(f"{name}: {item}") from item
            yield name, item
    finally:
        stop.set()
