CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION '% is append-only', TG_TABLE_NAME;
END $$;

CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON ledger_entry EXECUTE FUNCTION refuse_change();
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON deposit_history EXECUTE FUNCTION refuse_change();
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON manual_act EXECUTE FUNCTION refuse_change();
CREATE TRIGGER never_deleted BEFORE DELETE OR TRUNCATE ON deposit_record EXECUTE FUNCTION refuse_change();
CREATE TRIGGER immutable BEFORE UPDATE ON local_message EXECUTE FUNCTION refuse_change();

-- Exact, where dividing by a power of ten would round.
CREATE FUNCTION whole_units(base_units text, decimals bigint) RETURNS numeric LANGUAGE sql IMMUTABLE AS $$
    SELECT (base_units || 'e-' || decimals)::numeric
$$;

CREATE VIEW deposits AS
SELECT d.id, c.name AS chain, d.block_number, to_timestamp(d.block_time / 1000.0) AS block_time, d.tx_hash, d.kind,
       d.sender, d.address, d.user_id, a.symbol AS asset, whole_units(d.amount, a.decimals) AS amount,
       whole_units(d.fee, a.decimals) AS fee, d.status, d.reason, to_timestamp(d.credited_at / 1000.0) AS credited_at
FROM deposit_record d JOIN chain c USING (chain_id) JOIN asset a USING (chain_id, asset);

CREATE VIEW balances AS
SELECT u.user_id, c.name AS chain, a.symbol AS asset, whole_units(u.available, a.decimals) AS available,
       whole_units(u.frozen, a.decimals) AS frozen, whole_units(u.total, a.decimals) AS total
FROM user_account u JOIN chain c USING (chain_id) JOIN asset a USING (chain_id, asset);

CREATE VIEW entries AS
SELECT e.seq, e.user_id, c.name AS chain, a.symbol AS asset, e.debit, e.credit,
       whole_units(e.amount, a.decimals) AS amount, e.kind, e.reference, to_timestamp(e.posted_at / 1000.0) AS posted_at
FROM ledger_entry e JOIN chain c USING (chain_id) JOIN asset a USING (chain_id, asset);
