"""One reader for many stations."""

import math
import queue
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from os import PathLike

from surfgrade.daemon.client.client import Client, Cursor
from surfgrade.daemon.process.link import StationError
from surfgrade.protocols.events import Event

_AHEAD = 256
_PACE_S = 0.2


def follow(
    stations: Mapping[str, str | PathLike[str]],
    since: Mapping[str, int | Cursor] | None = None,
    timeout_s: float | None = None,
) -> Iterator[tuple[str, Event]]:
    """Every event of each station, with your name for that station, once and in its order.

    `stations` gives each name its config file. One that is away holds up no other.
    """
    deadline = math.inf if timeout_s is None else time.monotonic() + timeout_s
    news: queue.Queue[tuple[str, Event | Exception]] = queue.Queue(_AHEAD)
    stop = threading.Event()

    def hand_over(name: str, item: Event | Exception) -> bool:
        while not stop.is_set():
            with suppress(queue.Full):
                news.put((name, item), timeout=_PACE_S)
                return True
        return False

    def listen(name: str, client: Client) -> None:
        try:
            with client:
                for event in client.events((since or {}).get(name, 0), stop=stop):
                    if not hand_over(name, event):
                        return
        except Exception as error:
            hand_over(name, error)

    with ExitStack() as stack:
        stack.callback(stop.set)
        for name, config in stations.items():
            threading.Thread(target=listen, args=(name, Client(config)), daemon=True).start()
        while (left_s := deadline - time.monotonic()) > 0:
            with suppress(queue.Empty):
                name, item = news.get(timeout=min(left_s, 60))
                if isinstance(item, Exception):
                    raise StationError(f"{name}: {item}") from item
                yield name, item
