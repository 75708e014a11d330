-- Who works on a chain or a destination. Rows stay, so that an epoch is never used twice.
CREATE TABLE lease (
    -- 'chain' or 'destination'.
    kind       TEXT NOT NULL,
    -- A chain's id, or a destination's name.
    subject    TEXT NOT NULL,
    -- An instance, or 'command'.
    holder     TEXT NOT NULL,
    -- Rises with each change of hands. Only the holder of the latest may write.
    epoch      BIGINT NOT NULL,
    -- By the view `clock`.
    expires_at BIGINT NOT NULL,
    PRIMARY KEY (kind, subject)
);

-- One row, which differs from the view `expected_mark` in a restored copy.
CREATE TABLE original (mark BIGINT NOT NULL);
