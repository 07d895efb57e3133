"""Connections for a client that several threads share."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from surfgrade.daemon.process.link import Link
from surfgrade.protocols.endpoints import Address


class LinkPool:
    """Lends each request a connection of its own, because a ZeroMQ socket cannot be shared.

    It holds as many connections as there have been requests at one time. Any thread may call it.
    """

    def __init__(self, address: Address) -> None:
        self._address = address
        self._lock = threading.Lock()
        self._idle = [Link(address)]
        self._is_closed = False

    @contextmanager
    def borrow(self) -> Iterator[Link]:
        """Lend a connection that no other thread uses until the block ends."""
        with self._lock:
            link = self._idle.pop() if self._idle else Link(self._address)
        try:
            yield link
        finally:
            with self._lock:
                if self._is_closed:
                    link.close()
                else:
                    self._idle.append(link)

    def close(self) -> None:
        """Close the idle connections now, and each of the others when it is given back."""
        with self._lock:
            self._is_closed = True
            while self._idle:
                self._idle.pop().close()
