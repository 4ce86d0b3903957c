-- Columns for two values that queries need from inside the JSON. The database derives them, so they
-- are also right in the rows that a leader of the last release writes during an upgrade.

-- The text at a path in a JSON document. It is NULL for a damaged document, which is left for
-- `evenhand verify` to report, and for one that holds \u0000, which Postgres cannot read. No name
-- can hold that, and names are the only free text in the documents that these columns read.
CREATE FUNCTION json_text_at(document TEXT, path TEXT[]) RETURNS TEXT
LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    RETURN document::json #>> path;
EXCEPTION WHEN data_exception THEN
    RETURN NULL;
END
$$;

-- The container that started or ended, or the claim that was dropped. A stored column would rewrite
-- the log while the leader waits, and Postgres has no virtual columns before version 18. A function
-- of the row does the same work, and is read like a column, as `events.outcome_of`.
CREATE FUNCTION outcome_of(event events) RETURNS TEXT
LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE
        WHEN event.type IN ('container_started', 'container_ended')
            THEN json_text_at(event.data, '{container}')
        WHEN event.type = 'claim_dropped'
            THEN json_text_at(event.data, '{claim}')
    END
$$;

-- The app's leaf queue. It is stored, because a tenant's listing tests it in every row.
ALTER TABLE finished_apps ADD COLUMN queue TEXT COLLATE "C"
    GENERATED ALWAYS AS (json_text_at(record, '{spec,queue}')) STORED;
