-- From format version 2 to 3.

ALTER TABLE samples ADD COLUMN measured_on TEXT;
ALTER TABLE samples ADD COLUMN reference TEXT;
ALTER TABLE samples ADD COLUMN raw TEXT NOT NULL DEFAULT 'here';
ALTER TABLE samples ADD COLUMN moved_to TEXT;

UPDATE samples SET measured_on = json_extract(body, '$.line')
FROM events WHERE events.acquisition = samples.acquisition AND type = 'grade';

DROP INDEX open_samples;
CREATE INDEX open_samples ON samples (state, regrading, acquisition) WHERE state != 'done';
CREATE INDEX named_samples ON samples (sample_id) WHERE sample_id IS NOT NULL;
CREATE INDEX reference_samples ON samples (line, reference) WHERE reference IS NOT NULL;
CREATE INDEX raw_files ON samples (raw) WHERE folder IS NOT NULL AND raw IN ('here', 'removing');
CREATE INDEX regrades ON events (acquisition) WHERE type = 'regrade';
CREATE INDEX labels_by_sample ON labels (acquisition);
CREATE INDEX imports_by_sample ON imports (acquisition);

CREATE TABLE commands (
    number INTEGER PRIMARY KEY,
    time TEXT NOT NULL,
    key TEXT,
    address TEXT NOT NULL,
    request_id BLOB NOT NULL,
    command TEXT NOT NULL,
    answer TEXT NOT NULL
);
CREATE INDEX commands_by_request ON commands (request_id);
