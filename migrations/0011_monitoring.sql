-- When the agreed head last changed, which tells a chain that is caught up from one that nobody can see.
ALTER TABLE chain ADD COLUMN head_moved_at BIGINT;
-- What the last audit left unexplained.
ALTER TABLE chain ADD COLUMN audit_drifts BIGINT;
-- Below this block, `block` has been thinned out.
ALTER TABLE chain ADD COLUMN thinned_below BIGINT NOT NULL DEFAULT 0;

CREATE TABLE lag_sample (
    chain_id    BIGINT NOT NULL,
    -- The start of its interval, so that several instances take one sample.
    time        BIGINT NOT NULL,
    lag_blocks  BIGINT,
    lag_seconds BIGINT,
    PRIMARY KEY (chain_id, time)
);
CREATE INDEX lag_sample_by_time ON lag_sample (time);

-- Written with the deposits, so that nobody needs to count them.
CREATE TABLE deposit_count (
    chain_id BIGINT NOT NULL,
    status   TEXT NOT NULL,
    deposits BIGINT NOT NULL,
    PRIMARY KEY (chain_id, status)
);
INSERT INTO deposit_count SELECT chain_id, status, COUNT(*) FROM deposit_record GROUP BY chain_id, status;

-- What the sweeper, which serves no metrics of its own, last knew.
CREATE TABLE sweeper_report (
    chain_id    BIGINT PRIMARY KEY,
    gas_balance TEXT NOT NULL,
    -- Addresses that were due, and had no sweep yet.
    waiting     BIGINT NOT NULL,
    -- The chain's credited deposits at the time: any more are waiting too.
    credited    BIGINT NOT NULL,
    reported_at BIGINT NOT NULL
);

CREATE INDEX day_run_by_source ON day_run (source, ran_at);
