-- Columns for two values that queries need from inside the JSON. The database derives them, so no
-- writer sets them. A damaged row gets NULL, and is left for `evenhand verify` to report.

-- The container that started or ended, or the claim that was dropped. It is computed when it is
-- read, so that adding it does not rewrite the log.
ALTER TABLE events ADD COLUMN outcome_of TEXT GENERATED ALWAYS AS (
    CASE
        WHEN type IN ('container_started', 'container_ended') AND json_valid(data)
            THEN json_extract(data, '$.container')
        WHEN type = 'claim_dropped' AND json_valid(data)
            THEN json_extract(data, '$.claim')
    END
) VIRTUAL;

-- The app's leaf queue. It is stored, because a tenant's listing tests it in every row, and SQLite
-- can add a stored column only by copying the table.
ALTER TABLE finished_apps RENAME TO finished_apps_without_queue;
CREATE TABLE finished_apps (
    seq    INTEGER PRIMARY KEY,
    id     TEXT NOT NULL,
    queue  TEXT GENERATED ALWAYS AS (
        CASE WHEN json_valid(record) THEN json_extract(record, '$.spec.queue') END
    ) STORED,
    record TEXT NOT NULL
);
INSERT INTO finished_apps (seq, id, record) SELECT seq, id, record FROM finished_apps_without_queue;
DROP TABLE finished_apps_without_queue;
CREATE INDEX finished_apps_by_id ON finished_apps (id, seq);
