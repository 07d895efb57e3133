-- From format version 1 to 2.

ALTER TABLE samples ADD COLUMN product TEXT;
ALTER TABLE samples ADD COLUMN regrading INTEGER NOT NULL DEFAULT 0;

CREATE TABLE labels (
    acquisition INTEGER NOT NULL REFERENCES samples,
    entered TEXT NOT NULL,
    grade TEXT,
    specimen TEXT
);
