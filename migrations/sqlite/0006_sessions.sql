-- Who is signed in to the console. It is no part of the log. The id is the hash of the cookie's
-- secret, and token is the fingerprint of the token that signed in, so a row gives neither away.
CREATE TABLE sessions (
    id         TEXT PRIMARY KEY,
    token      TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);
