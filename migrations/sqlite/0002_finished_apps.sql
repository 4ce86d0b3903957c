-- Release 0.1.0 could register the id of a finished app again, so a log may finish one id twice.
-- The writer refuses a used id. The table only follows the log, and must hold whatever that says.
ALTER TABLE finished_apps RENAME TO finished_apps_unique;
CREATE TABLE finished_apps (
    seq    INTEGER PRIMARY KEY,
    id     TEXT NOT NULL,
    record TEXT NOT NULL
);
INSERT INTO finished_apps SELECT seq, id, record FROM finished_apps_unique;
DROP TABLE finished_apps_unique;
CREATE INDEX finished_apps_by_id ON finished_apps (id, seq);
