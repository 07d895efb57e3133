"""Keeps the live view and the index up with the station, and wakes the screens that wait."""

import asyncio
import contextlib
import secrets
import threading
import time
from collections.abc import Callable

import msgspec
import structlog

from surfgrade.daemon.client.client import Client, Cursor
from surfgrade.daemon.config.station import Config
from surfgrade.daemon.process.link import NoAnswer, StationError
from surfgrade.daemon.web.index import Index
from surfgrade.daemon.web.live import Live, live_view
from surfgrade.daemon.web.problems import Problem

HOLD_S = 2.0  # the longest that a screen waits for news, so that silence soon means a lost link
_WATCHED_S, _UNWATCHED_S, _ANSWER_S, _STALE_S = 0.4, 1.5, 2.0, 4.0
_SILENT = "the station does not answer"
log = structlog.get_logger()


class Watcher:
    def __init__(self, config: Config, index: Index) -> None:
        self._config, self._index = config, index
        self._live, self._seen, self._asked = Live(_SILENT), 0.0, 0.0
        self._version, self._gist = "", self._live
        self._waiting: set[Callable[[], object]] = set()
        self._news, self._has_looked = threading.Event(), threading.Event()
        self._is_ending, self._stuck_at = False, 0

    def start(self) -> None:
        for task in (self._keep_up, self._listen):
            threading.Thread(target=task, daemon=True).start()
        self._has_looked.wait(_STALE_S)

    def now(self) -> Live:
        if self._is_ending:
            return Live("the station is stopping")
        return self._live if time.monotonic() - self._seen < _STALE_S else Live(_SILENT)

    async def after(self, version: str | None) -> tuple[str, Live]:
        """As soon as the view is another than that version, or after a while all the same."""
        self._asked, changed, loop = time.monotonic(), asyncio.Event(), asyncio.get_running_loop()
        self._waiting.add(wake := lambda: loop.call_soon_threadsafe(changed.set))
        try:
            if version == self._version and not self._is_ending:
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(changed.wait(), HOLD_S)
        finally:
            self._waiting.remove(wake)
        return self._version, self.now()

    def look_again(self) -> None:
        self._news.set()

    def end(self) -> None:
        self._is_ending = True
        self._wake()

    def _wake(self) -> None:
        for wake in self._waiting.copy():
            wake()

    def _keep_up(self) -> None:
        with Client(self._config, timeout_s=_ANSWER_S) as client:
            while True:
                self._news.clear()
                self._publish(self._look(client))
                is_watched = time.monotonic() - self._asked < 5 * HOLD_S
                due = time.monotonic() + (_WATCHED_S if is_watched else _UNWATCHED_S)
                self._fill(due)
                self._news.wait(due - time.monotonic())

    def _fill(self, due: float) -> None:
        """What fails here is tried again, and must not cost the live view."""
        try:
            while self._index.low and time.monotonic() < due and not self._news.is_set():
                self._index.fill()
        except Exception as error:
            if self._stuck_at != (low := self._index.low):
                log.error("older samples cannot be indexed", before=low, reason=str(error))
            self._stuck_at = low

    def _look(self, client: Client) -> Live:
        try:
            return live_view(self._config, client.status(), self._index)
        except NoAnswer:
            return Live(_SILENT)
        except Exception as error:
            lost = f"the station's records cannot be read: {error}"
            if lost != self._live.lost:
                is_known = isinstance(error, StationError | Problem)
                log.error("no live view", reason=lost, exc_info=not is_known)
            return Live(lost)

    def _publish(self, live: Live) -> None:
        self._live, self._seen = live, time.monotonic()
        self._has_looked.set()
        steady = live.status and msgspec.structs.replace(
            live.status, uptime_s=0, disk_free_bytes=0, disk_days_left=None
        )
        if (gist := msgspec.structs.replace(live, status=steady)) != self._gist:
            self._gist, self._version = gist, secrets.token_hex(4)
            self._wake()

    def _listen(self) -> None:
        """Only hastens the next look, which finds every event in the log anyway."""
        with Client(self._config, timeout_s=_ANSWER_S) as client:
            while True:
                with contextlib.suppress(StationError, msgspec.DecodeError):
                    status = client.status()
                    for _ in client.events(Cursor(status.log_id, status.last_seq)):
                        self._news.set()
                time.sleep(1)
