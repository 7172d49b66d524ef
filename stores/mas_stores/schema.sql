CREATE TABLE programs (
    version TEXT PRIMARY KEY,
    document BLOB NOT NULL
);

CREATE TABLE runs (
    key INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    workflow TEXT NOT NULL,
    version TEXT NOT NULL,
    status TEXT NOT NULL,
    owner TEXT,
    notices INTEGER NOT NULL,
    created_at REAL NOT NULL,
    updated_at REAL NOT NULL
);

CREATE INDEX runs_to_work_on ON runs (owner, key)
    WHERE status IN ('queued', 'running', 'cancelling');

CREATE TABLE pages (
    run INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    back INTEGER NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (run, seq)
);

CREATE TABLE waits (
    run INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    path TEXT NOT NULL,
    kind TEXT NOT NULL,
    request BLOB NOT NULL,
    answer BLOB,
    PRIMARY KEY (run, seq)
);
