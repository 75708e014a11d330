-- A browser that signed in with a key. It counts only while that key is live.
CREATE TABLE console_session (
    -- SHA-256 of the cookie's value, which is stored nowhere.
    hash       TEXT PRIMARY KEY,
    key_hash   TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX console_session_by_expiry ON console_session (expires_at);

-- The run's job, and where that left its reports, relative to the archive. Null for a run on the command line.
ALTER TABLE day_run ADD COLUMN job TEXT;
ALTER TABLE day_run ADD COLUMN report_folder TEXT;

CREATE INDEX sweep_listing ON sweep (status, seq);
CREATE INDEX rescan_unfinished ON rescan (chain_id) WHERE next_block <= last_block;
CREATE INDEX delivery_dead ON delivery (destination, seq) WHERE state = 'dead';
