-- From format version 3 to 4.

-- SQLite cannot change a CHECK constraint, so the table of samples is made anew.
CREATE TABLE new_samples (
    acquisition INTEGER PRIMARY KEY AUTOINCREMENT,
    accepted TEXT NOT NULL,
    after_seq INTEGER NOT NULL,
    request_id BLOB UNIQUE,
    state TEXT NOT NULL
        CHECK (state IN ('triggered', 'capturing', 'queued', 'held', 'measured', 'done')),
    line TEXT NOT NULL,
    triggered INTEGER NOT NULL DEFAULT 1,
    sample_id TEXT,
    lot TEXT,
    product TEXT,
    reference TEXT,
    sampled TEXT,
    sampling_order INTEGER,
    input TEXT,
    input_incomplete INTEGER NOT NULL DEFAULT 0,
    source_name TEXT NOT NULL DEFAULT '',
    source_sha256 TEXT,
    folder TEXT,
    files TEXT NOT NULL DEFAULT '[]',
    workers_lost INTEGER NOT NULL DEFAULT 0,
    held_for TEXT,
    result TEXT,
    regrading INTEGER NOT NULL DEFAULT 0,
    measured_on TEXT,
    raw TEXT NOT NULL DEFAULT 'here',
    moved_to TEXT
);

-- Format 3 had two lines: photos came from `powder`, and all files from the inbox of `coating`.
-- Only the kind of input can be told here. upgrade.py adds the settings when the station starts.
INSERT INTO new_samples
SELECT
    acquisition, accepted, after_seq, request_id, state,
    coalesce(measured_on, line, 'coating'),
    line IS NOT NULL,
    sample_id, lot, product, reference,
    iif(state = 'triggered', NULL, accepted),
    iif(state = 'triggered', NULL, acquisition),
    CASE
        WHEN folder IS NULL THEN NULL
        WHEN line = 'powder' THEN json_object('kind', 'photos')
        WHEN json_array_length(files) > 1
            THEN json_object('kind', 'stitch', 'fields', json_array_length(files))
        ELSE json_object('kind', 'surface')
    END,
    folder IS NOT NULL,
    source_name, source_sha256, folder, files, workers_lost, held_for, NULL,
    regrading, measured_on, raw, moved_to
FROM samples;

-- A restored station has skipped numbers, which must stay unused.
DELETE FROM sqlite_sequence WHERE name = 'new_samples';
UPDATE sqlite_sequence SET name = 'new_samples' WHERE name = 'samples';
DROP TABLE samples;
ALTER TABLE new_samples RENAME TO samples;

CREATE INDEX open_samples ON samples (state, regrading, sampling_order) WHERE state != 'done';
CREATE INDEX named_samples ON samples (sample_id) WHERE sample_id IS NOT NULL;
CREATE INDEX reference_samples ON samples (line, reference, sampling_order)
    WHERE reference IS NOT NULL;
CREATE INDEX raw_files ON samples (raw) WHERE folder IS NOT NULL AND raw IN ('here', 'removing');
CREATE UNIQUE INDEX samples_in_order ON samples (sampling_order);
CREATE INDEX samples_by_line ON samples (line, sampling_order);
CREATE INDEX incomplete_inputs ON samples (acquisition) WHERE input_incomplete;

-- Each line has its own inbox.
CREATE TABLE new_imports (
    line TEXT NOT NULL,
    name BLOB NOT NULL,
    size INTEGER NOT NULL,
    modified_ns INTEGER NOT NULL,
    sha256 TEXT,
    acquisition INTEGER NOT NULL REFERENCES samples,
    PRIMARY KEY (line, name)
);
INSERT INTO new_imports SELECT 'coating', name, size, modified_ns, sha256, acquisition FROM imports;
DROP TABLE imports;
ALTER TABLE new_imports RENAME TO imports;
CREATE INDEX imports_by_sample ON imports (acquisition);

-- The model files that the station has read. If one of them goes missing, its samples wait.
CREATE TABLE model_files (path BLOB PRIMARY KEY);

-- The mass of a heap, if its trigger stated one.
ALTER TABLE samples ADD COLUMN dose_g REAL;

