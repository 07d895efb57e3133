"""A turntable's serial port, with a deadline on every read and write."""

import contextlib
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Generic, TypeVar

from surfgrade.drivers import advice
from surfgrade.drivers.devices import DeviceError, Disconnected, Tick, keep_waiting
from surfgrade.lazy import lazy_module
from surfgrade.protocols.lines import LineDecoder

if TYPE_CHECKING:
    import serial
else:
    serial = lazy_module("serial")

POLL_S = 0.2  # between readings of the start input; GRBL asks not to be polled faster
Reply = TypeVar("Reply")


class SerialLink(Generic[Reply]):
    """An open port that gives parsed lines. No other program can open it meanwhile."""

    def __init__(self, port: str, baud: int, parse: Callable[[str], Reply], tick: Tick) -> None:
        self.name = f"turntable on {port}"
        self.tick = tick
        self._device_file = None if "://" in port else Path(port)
        self._decoder = LineDecoder(parse)
        self._replies = deque[Reply]()
        self._next_poll = 0.0
        try:
            self._port = serial.serial_for_url(
                port, baud, timeout=0.05, write_timeout=2, exclusive=True
            )
        except (OSError, ValueError) as error:
            remedy = advice.for_serial_port(port, getattr(error, "errno", None))
            raise Disconnected(
                f"cannot open the {self.name}: {remedy}", detail=str(error)
            ) from error

    @contextlib.contextmanager
    def closing_on_error(self) -> Iterator[None]:
        """Wrap a driver's start, so that the port is free again if the start fails."""
        try:
            yield
        except BaseException:
            self._port.close()
            raise

    def close(self, safety_steps: Sequence[Callable[[], object]] = ()) -> None:
        """Make the device safe, and close the port.

        Every step is tried, in order, whatever happened in the steps before it.
        """
        self.tick = keep_waiting
        self._device_file = None  # the open port may still work, though its name has gone
        with contextlib.ExitStack() as stack:  # it calls each callback even if another raises
            stack.callback(self._port.close)
            for step in reversed(safety_steps):
                stack.callback(_ignoring_device_errors, step)

    def is_time_to_poll(self) -> bool:
        """Return True at most once in `POLL_S`."""
        now = time.monotonic()
        if now < self._next_poll:
            return False
        self._next_poll = now + POLL_S
        return True

    def write(self, data: bytes) -> None:
        """Send the bytes, or raise `Disconnected`."""
        with self._port_errors():
            if self._device_file:
                self._device_file.stat()  # its name can go before the open port shows any error
            self._port.write(data)

    def receive(self, timeout_s: float) -> Iterator[Reply]:
        """Yield replies as they come. Those that the caller leaves are kept for the next call."""
        deadline = time.monotonic() + timeout_s
        is_late = False
        while self._replies or not is_late:
            if self._replies:
                yield self._replies.popleft()
                continue
            self.tick()
            # Judged before the read, so that a pause of ours is never held against the device.
            is_late = time.monotonic() > deadline
            with self._port_errors():
                self._replies += self._decoder.feed(self._port.read(self._port.in_waiting or 1))

    @contextlib.contextmanager
    def _port_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise Disconnected(
                f"lost the {self.name}: check its cable and its power", detail=str(error)
            ) from error


def _ignoring_device_errors(step: Callable[[], object]) -> None:
    with contextlib.suppress(DeviceError):
        step()
