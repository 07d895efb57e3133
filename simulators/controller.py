"""What simulated turntables share: a motor, outputs, and a pseudo-terminal with a bad cable."""

import contextlib
import os
import select
import threading
import time
import tty
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Self

from surfgrade.simulators.faults import Faults
from surfgrade.simulators.motor import Motor

SHARED_FAULTS = {
    "garbled_reply": "a byte of the answer to a move is wrong",
    "garbled_command": "a digit of a move's target arrives wrong",
    "lost_reply": "the answer to a move never arrives",
    "late_reply": "the answer to a move comes 1.5 s late",
    "stall": "the table does not turn during a move",
    "slip": "the table turns half of a move, unnoticed by the controller",
    "power_cut": "the controller restarts in mid-move, and loses its position",
    "unplug": "the port vanishes in mid-move, and returns after a second",
}
_LATE_S = 1.5


class Controller(ABC):
    def __init__(
        self, link: Path, motor: Motor, faults: Mapping[str, str], on_output: Callable[[str], None]
    ) -> None:
        """`link` becomes a symlink to the port. `on_output` hears `dose` and `clear` go on."""
        self.port, self.motor, self.faults = str(link), motor, Faults({**SHARED_FAULTS, **faults})
        self.outputs: set[str] = set()
        self.start_input, self.input_reads = False, 0
        self.away_s = 1.0  # how long the `unplug` fault lasts
        self.latency_s = 0.0  # of each answer, as a USB adapter adds
        self.received: list[str] = []  # the last thousand lines
        self._link, self._on_output = link, on_output
        self._lock, self._closing = threading.RLock(), threading.Event()
        self._master: int | None = None
        self._is_open, self._spoiling = False, ""
        self._outgoing = deque[tuple[float, bytes]]()
        self._timers: list[tuple[float, Callable[[], None]]] = []
        self._thread = threading.Thread(target=self._run, name="turntable simulator")

    def __enter__(self) -> Self:
        self.plug_in()
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._thread.join()
        self.unplug()

    @property
    def true_angle_deg(self) -> float:
        with self._lock:
            return self.motor.true_angle_deg

    @property
    def is_moving(self) -> bool:
        return self.motor.left_s > 0

    def unplug(self) -> None:
        with self._lock:
            if self._master is not None:
                self._link.unlink(missing_ok=True)
                os.close(self._master)
                self._master, self._is_open = None, False
                self._outgoing.clear()

    def plug_in(self) -> None:
        with self._lock:
            if self._master is not None:
                return
            master, port = os.openpty()
            tty.setraw(port)
            os.set_blocking(master, False)
            name, link = Path(os.ttyname(port)), self._link
            os.close(port)
            try:
                if link.is_symlink() and link.readlink().parent == name.parent:
                    link.unlink()  # left by a simulator that was killed
                link.symlink_to(name)
            except OSError:
                os.close(master)
                raise
            self._master = master

    @abstractmethod
    def power_cycle(self) -> None: ...

    @abstractmethod
    def _opened(self) -> None:
        """The host has opened the port."""

    @abstractmethod
    def _take(self, character: str) -> None: ...

    def _heard(self, line: str, is_move: bool) -> str:
        """The line as the controller gets it."""
        self.received[:] = [*self.received[-999:], line]
        if is_move:
            spoilers = ("garbled_reply", "lost_reply", "late_reply")
            self._spoiling = next(filter(self.faults.strikes, spoilers), "")
            if self.faults.strikes("garbled_command"):
                head, _, tail = line.rpartition(" ")
                at = next(n for n, character in enumerate(tail) if character.isdigit())
                return f"{head} {tail[:at]}{int(tail[at]) ^ 1}{tail[at + 1 :]}"
        return line

    def _start_move(
        self,
        target: int,
        speed: float,
        acceleration: float,
        mishaps: Mapping[str, Callable[[], None]],
    ) -> None:
        """`mishaps` are the faults of this kind of controller that strike in mid-move."""
        if target == self.motor.count:
            self.motor.halt()
            return
        grip = 0.5 if self.faults.strikes("slip") else 1.0
        if "stall" not in mishaps and self.faults.strikes("stall"):
            grip = 0.0
        self.motor.move(target, speed, acceleration, grip)
        mishaps = {"power_cut": self.power_cycle, "unplug": self._drop_out, **mishaps}
        for name in filter(self.faults.strikes, mishaps):
            self._after(self.motor.left_s / 2, partial(self._interrupt, mishaps[name]))

    def _interrupt(self, mishap: Callable[[], None]) -> None:
        self.motor.halt(share=0.5)  # even if this thread was kept waiting until the move's end
        mishap()

    def _read_input(self) -> bool:
        self.input_reads += 1
        return self.start_input

    def _drop_out(self) -> None:
        self.unplug()
        self._after(self.away_s, self.plug_in)

    def _switch(self, output: str, on: bool) -> None:
        if not on:
            self.outputs.discard(output)
        elif output not in self.outputs:
            self.outputs.add(output)
            self._on_output(output)

    def _after(self, delay_s: float, action: Callable[[], None]) -> None:
        self._timers.append((time.monotonic() + delay_s, action))
        self._timers.sort(key=lambda timer: timer[0])

    def _send(self, *lines: str) -> None:
        data = "".join(f"{line}\r\n" for line in lines).encode()
        spoiling, self._spoiling = self._spoiling, ""
        if spoiling == "garbled_reply":
            data = data[:1] + bytes([data[1] ^ 0x84]) + data[2:]
        if spoiling != "lost_reply" and self._is_open:
            delay_s = _LATE_S if spoiling == "late_reply" else self.latency_s
            self._outgoing.append((time.monotonic() + delay_s, data))

    def _run(self) -> None:
        while not self._closing.is_set():
            with self._lock:
                due = [queue[0][0] for queue in (self._timers, self._outgoing) if queue]
                pause_s = max(0.0, min([0.02, *(at - time.monotonic() for at in due)]))
                listening = [self._master] if self._is_open and self._master is not None else []
            with contextlib.suppress(OSError):  # unplugged meanwhile
                select.select(listening, [], [], pause_s)
            with self._lock:
                self._serve()

    def _serve(self) -> None:
        while self._timers and self._timers[0][0] <= time.monotonic():
            self._timers.pop(0)[1]()
        if self._master is None:
            return
        try:
            data = os.read(self._master, 128)
        except BlockingIOError:
            data = b""
        except OSError:  # nobody has the port open
            self._is_open = False
            self._outgoing.clear()
            return
        if not self._is_open:
            self._is_open = True
            self._opened()
        for byte in data:
            self._take(chr(byte))
        while self._outgoing and self._outgoing[0][0] <= time.monotonic():
            with contextlib.suppress(OSError):  # a full buffer drops it, as a UART's does
                os.write(self._master, self._outgoing.popleft()[1])
