-- The event seq changed why a small class of requests was blocked, and this request was a member.
-- It was then blocked for reason until the event until_seq or, with no reason, no longer blocked.
CREATE TABLE class_members (
    seq       BIGINT NOT NULL,
    app       TEXT NOT NULL,
    request   TEXT NOT NULL,
    reason    TEXT,
    until_seq BIGINT,
    PRIMARY KEY (seq, app, request)
) WITHOUT ROWID;
CREATE INDEX class_members_by_app ON class_members (app, seq);

-- The event seq did the same for a large class, among the apps of a leaf that the events first_app
-- to last_app registered.
CREATE TABLE large_classes (
    queue     TEXT NOT NULL,
    seq       BIGINT NOT NULL,
    first_app BIGINT NOT NULL,
    last_app  BIGINT NOT NULL,
    PRIMARY KEY (queue, seq)
) WITHOUT ROWID;
