"""A station's data, filled directly with samples that have ended. No line or worker runs."""

import json
from datetime import UTC, datetime

from surfgrade.daemon.config.station import load_config
from surfgrade.daemon.process.clock import Clock, timestamp
from surfgrade.daemon.store.archive import Archive, sha256_of
from surfgrade.daemon.store.database import Database

DAY_S = 86400


class SettableClock(Clock):
    """Time passes only when the test says so, and the date can be set apart from that."""

    def __init__(self):
        self.date_s = datetime(2027, 3, 1, tzinfo=UTC).timestamp()
        self.passed_s = 0.0

    def time(self):
        return self.date_s

    def monotonic(self):
        return self.passed_s

    def advance(self, duration_s):
        self.date_s += duration_s
        self.passed_s += duration_s


class StoredStation:
    def __init__(self, home, settings="format_version = 1\n"):
        self.home = home
        self.data = home / "data"
        self.config_path = home / "station.toml"
        (home / "inbox").mkdir(parents=True, exist_ok=True)
        self.config_path.write_text(settings)
        self.clock = SettableClock()
        self.database = Database(self.data)
        self.database.run("PRAGMA synchronous = OFF")
        self.archive = Archive(self.data)

    def close(self):
        self.database.__exit__()

    def config(self):
        return load_config(self.config_path)

    def add(self, size=100, days_ago=0, kind="grade", from_inbox=False):
        """Returns the sample's folder. It has one file, a.dat."""
        folder = self.archive.new_folder()
        draft = self.archive.new_draft()
        draft.write_bytes(folder.encode().ljust(size))
        file = self.archive.keep(draft, folder, "a.dat", sha256_of(draft))
        listed = json.dumps([{"name": file.name, "size": file.size, "sha256": file.sha256}])
        time = timestamp(datetime.fromtimestamp(self.clock.time() - days_ago * DAY_S, UTC))
        ((number,),) = self.database.run(
            "INSERT INTO samples (accepted, after_seq, state, line, folder, files, source_sha256) "
            "VALUES (?, 0, 'done', 'coating', ?, ?, ?) RETURNING acquisition",
            *(time, folder, listed, file.sha256),
        )
        body = json.dumps({"seq": number, "time": time})
        self.database.run("INSERT INTO events VALUES (?1, ?1, ?2, ?3)", number, kind, body)
        if from_inbox:
            self.database.run(
                "INSERT INTO imports (line, name, size, modified_ns, acquisition) "
                "VALUES ('coating', ?, ?, 0, ?)",
                *(folder, file.size, number),
            )
        return self.archive.root / folder

    def raw_states(self):
        return [row[0] for row in self.database.run("SELECT raw FROM samples ORDER BY acquisition")]
