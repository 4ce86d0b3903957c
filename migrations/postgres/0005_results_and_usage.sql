-- The tables below hold what the log says up to the event seq. An instance that finds it short of
-- the log's end fills them, as at its first start or behind a leader of an earlier release.
CREATE TABLE backfill (
    seq BIGINT NOT NULL
);
INSERT INTO backfill VALUES (0);

-- How the app that the event seq registered ended, with the columns that apps are searched by.
CREATE TABLE app_results (
    seq          BIGINT PRIMARY KEY,
    id           TEXT COLLATE "C" NOT NULL,
    app_user     TEXT COLLATE "C",
    result       TEXT COLLATE "C" NOT NULL,
    finished_seq BIGINT NOT NULL,
    record       TEXT NOT NULL
);
CREATE INDEX app_results_by_user ON app_results (app_user, seq) WHERE app_user IS NOT NULL;
CREATE INDEX app_results_by_result ON app_results (result, seq);
-- A search for part of an id reads this alone, in the order of the log.
CREATE INDEX app_results_ids ON app_results (seq, id);

-- A row for a finished app's leaf and each queue above it, root aside, so that a whole subtree is
-- read from one index in the order of the log.
CREATE TABLE app_queues (
    queue TEXT COLLATE "C" NOT NULL,
    seq   BIGINT NOT NULL,
    PRIMARY KEY (queue, seq)
);

-- The last reading of the meter that the event seq opened for a user in a leaf. The day is its
-- first millisecond, and app_user is empty for the apps that have no user.
CREATE TABLE meters (
    day      BIGINT NOT NULL,
    seq      BIGINT NOT NULL,
    queue    TEXT COLLATE "C" NOT NULL,
    app_user TEXT COLLATE "C" NOT NULL,
    record   TEXT NOT NULL,
    PRIMARY KEY (day, seq, queue, app_user)
);

-- Every reading of each meter, for a period that begins or ends within a day.
CREATE TABLE meter_readings (
    seq      BIGINT NOT NULL,
    queue    TEXT COLLATE "C" NOT NULL,
    app_user TEXT COLLATE "C" NOT NULL,
    at       BIGINT NOT NULL,
    record   TEXT NOT NULL,
    PRIMARY KEY (seq, queue, app_user, at)
);

-- Without statistics, the planner takes a value's own index however common the value once was.
ALTER TABLE app_results ALTER app_user SET STATISTICS 0, ALTER result SET STATISTICS 0;
ALTER TABLE app_queues ALTER queue SET STATISTICS 0;
