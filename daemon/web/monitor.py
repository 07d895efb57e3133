"""Keeps the live view and the index up to date, and wakes the screens that wait for a change."""

import asyncio
import contextlib
import secrets
import threading
import time
from collections.abc import Callable

import msgspec
import structlog
from msgspec.structs import replace

from surfgrade.daemon.client.client import Client, Cursor
from surfgrade.daemon.config.station import Config
from surfgrade.daemon.process.link import NoAnswer, StationError
from surfgrade.daemon.store.index import IndexNotReady, SampleIndex
from surfgrade.daemon.web.live import Live, live_view

_LONGEST_WAIT_S = 2.0  # a screen is answered at least so often, so silence means a lost connection
_POLL_WATCHED_S = 0.4
_POLL_UNWATCHED_S = 1.5
_SOON_WATCHED_S = 0.005  # in which the station delivers a new event to its other subscribers
_SOON_UNWATCHED_S = 0.1  # one poll then serves all the events of a burst
_WATCHED_FOR_S = 10.0  # after a screen has last asked
_ANSWER_S = 2.0
_STALE_S = 4.0
_NO_ANSWER = "the station does not answer"
log = structlog.get_logger()


class StationMonitor:
    """Polls the station on a thread of its own. Any thread may read the latest view."""

    def __init__(self, config: Config, index: SampleIndex) -> None:
        self._config = config
        self._index = index
        self._live = Live(lost=_NO_ANSWER)
        self._polled_at = 0.0
        self._watched_at = 0.0
        self._version = ""
        self._view_of_version = self._live
        self._waiting_screens: set[Callable[[], object]] = set()
        self._poll_now = threading.Event()
        self._has_polled = threading.Event()
        self._is_stopping = False
        self._fill_failed_at: float | None = None

    def start(self) -> None:
        """Start the threads, and wait a few seconds at most for the first view."""
        for task in (self._keep_polling, self._listen_for_events):
            threading.Thread(target=task, daemon=True).start()
        self._has_polled.wait(_STALE_S)

    def now(self) -> Live:
        """The current view. It is never an old one: then it says that the station is lost."""
        if self._is_stopping:
            return Live(lost="the station is stopping")
        if time.monotonic() - self._polled_at >= _STALE_S:
            return Live(lost=_NO_ANSWER)
        return self._live

    async def after(self, version: str | None) -> tuple[str, Live]:
        """Return a version and its view as soon as it differs from `version`, or after 2 s."""
        self._watched_at = time.monotonic()
        changed = asyncio.Event()
        loop = asyncio.get_running_loop()

        def wake() -> None:
            loop.call_soon_threadsafe(changed.set)

        self._waiting_screens.add(wake)
        try:
            if version == self._version and not self._is_stopping:
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(changed.wait(), _LONGEST_WAIT_S)
        finally:
            self._waiting_screens.remove(wake)
        return self._version, self.now()

    def poll_soon(self) -> None:
        """Ask the station again without the usual pause."""
        self._poll_now.set()

    def announce_stop(self) -> None:
        """Tell the screens that the station is stopping."""
        self._is_stopping = True
        self._wake_screens()

    def poll(self, client: Client) -> None:
        """Ask the station once, and publish the view."""
        live = self._read_view(client)
        self._live = live
        self._polled_at = time.monotonic()
        self._has_polled.set()
        if live.status:  # these change all the time, and are no reason to wake a screen
            steady = replace(live.status, uptime_s=0, disk_free_bytes=0, disk_days_left=None)
            live = replace(live, status=steady)
        if live != self._view_of_version:
            self._view_of_version = live
            self._version = secrets.token_hex(4)
            self._wake_screens()

    def _wake_screens(self) -> None:
        for wake in self._waiting_screens.copy():
            wake()

    def _keep_polling(self) -> None:
        with Client(self._config, timeout_s=_ANSWER_S) as client:
            while True:
                self._poll_now.clear()
                self.poll(client)
                pause_s = _POLL_WATCHED_S if self._is_watched() else _POLL_UNWATCHED_S
                due = time.monotonic() + pause_s
                self._fill_index(until=due)
                if self._poll_now.wait(due - time.monotonic()):
                    time.sleep(_SOON_WATCHED_S if self._is_watched() else _SOON_UNWATCHED_S)

    def _is_watched(self) -> bool:
        return time.monotonic() - self._watched_at < _WATCHED_FOR_S

    def _fill_index(self, until: float) -> None:
        """A failure here is tried again later, and must not stop the live view."""
        index = self._index
        try:
            while 0 < index.share < 1 and time.monotonic() < until and not self._poll_now.is_set():
                index.fill()
        except Exception as error:
            if self._fill_failed_at != index.share:
                log.error("older samples cannot be indexed", done=index.share, reason=str(error))
            self._fill_failed_at = index.share

    def _read_view(self, client: Client) -> Live:
        try:
            return live_view(self._config, client.status(), self._index)
        except NoAnswer:
            return Live(lost=_NO_ANSWER)
        except Exception as error:
            reason = f"the station's records cannot be read: {error}"
            if reason != self._live.lost:
                is_expected = isinstance(error, StationError | IndexNotReady)
                log.error("no live view", reason=reason, exc_info=not is_expected)
            return Live(lost=reason)

    def _listen_for_events(self) -> None:
        """This only makes the next poll come sooner. A poll finds every event in the log."""
        with Client(self._config, timeout_s=_ANSWER_S) as client:
            while True:
                with contextlib.suppress(StationError, msgspec.DecodeError):
                    status = client.status()
                    for _ in client.events(Cursor(status.log_id, status.last_seq)):
                        self.poll_soon()
                time.sleep(1)
