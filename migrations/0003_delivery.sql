-- Events up to this `seq` have been pruned from local_message.
ALTER TABLE deployment ADD COLUMN pruned_seq BIGINT NOT NULL DEFAULT 0;

-- A webhook or a broker.
CREATE TABLE destination (
    name          TEXT PRIMARY KEY,
    -- 0 once it has left the configuration. It resumes where it was if it comes back.
    configured    BIGINT NOT NULL,
    -- Each event up to here is acknowledged, or has a row in `delivery`.
    cursor_seq    BIGINT NOT NULL DEFAULT 0,
    -- Set while every attempt fails.
    failing_since BIGINT,
    last_error    TEXT
);

-- The exceptions to a destination's cursor. An event that is acknowledged at once never has a row.
CREATE TABLE delivery (
    destination TEXT NOT NULL,
    seq         BIGINT NOT NULL,
    -- 'waiting' or 'dead'.
    state       TEXT NOT NULL,
    replays     BIGINT NOT NULL,
    attempts    BIGINT NOT NULL,
    due_at      BIGINT NOT NULL,
    gives_up_at BIGINT,
    last_error  TEXT,
    PRIMARY KEY (destination, seq)
);
CREATE INDEX delivery_by_due_time ON delivery (destination, state, due_at, seq);
CREATE INDEX delivery_by_deadline ON delivery (destination, state, gives_up_at);
