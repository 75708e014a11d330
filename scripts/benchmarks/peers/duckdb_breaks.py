"""FORMAT CHAIN LEDGER: groups the ledger by hash, joins it with the chain and writes breaks.csv."""

import sys

import duckdb  # type: ignore[import-not-found]

COLUMNS = "'tx_hash': 'VARCHAR', 'user_id': 'BIGINT', 'asset': 'VARCHAR', 'amount': 'DECIMAL(38,18)'"
CSV = "read_csv(${side}, header = true, auto_detect = false"
READERS = {
    "csv": f"{CSV}, columns = {{{COLUMNS}}})",
    "csv.gz": f"{CSV}, columns = {{{COLUMNS}}})",
    "quoted.csv": f"{CSV}, columns = {{{COLUMNS}}}, quote = '\"')",
    "european.csv": f"{CSV}, columns = {{{COLUMNS}}}, delim = ';', decimal_separator = ',')",
    "txt": f"{CSV}, columns = {{{COLUMNS}, 'rest': 'VARCHAR'}}, delim = '#_#')",
    "json": f"read_json(${{side}}, columns = {{{COLUMNS}}}, format = 'array')",
    "jsonl": f"read_json(${{side}}, columns = {{{COLUMNS}}}, format = 'newline_delimited')",
}

# The database's own export has no header, contracts for symbols and amounts in base units.
STORED = f"""(
    SELECT tx_hash, user_id, if(asset = 'native', 'ETH', 'USDT') AS asset,
        amount * if(asset = 'native', 0.000000000000000001, 0.000001)::DECIMAL(18,18) AS amount
    FROM read_csv($chain, header = false, auto_detect = false, columns = {{{COLUMNS.replace("38,18", "20,0")}}})
)"""

format_name, chain, ledger = sys.argv[1:]
chain_reader, ledger_reader = (STORED, READERS["csv"]) if format_name == "stored" else [READERS[format_name]] * 2
query = f"""
    COPY (
        WITH booked AS (
            SELECT tx_hash, count(*) AS bookings, any_value(user_id) AS user_id, any_value(asset) AS asset,
                any_value(amount) AS amount
            FROM {ledger_reader.replace("{side}", "ledger")} GROUP BY tx_hash
        )
        SELECT CASE
                WHEN l.tx_hash IS NULL THEN 'missing_in_ledger'
                WHEN c.tx_hash IS NULL THEN 'missing_on_chain'
                WHEN c.user_id <> l.user_id OR c.asset <> l.asset OR c.amount <> l.amount THEN 'mismatch'
                WHEN l.bookings > 1 THEN 'duplicate'
            END AS outcome, coalesce(c.tx_hash, l.tx_hash) AS tx_hash, c.amount AS received, l.amount AS booked
        FROM {chain_reader.replace("{side}", "chain")} c FULL OUTER JOIN booked l ON c.tx_hash = l.tx_hash
        WHERE outcome IS NOT NULL
    ) TO 'breaks.csv'
"""
duckdb.execute("SET preserve_insertion_order = false").execute(query, {"chain": chain, "ledger": ledger})
