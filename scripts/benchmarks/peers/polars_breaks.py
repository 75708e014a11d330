"""FORMAT CHAIN LEDGER: groups the ledger by hash, joins it with the chain and writes breaks.csv."""

import sys
from concurrent.futures import ThreadPoolExecutor

import polars as pl  # type: ignore[import-not-found]

AMOUNT = pl.Decimal(38, 18)
AS_TEXT = pl.Schema({"tx_hash": pl.String(), "user_id": pl.Int64(), "asset": pl.String(), "amount": pl.String()})
EXACT = pl.Schema({**AS_TEXT, "amount": AMOUNT})


def read(path: str) -> pl.LazyFrame:
    match sys.argv[1]:
        case "json":
            frame = pl.read_json(path, schema=AS_TEXT).lazy()
        case "jsonl":
            frame = pl.scan_ndjson(path, schema=AS_TEXT)
        case "xlsx":
            frame = pl.read_excel(path).lazy()
        case "european.csv":
            return pl.scan_csv(path, schema=EXACT, separator=";", decimal_comma=True)
        case _:
            return pl.scan_csv(path, schema=EXACT)
    return frame.with_columns(pl.col("amount").cast(AMOUNT))


with ThreadPoolExecutor() as pool:
    chain, ledger = pool.map(read, sys.argv[2:])
VALUES = ("user_id", "asset", "amount")
booked = ledger.group_by("tx_hash").agg(pl.len().alias("bookings"), pl.col(*VALUES).first())
outcome = (
    pl.when(pl.col("bookings").is_null())
    .then(pl.lit("missing_in_ledger"))
    .when(pl.col("amount").is_null())
    .then(pl.lit("missing_on_chain"))
    .when(pl.any_horizontal(pl.col(name) != pl.col(f"{name}_right") for name in VALUES))
    .then(pl.lit("mismatch"))
    .when(pl.col("bookings") > 1)
    .then(pl.lit("duplicate"))
)
joined = chain.join(booked, on="tx_hash", how="full", coalesce=True)
breaks = joined.select(outcome.alias("outcome"), "tx_hash", "amount", "amount_right").drop_nulls("outcome")
breaks.sink_csv("breaks.csv", engine="streaming")
