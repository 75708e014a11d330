-- In the Bitcoin family an `address` column holds a key, the HASH160 of the output script, and `spelling` the address.
ALTER TABLE deposit_address ADD COLUMN spelling TEXT;
ALTER TABLE deposit_record ADD COLUMN spelling TEXT;
ALTER TABLE deposit_record ADD COLUMN vout BIGINT;
ALTER TABLE blocked_sender ADD COLUMN spelling TEXT;
ALTER TABLE sweep ADD COLUMN spelling TEXT;
ALTER TABLE sweep ADD COLUMN treasury_spelling TEXT;

-- Every output to a watched address on the chain as followed, and what spent it.
CREATE TABLE output_record (
    chain_id       BIGINT NOT NULL,
    tx_hash        TEXT NOT NULL,
    vout           BIGINT NOT NULL,
    block_number   BIGINT NOT NULL,
    address        TEXT NOT NULL,
    amount         TEXT NOT NULL,
    -- 'deposit' or 'change'; 'opening' for what an audit found from before an imported address's cut-over, and
    -- 'old_change' for its change.
    origin         TEXT NOT NULL,
    spent_in_block BIGINT,
    spent_by       TEXT,
    PRIMARY KEY (tx_hash, vout, chain_id)
);
CREATE INDEX output_by_block ON output_record (chain_id, block_number);
CREATE INDEX output_by_spend ON output_record (chain_id, spent_in_block);
CREATE INDEX output_by_address ON output_record (address);

-- The addresses that funded a transaction with a deposit in it, as far as its inputs show them.
CREATE TABLE payer (
    tx_hash TEXT NOT NULL,
    address TEXT NOT NULL,
    PRIMARY KEY (tx_hash, address)
);

-- Where `sweep plan` has pointed. A transaction that moves our outputs to one of these is a sweep.
CREATE TABLE sweep_treasury (
    chain_id BIGINT NOT NULL,
    spelling TEXT NOT NULL,
    PRIMARY KEY (chain_id, spelling)
);
