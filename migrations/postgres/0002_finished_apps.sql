-- Release 0.1.0 could register the id of a finished app again, so a log may finish one id twice.
-- The writer refuses a used id. The table only follows the log, and must hold whatever that says.
CREATE INDEX finished_apps_by_id ON finished_apps (id, seq);
ALTER TABLE finished_apps DROP CONSTRAINT finished_apps_id_key, ALTER id SET STATISTICS 0;