-- The lines that are on hold.
CREATE TABLE line_holds (line TEXT PRIMARY KEY, since TEXT NOT NULL, held_by TEXT, reason TEXT);

-- The folder that each line has watched before. A NULL place stands for any folder.
CREATE TABLE inboxes (line TEXT PRIMARY KEY, place BLOB, usual_text_lines INTEGER);
INSERT INTO inboxes (line) SELECT 'coating' WHERE EXISTS (SELECT 1 FROM samples);

-- The files in an inbox that are no samples. `reason` is 'old' or 'companion'.
CREATE TABLE passed_over (
    line TEXT NOT NULL,
    name BLOB NOT NULL,
    size INTEGER NOT NULL,
    modified_ns INTEGER NOT NULL,
    reason TEXT NOT NULL,
    PRIMARY KEY (line, name)
);

-- A file that was moved or renamed is found again by its size and time, or by its content.
CREATE INDEX imports_by_size ON imports (line, size, modified_ns);
CREATE INDEX imports_by_content ON imports (line, sha256);
CREATE INDEX passed_over_by_size ON passed_over (line, size, modified_ns);

-- The chain of records, and its signed head: see chain.py, which also fills them.
CREATE TABLE chain (
    number INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,
    row INTEGER NOT NULL,
    hash BLOB NOT NULL
);
ALTER TABLE log ADD COLUMN head_records INTEGER NOT NULL DEFAULT 0;
ALTER TABLE log ADD COLUMN head_sha256 TEXT NOT NULL DEFAULT '';
ALTER TABLE log ADD COLUMN head_key TEXT NOT NULL DEFAULT '';
ALTER TABLE log ADD COLUMN head_signature TEXT NOT NULL DEFAULT '';
-- When the log was upgraded or restored.
CREATE TABLE log_notes (number INTEGER PRIMARY KEY, time TEXT NOT NULL, note TEXT NOT NULL);

-- Every version of every product. `body` is the JSON of protocols/products.py's Product.
CREATE TABLE product_versions (
    number INTEGER PRIMARY KEY,
    line TEXT NOT NULL,
    name_key TEXT NOT NULL,
    version INTEGER NOT NULL,
    body TEXT NOT NULL,
    UNIQUE (line, name_key, version)
);

-- A line's last row gives its current lot and product.
CREATE TABLE changeovers (
    number INTEGER PRIMARY KEY,
    time TEXT NOT NULL,
    changed_by TEXT,
    line TEXT NOT NULL,
    lot TEXT,
    product TEXT
);
CREATE INDEX changeovers_by_line ON changeovers (line, number);

-- Each row is for a sample or for a lot. `named_values` is a JSON object.
CREATE TABLE process_values (
    number INTEGER PRIMARY KEY,
    entered TEXT NOT NULL,
    entered_by TEXT,
    acquisition INTEGER REFERENCES samples,
    lot TEXT,
    named_values TEXT NOT NULL
);
CREATE INDEX values_by_sample ON process_values (acquisition) WHERE acquisition IS NOT NULL;
CREATE INDEX values_by_lot ON process_values (lot) WHERE lot IS NOT NULL;
CREATE INDEX samples_by_lot ON samples (trim(lot));
CREATE INDEX corrections_by_lot ON events (trim(json_extract(body, '$.correction.lot')))
    WHERE type = 'regrade';

-- A sample's place in a repeatability study; and who asked for its regrade and why, as JSON.
ALTER TABLE samples ADD COLUMN repeat INTEGER;
ALTER TABLE samples ADD COLUMN regrade_request TEXT;

-- The samples of a large regrade that are still to be queued, each with its `regrade_request`.
CREATE TABLE regrade_backlog (acquisition INTEGER PRIMARY KEY, request TEXT NOT NULL);

-- Each panellist's own grades. What they give together is added to `labels`.
CREATE TABLE panellist_entries (
    number INTEGER PRIMARY KEY,
    acquisition INTEGER NOT NULL REFERENCES samples,
    entered TEXT NOT NULL,
    panellist TEXT NOT NULL,
    grade TEXT
);
CREATE INDEX panellist_entries_by_sample ON panellist_entries (acquisition);
