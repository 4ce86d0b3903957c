-- The log. Rows are only ever appended. Times are milliseconds since 1970, in UTC.
CREATE TABLE events (
    seq       INTEGER PRIMARY KEY,
    at        BIGINT NOT NULL,
    type      TEXT NOT NULL,
    version   BIGINT NOT NULL,
    actor     TEXT NOT NULL,
    data      TEXT NOT NULL,
    prev_hash TEXT NOT NULL,
    hash      TEXT NOT NULL,
    -- Copied out of data, to be indexed.
    app       TEXT,
    node      TEXT
);
CREATE INDEX events_by_time ON events (at, seq);
CREATE INDEX events_by_type ON events (type, seq);
CREATE INDEX events_by_app ON events (app, seq) WHERE app IS NOT NULL;
CREATE INDEX events_by_node ON events (node, seq) WHERE node IS NOT NULL;

-- The audit tables follow from the log, and are written in the same transaction.
CREATE TABLE preemptions (
    seq          INTEGER PRIMARY KEY,
    id           TEXT NOT NULL UNIQUE,
    decided_at   BIGINT NOT NULL,
    node         TEXT NOT NULL,
    container    TEXT NOT NULL,
    app          TEXT NOT NULL,
    app_user     TEXT,
    claimant_app TEXT NOT NULL,
    kind         TEXT NOT NULL,
    outcome      TEXT NOT NULL,
    record       TEXT NOT NULL
);
CREATE INDEX preemptions_by_time ON preemptions (decided_at, seq);
CREATE INDEX preemptions_by_node ON preemptions (node, seq);
CREATE INDEX preemptions_by_container ON preemptions (container, seq);
CREATE INDEX preemptions_by_app ON preemptions (app, seq);
CREATE INDEX preemptions_by_user ON preemptions (app_user, seq) WHERE app_user IS NOT NULL;
CREATE INDEX preemptions_by_claimant ON preemptions (claimant_app, seq);
CREATE INDEX preemptions_by_kind ON preemptions (kind, seq);
CREATE INDEX preemptions_by_outcome ON preemptions (outcome, seq);

-- A row for each queue above the victim and above the claimant, root aside, so that a whole
-- subtree is read from one index in the order of the log.
CREATE TABLE preemption_queues (
    side  TEXT NOT NULL,
    queue TEXT NOT NULL,
    seq   BIGINT NOT NULL,
    PRIMARY KEY (side, queue, seq)
) WITHOUT ROWID;

CREATE TABLE ended_containers (
    seq    INTEGER PRIMARY KEY,
    id     TEXT NOT NULL,
    app    TEXT,
    record TEXT NOT NULL
);
CREATE INDEX ended_containers_by_id ON ended_containers (id, seq);
CREATE INDEX ended_containers_by_app ON ended_containers (app, seq);

CREATE TABLE finished_apps (
    seq    INTEGER PRIMARY KEY,
    id     TEXT NOT NULL UNIQUE,
    record TEXT NOT NULL
);

-- A plan is the events from first_seq to seq.
CREATE TABLE plans (
    seq          INTEGER PRIMARY KEY,
    id           TEXT NOT NULL UNIQUE,
    first_seq    BIGINT NOT NULL,
    oldest_block BIGINT NOT NULL
);

-- A request was blocked from the event seq until the event until_seq.
CREATE TABLE blocks (
    seq       INTEGER PRIMARY KEY,
    until_seq BIGINT,
    record    TEXT NOT NULL
);

-- The state after the event seq, in parts that are each written in a transaction of their own.
-- Parts count from 1. Part 0 is written last and completes the snapshot: its data holds the format
-- number, the log's hash at seq and a checksum of the other parts.
CREATE TABLE snapshots (
    seq  BIGINT NOT NULL,
    part BIGINT NOT NULL,
    data TEXT NOT NULL,
    PRIMARY KEY (seq, part)
);
