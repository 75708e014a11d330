-- What the reconciliation of one window must know about the others. A source is the `name` in the rules.

CREATE TABLE cut_off_window (
    source       TEXT NOT NULL,
    window_start BIGINT NOT NULL,
    window_end   BIGINT NOT NULL,
    ran_at       BIGINT NOT NULL,
    PRIMARY KEY (source, window_start, window_end)
);

-- Only the exceptions: a deposit of the window that is not here was booked in it.
CREATE TABLE cut_off_item (
    source       TEXT NOT NULL,
    window_start BIGINT NOT NULL,
    window_end   BIGINT NOT NULL,
    deposit_id   TEXT NOT NULL,
    -- in_transit or unbooked; or booked, for a deposit of an earlier window.
    state        TEXT NOT NULL,
    PRIMARY KEY (source, window_start, window_end, deposit_id)
);
CREATE INDEX cut_off_item_by_deposit ON cut_off_item (deposit_id);
