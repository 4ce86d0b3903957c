-- The tables of migrations/sqlite, and one more. JSON is kept as TEXT, since JSONB would rewrite the
-- bytes that are hashed. Indexed text is compared as bytes, which no change of locale can reorder.

-- The log. Rows are only ever appended. Times are milliseconds since 1970, in UTC.
CREATE TABLE events (
    seq       BIGINT PRIMARY KEY,
    at        BIGINT NOT NULL,
    type      TEXT COLLATE "C" NOT NULL,
    version   BIGINT NOT NULL,
    actor     TEXT NOT NULL,
    data      TEXT NOT NULL,
    prev_hash TEXT NOT NULL,
    hash      TEXT NOT NULL,
    -- Copied out of data, to be indexed.
    app       TEXT COLLATE "C",
    node      TEXT COLLATE "C"
);
CREATE INDEX events_by_time ON events (at, seq);
CREATE INDEX events_by_type ON events (type, seq);
CREATE INDEX events_by_app ON events (app, seq) WHERE app IS NOT NULL;
CREATE INDEX events_by_node ON events (node, seq) WHERE node IS NOT NULL;

-- The audit tables follow from the log, and are written in the same transaction.
CREATE TABLE preemptions (
    seq          BIGINT PRIMARY KEY,
    id           TEXT COLLATE "C" NOT NULL UNIQUE,
    decided_at   BIGINT NOT NULL,
    node         TEXT COLLATE "C" NOT NULL,
    container    TEXT COLLATE "C" NOT NULL,
    app          TEXT COLLATE "C" NOT NULL,
    app_user     TEXT COLLATE "C",
    claimant_app TEXT COLLATE "C" NOT NULL,
    kind         TEXT COLLATE "C" NOT NULL,
    outcome      TEXT COLLATE "C" NOT NULL,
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
    side  TEXT COLLATE "C" NOT NULL,
    queue TEXT COLLATE "C" NOT NULL,
    seq   BIGINT NOT NULL,
    PRIMARY KEY (side, queue, seq)
);

CREATE TABLE ended_containers (
    seq    BIGINT PRIMARY KEY,
    id     TEXT COLLATE "C" NOT NULL,
    app    TEXT COLLATE "C",
    record TEXT NOT NULL
);
CREATE INDEX ended_containers_by_id ON ended_containers (id, seq);
CREATE INDEX ended_containers_by_app ON ended_containers (app, seq);

CREATE TABLE finished_apps (
    seq    BIGINT PRIMARY KEY,
    id     TEXT COLLATE "C" NOT NULL UNIQUE,
    record TEXT NOT NULL
);

-- A plan is the events from first_seq to seq.
CREATE TABLE plans (
    seq          BIGINT PRIMARY KEY,
    id           TEXT COLLATE "C" NOT NULL UNIQUE,
    first_seq    BIGINT NOT NULL,
    oldest_block BIGINT NOT NULL
);

-- A request was blocked from the event seq until the event until_seq.
CREATE TABLE blocks (
    seq       BIGINT PRIMARY KEY,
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

-- The --advertise URL of the instance that last took the lease.
CREATE TABLE leader (
    url TEXT
);
INSERT INTO leader VALUES (NULL);

-- With statistics, the planner looks for a common value by walking the primary key, and reads the
-- whole table if the value was common only long ago. Without them it takes the value's own index.
ALTER TABLE events
    ALTER type SET STATISTICS 0, ALTER app SET STATISTICS 0, ALTER node SET STATISTICS 0;
ALTER TABLE preemptions
    ALTER node SET STATISTICS 0, ALTER container SET STATISTICS 0, ALTER app SET STATISTICS 0,
    ALTER app_user SET STATISTICS 0, ALTER claimant_app SET STATISTICS 0,
    ALTER kind SET STATISTICS 0, ALTER outcome SET STATISTICS 0;
ALTER TABLE ended_containers ALTER id SET STATISTICS 0, ALTER app SET STATISTICS 0;
ALTER TABLE preemption_queues ALTER side SET STATISTICS 0, ALTER queue SET STATISTICS 0;
