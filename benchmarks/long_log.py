"""Gives the station in the current folder a long log, made from one event of a simulated tile."""

import random
import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec

from surfgrade.daemon.config.signing_key import SigningKey
from surfgrade.daemon.process.clock import timestamp
from surfgrade.daemon.store.chain import Chain

DATABASE = "data/station.sqlite"
LONG_LOT = "long"
_KINDS_OF_FEATURES = 997


def fill_log(first, count):
    """Fill up to `count` events over the past year. `chain_all` must follow.

    Every second sample is in one long lot, and the others are in lots of 50.
    """
    with closing(sqlite3.connect(DATABASE)) as database, database:
        (last,) = database.execute("SELECT max(seq) FROM events").fetchone()
        rows = _event_rows(first, range(last + 1, count + 1))
        database.executemany("INSERT INTO events VALUES (?, ?, 'grade', ?)", rows)
        database.execute(
            "INSERT INTO samples (acquisition, sampling_order, accepted, sampled, lot, after_seq, "
            "state, line, measured_on, product, source_sha256) "
            "SELECT seq, seq, body ->> 'time', body ->> 'time', body ->> 'lot', seq - 1, "
            "'done', 'coating', 'coating', ?, ? FROM events WHERE seq > ?",
            [first.product, first.source.sha256, last],
        )
        database.execute(
            "INSERT INTO imports SELECT 'coating', CAST(acquisition || '.datx' AS BLOB), 1, 1, '', "
            "acquisition FROM samples WHERE acquisition > ?",
            [last],
        )


def add_moistures():
    """Give each lot a process value. `chain_all` must follow."""
    with closing(sqlite3.connect(DATABASE)) as database, database:
        database.execute(
            "INSERT INTO process_values (entered, lot, named_values) "
            "SELECT accepted, lot, json_object('moisture', 3 + max(acquisition) % 97 / 50.0) "
            "FROM samples WHERE lot IS NOT NULL GROUP BY lot"
        )


def chain_all():
    """Chain the records as the first start after an upgrade does. Returns wall and CPU seconds."""
    with closing(sqlite3.connect(DATABASE)) as database, database:
        database.execute("DELETE FROM chain")
        started = time.perf_counter()
        started_cpu = time.process_time()
        Chain(database, SigningKey.of_station(Path("data"))).begin(timestamp())
    return time.perf_counter() - started, time.process_time() - started_cpu


def _event_rows(first, numbers):
    rng = random.Random(0)
    features = [_scattered(first.features, rng) for _ in range(_KINDS_OF_FEATURES)]
    start = datetime.now(UTC) - timedelta(days=365)
    for seq in numbers:
        when = timestamp(start + timedelta(days=365 * seq / numbers.stop))
        event = msgspec.structs.replace(
            first,
            seq=seq,
            acquisition=seq,
            sampling_order=seq,
            time=when,
            sampled=when,
            sample_id=f"S{seq:06d}",
            lot=LONG_LOT if seq % 2 else f"L{seq // 100}",
            archive=None,
            features=rng.choice(features),
        )
        yield seq, seq, msgspec.json.encode(event).decode()


def _scattered(features, rng):
    values = {name: value and value * rng.gauss(1, 0.02) for name, value in features.items()}
    return msgspec.Raw(msgspec.json.encode(values))
