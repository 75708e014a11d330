CREATE OR REPLACE VIEW deposits AS
SELECT d.id, c.name AS chain, d.block_number, to_timestamp(d.block_time / 1000.0) AS block_time,
       CASE WHEN d.spelling IS NULL THEN d.tx_hash ELSE substr(d.tx_hash, 3) END AS tx_hash, d.kind, d.sender,
       COALESCE(d.spelling, d.address) AS address, d.user_id, a.symbol AS asset,
       whole_units(d.amount, a.decimals) AS amount, whole_units(d.fee, a.decimals) AS fee, d.status, d.reason,
       to_timestamp(d.credited_at / 1000.0) AS credited_at, d.vout
FROM deposit_record d JOIN chain c USING (chain_id) JOIN asset a USING (chain_id, asset);
