BEGIN TRANSACTION;
CREATE TABLE events (
    seq INTEGER PRIMARY KEY,
    acquisition INTEGER REFERENCES samples,
    type TEXT NOT NULL,
    body TEXT NOT NULL
);
INSERT INTO "events" VALUES(1,1,'grade','{"type":"grade","log_id":"df90de38-0e01-474d-8e4e-c396ca7b9f93","seq":1,"time":"2027-01-02T13:56:21.511Z","station":"plant","acquisition":1,"sample_id":"A","lot":"7","source":{"name":"","sha256":null},"archive":null,"line":"coating","grade":"1","confidence":0.9,"reason":null,"features":{"P.Sq":1.0},"valid_fraction":1.0,"recipe":"raw","model":null,"simulated":false,"fields":[],"dropped_photos":{}}');
CREATE TABLE imports (
    name BLOB PRIMARY KEY,
    size INTEGER NOT NULL,
    modified_ns INTEGER NOT NULL,
    sha256 TEXT,
    acquisition INTEGER NOT NULL REFERENCES samples
);
CREATE TABLE log (log_id TEXT NOT NULL);
INSERT INTO "log" VALUES('df90de38-0e01-474d-8e4e-c396ca7b9f93');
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
INSERT INTO "samples" VALUES(1,'2027-01-02T13:56:21.510Z',0,NULL,'done','coating','A','7','',NULL,NULL,'[]',0,NULL);
INSERT INTO "samples" VALUES(2,'2027-01-02T13:56:21.512Z',1,NULL,'triggered','coating','B',NULL,'',NULL,NULL,'[]',0,NULL);
CREATE INDEX open_samples ON samples (state, acquisition) WHERE state != 'done';
CREATE UNIQUE INDEX one_ending ON events (acquisition) WHERE type IN ('grade', 'failed');
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('samples',2);
COMMIT;
PRAGMA user_version=1;
