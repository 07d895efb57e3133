"""The event log. It is the truth: what is published is only a hint that it has grown."""

import bisect
import itertools
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import msgspec

from surfgrade.daemon.store.chain import SELECT_HEAD
from surfgrade.daemon.store.database import Database
from surfgrade.protocols.events import Event, Head

_PAGE = 250
_MOST_FRESH = 16
_PAGE_BYTES = 4 << 20


@dataclass(frozen=True, slots=True)
class StoredEvent:
    """An event as JSON, ready to be sent."""

    seq: int
    type: str
    body: bytes


class EventLog:
    """Appends and reads events. Any thread may call it; `on_growth` follows each commit."""

    def __init__(self, database: Database, on_growth: Callable[[], None] = lambda: None) -> None:
        self._database = database
        self._on_growth = on_growth
        self._fresh: deque[StoredEvent] = deque(maxlen=_MOST_FRESH)
        self.log_id: str = database.run("SELECT log_id FROM log")[0][0]

    @property
    def last_seq(self) -> int:
        return int(self._database.run("SELECT coalesce(max(seq), 0) FROM events")[0][0])

    @property
    def head(self) -> Head:
        """The signed head of the chain of all records, of which the events are a part."""
        return Head(*self._database.run(SELECT_HEAD)[0])

    def append(self, event: Event) -> None:
        """Call within the transaction in which `seq` was chosen."""
        stored = StoredEvent(
            event.seq, str(event.__struct_config__.tag), msgspec.json.encode(event)
        )
        sql = "INSERT INTO events VALUES (?, ?, ?, ?)"
        self._database.run(sql, event.seq, event.acquisition, stored.type, stored.body.decode())
        self._database.after_commit(lambda: self._fresh.append(stored))
        self._database.after_commit(self._on_growth)

    def take_fresh(self) -> Iterator[StoredEvent]:
        """The events that were committed since the last call, or the last few of them.

        They come from memory, so the one thread that calls this never waits for another's commit.
        """
        while self._fresh:
            yield self._fresh.popleft()

    def after(self, seq: int) -> list[StoredEvent]:
        """The next page of events. Those of stitches are large, so it may be short."""
        sql = "SELECT seq, type, CAST(body AS BLOB) FROM events WHERE seq > ? ORDER BY seq LIMIT ?"
        page = [StoredEvent(*row) for row in self._database.run(sql, seq, _PAGE)]
        sizes = itertools.accumulate(len(event.body) for event in page)
        return page[: 1 + bisect.bisect_left(list(sizes), _PAGE_BYTES)]
