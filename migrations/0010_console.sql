-- A browser that signed in with a key. It counts only while that key is live.
CREATE TABLE console_session (
    -- SHA-256 of the cookie's value, which is stored nowhere.
    hash       TEXT PRIMARY KEY,
    key_hash   TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX console_session_by_expiry ON console_session (expires_at);

-- Where a job left the run's reports, relative to the archive. Null for a run on the command line.
ALTER TABLE day_run ADD COLUMN report_folder TEXT;

CREATE INDEX sweep_listing ON sweep (status, seq);
