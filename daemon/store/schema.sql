-- Format version 1, kept in PRAGMA user_version. docs/reference/storage.md describes it.

CREATE TABLE log (log_id TEXT NOT NULL);

CREATE TABLE samples (
    acquisition INTEGER PRIMARY KEY AUTOINCREMENT,
    accepted TEXT NOT NULL,
    after_seq INTEGER NOT NULL,
    request_id BLOB UNIQUE,
    state TEXT NOT NULL CHECK (state IN ('triggered', 'capturing', 'queued', 'held', 'done')),
    line TEXT,
    sample_id TEXT,
    lot TEXT,
    source_name TEXT NOT NULL DEFAULT '',
    source_sha256 TEXT,
    folder TEXT,
    files TEXT NOT NULL DEFAULT '[]',
    workers_lost INTEGER NOT NULL DEFAULT 0,
    held_for TEXT
);
CREATE INDEX open_samples ON samples (state, acquisition) WHERE state != 'done';

CREATE TABLE events (
    seq INTEGER PRIMARY KEY,
    acquisition INTEGER REFERENCES samples,
    type TEXT NOT NULL,
    body TEXT NOT NULL
);
CREATE UNIQUE INDEX one_ending ON events (acquisition) WHERE type IN ('grade', 'failed');

CREATE TABLE imports (
    name BLOB PRIMARY KEY,
    size INTEGER NOT NULL,
    modified_ns INTEGER NOT NULL,
    sha256 TEXT,
    acquisition INTEGER NOT NULL REFERENCES samples
);
