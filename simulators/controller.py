"""What simulated turntables share: a motor, outputs, and a serial port that can have faults."""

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
from typing import NamedTuple, Self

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
    "silent": "it makes a move and obeys, but answers nothing until its port is opened again",
    "stuck_clear_relay": "the clear output goes on, but the heap stays on the table",
}
_REPLY_FAULTS = ("garbled_reply", "lost_reply", "late_reply")
_LATE_S = 1.5
_LONGEST_PAUSE_S = 0.02
_HISTORY_LENGTH = 1000

Action = Callable[[], None]


class _Timer(NamedTuple):
    due: float
    action: Action


class _Reply(NamedTuple):
    due: float
    data: bytes


class Controller(ABC):
    """A motion controller on a pseudo-terminal. A subclass adds its protocol.

    Inside a `with` block, a thread of its own serves the port. Any thread may call its public
    methods.
    """

    def __init__(
        self, link: Path, motor: Motor, faults: Mapping[str, str], on_output: Callable[[str], None]
    ) -> None:
        """`link` becomes a symlink to the port. `on_output` is told when an output goes on."""
        self.port = str(link)
        self.motor = motor
        self.faults = Faults({**SHARED_FAULTS, **faults})
        self.outputs: set[str] = set()  # which of `dose` and `clear` are on
        self.start_input = False
        self.input_reads = 0
        self.away_s = 1.0  # how long the `unplug` fault lasts
        self.latency_s = 0.0  # of each answer, as a USB adapter adds
        self.received: list[str] = []  # the last thousand lines
        self._link = link
        self._on_output = on_output
        self._lock = threading.RLock()
        self._closing = threading.Event()
        self._master: int | None = None
        self._is_open = False
        self._is_silent = False
        self._reply_fault = ""  # what happens to the next reply
        self._outgoing = deque[_Reply]()
        self._timers: list[_Timer] = []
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
        """Where the table is, whatever the controller believes."""
        with self._lock:
            return self.motor.true_angle_deg

    @property
    def is_moving(self) -> bool:
        """Whether a move is under way."""
        return self.motor.left_s > 0

    def unplug(self) -> None:
        """Remove the port, as when the USB cable is pulled."""
        with self._lock:
            if self._master is None:
                return
            self._link.unlink(missing_ok=True)
            os.close(self._master)
            self._master = None
            self._is_open = False
            self._outgoing.clear()

    def plug_in(self) -> None:
        """Make the port appear."""
        with self._lock:
            if self._master is not None:
                return
            master, port = os.openpty()
            tty.setraw(port)
            os.set_blocking(master, False)
            device = Path(os.ttyname(port))
            os.close(port)
            try:
                if self._link.is_symlink() and self._link.readlink().parent == device.parent:
                    self._link.unlink()  # left by a simulator that was killed
                self._link.symlink_to(device)
            except OSError:
                os.close(master)
                raise
            self._master = master

    @abstractmethod
    def power_cycle(self) -> None:
        """Switch the controller off and on, so that it loses its position."""

    @abstractmethod
    def _on_port_opened(self) -> None:
        """The host has opened the port."""

    @abstractmethod
    def _receive(self, character: str) -> None:
        """A character has arrived from the host."""

    def _line_as_received(self, line: str, is_move: bool) -> str:
        """Record a line. If it is a move, a fault may change it or spoil its reply."""
        self.received.append(line)
        del self.received[:-_HISTORY_LENGTH]
        if not is_move:
            return line
        self._reply_fault = next(filter(self.faults.strikes, _REPLY_FAULTS), "")
        if not self.faults.strikes("garbled_command"):
            return line
        command, _, target = line.rpartition(" ")
        first_digit = next(n for n, character in enumerate(target) if character.isdigit())
        wrong_digit = int(target[first_digit]) ^ 1
        return f"{command} {target[:first_digit]}{wrong_digit}{target[first_digit + 1 :]}"

    def _start_move(
        self, target: int, speed: float, acceleration: float, own_faults: Mapping[str, Action]
    ) -> None:
        """`own_faults` are those of this kind of controller that interrupt a move halfway."""
        if target == self.motor.count:
            self.motor.halt()
            return
        if self.faults.strikes("silent"):
            self._is_silent = True
        grip = 0.5 if self.faults.strikes("slip") else 1.0
        notices_stall = "stall" in own_faults
        if not notices_stall and self.faults.strikes("stall"):
            grip = 0.0
        self.motor.move(target, speed, acceleration, grip)
        effects = {"power_cut": self.power_cycle, "unplug": self._unplug_briefly, **own_faults}
        for name, effect in effects.items():
            if self.faults.strikes(name):
                self._after(self.motor.left_s / 2, partial(self._interrupt_move, effect))

    def _interrupt_move(self, effect: Action) -> None:
        self.motor.halt(share=0.5)  # even if this thread was kept waiting until the move's end
        effect()

    def _read_input(self) -> bool:
        self.input_reads += 1
        return self.start_input

    def _unplug_briefly(self) -> None:
        self.unplug()
        self._after(self.away_s, self.plug_in)

    def _switch(self, output: str, on: bool) -> None:
        if not on:
            self.outputs.discard(output)
        elif output not in self.outputs:
            self.outputs.add(output)
            is_stuck = output == "clear" and self.faults.strikes("stuck_clear_relay")
            if not is_stuck:
                self._on_output(output)

    def _after(self, delay_s: float, action: Action) -> None:
        self._timers.append(_Timer(time.monotonic() + delay_s, action))
        self._timers.sort(key=lambda timer: timer.due)

    def _send(self, *lines: str) -> None:
        data = "".join(f"{line}\r\n" for line in lines).encode()
        fault = self._reply_fault
        self._reply_fault = ""
        if fault == "garbled_reply":
            data = data[:1] + bytes([data[1] ^ 0x84]) + data[2:]
        if fault != "lost_reply" and self._is_open and not self._is_silent:
            delay_s = _LATE_S if fault == "late_reply" else self.latency_s
            self._outgoing.append(_Reply(time.monotonic() + delay_s, data))

    def _run(self) -> None:
        while not self._closing.is_set():
            with self._lock:
                pause_s = self._time_until_due_s()
                listening = [self._master] if self._is_open and self._master is not None else []
            with contextlib.suppress(OSError):  # unplugged meanwhile
                select.select(listening, [], [], pause_s)
            with self._lock:
                self._run_due_timers()
                self._serve_port()

    def _time_until_due_s(self) -> float:
        now = time.monotonic()
        waits_s = [queue[0].due - now for queue in (self._timers, self._outgoing) if queue]
        return max(0.0, min([_LONGEST_PAUSE_S, *waits_s]))

    def _run_due_timers(self) -> None:
        while self._timers and self._timers[0].due <= time.monotonic():
            self._timers.pop(0).action()

    def _serve_port(self) -> None:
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
            self._is_silent = False
            self._on_port_opened()
        for byte in data:
            self._receive(chr(byte))
        while self._outgoing and self._outgoing[0].due <= time.monotonic():
            with contextlib.suppress(OSError):  # a full buffer drops it, as a UART's does
                os.write(self._master, self._outgoing.popleft().data)
