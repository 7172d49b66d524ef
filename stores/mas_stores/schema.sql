-- In SQLite's types. PostgreSQL's driver widens them.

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
    created_at REAL NOT NULL,
    updated_at REAL NOT NULL,
    owner TEXT,
    home TEXT,
    due_at REAL,
    notices INTEGER NOT NULL,
    exclusive TEXT,
    top_up BLOB,
    note TEXT,
    pruned_at REAL
);

-- A run that waits for a person is in none of the partial indexes, so it slows no claim.
CREATE INDEX runs_owned ON runs (owner) WHERE owner IS NOT NULL;
CREATE INDEX runs_notified ON runs (owner, notices) WHERE owner IS NOT NULL AND notices > 0;
CREATE INDEX runs_due ON runs (workflow, due_at) WHERE due_at IS NOT NULL;
CREATE INDEX runs_due_at_home ON runs (home, due_at) WHERE due_at IS NOT NULL AND home IS NOT NULL;
CREATE INDEX runs_by_status ON runs (status, key);
CREATE INDEX runs_by_workflow ON runs (workflow, key);

CREATE TABLE labels (
    run INTEGER NOT NULL,
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (run, name)
);
CREATE INDEX labels_by_value ON labels (name, value, run);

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
    deadline REAL,
    signal TEXT,
    race INTEGER,
    outcome TEXT,
    answer BLOB,
    answer_key TEXT,
    answered_by TEXT,
    PRIMARY KEY (run, seq)
);
CREATE INDEX waits_pending ON waits (run, path) WHERE outcome IS NULL;
CREATE INDEX waits_by_kind ON waits (kind, run) WHERE outcome IS NULL;
CREATE UNIQUE INDEX waits_by_key ON waits (run, answer_key) WHERE answer_key IS NOT NULL;

CREATE TABLE signals (
    run INTEGER NOT NULL,
    number INTEGER NOT NULL,
    name TEXT NOT NULL,
    value BLOB NOT NULL,
    key TEXT,
    taken_by INTEGER,
    PRIMARY KEY (run, number)
);
CREATE INDEX signals_unread ON signals (run, name, number) WHERE taken_by IS NULL;
CREATE UNIQUE INDEX signals_by_key ON signals (run, key) WHERE key IS NOT NULL;

-- The queue for each exclusive key. The run with the lowest place holds the key.
CREATE TABLE turns (
    run INTEGER PRIMARY KEY,
    exclusive TEXT NOT NULL,
    place INTEGER NOT NULL,
    UNIQUE (exclusive, place)
);

CREATE TABLE leases (
    owner TEXT PRIMARY KEY,
    expires_at REAL NOT NULL
);

-- Keys are hashed. `last` is the highest number that an exchange under the key has had.
CREATE TABLE memory_keys (
    key TEXT PRIMARY KEY,
    erasures INTEGER NOT NULL,
    last INTEGER NOT NULL
);

CREATE TABLE memories (
    key TEXT NOT NULL,
    agent TEXT NOT NULL,
    number INTEGER NOT NULL,
    run INTEGER NOT NULL,
    size INTEGER NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (key, agent, number)
);
CREATE INDEX memories_by_run ON memories (run);
