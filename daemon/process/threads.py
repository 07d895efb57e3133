"""The station's threads beside its main loop: how they are watched and stopped.

They are daemon threads. A dead network share can block a call for ever, and that must not keep
the station from ending.
"""

import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Protocol, Self, TypeVar

from surfgrade.daemon.process.clock import Clock

_JOIN_S = 5.0
T = TypeVar("T")


class Stopping(Exception):
    """Raised within a thread to end it, because the station is stopping."""


class ThreadControl:
    """Lets a long-running thread say what it is doing, show that it is alive, and be stopped."""

    def __init__(self, clock: Clock | None = None) -> None:
        self.clock = clock or Clock()
        self.activity = "idle"
        self.progress: float | None = None  # of the activity, from 0 to 1
        self.stopping = threading.Event()
        self._last_tick = self.clock.monotonic()

    @property
    def silent_for_s(self) -> float:
        """The time since the thread last called `tick` or `wait`."""
        return self.clock.monotonic() - self._last_tick

    def report(self, activity: str, progress: float | None = None) -> None:
        """Say what the thread is doing now."""
        self.activity = activity
        self.progress = progress

    def tick(self) -> None:
        """The thread calls this often. Raises Stopping when it should end."""
        self._last_tick = self.clock.monotonic()
        if self.stopping.is_set():
            raise Stopping

    def wait(self, duration_s: float) -> None:
        """Sleep. Raises Stopping as soon as the thread should end."""
        self.clock.wait(self.stopping, duration_s)
        self.tick()


class TaskRunner(Protocol):
    """Runs tasks for the main loop, one at a time and in order."""

    def submit(self, task: Callable[[], T]) -> Future[T]: ...

    @property
    def busy_for_s(self) -> float:
        """How long the present task has been running; 0 if there is none."""


class TaskThread:
    """A `TaskRunner` with a thread of its own, for work that the main loop must not wait on."""

    def __init__(self, name: str, clock: Clock) -> None:
        self._clock = clock
        self._tasks: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._task_started: float | None = None
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._tasks.put(None)
        self._thread.join(_JOIN_S)

    @property
    def busy_for_s(self) -> float:
        started = self._task_started
        return 0.0 if started is None else self._clock.monotonic() - started

    def submit(self, task: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()

        def run() -> None:
            try:
                future.set_result(task())
            except Exception as error:
                future.set_exception(error)

        self._tasks.put(run)
        return future

    def _run(self) -> None:
        while (task := self._tasks.get()) is not None:
            self._task_started = self._clock.monotonic()
            task()
            self._task_started = None
