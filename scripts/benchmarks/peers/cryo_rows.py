"""Prints the deposits in what cryo extracted to this folder, as CSV. This step is not timed.

Usage: cryo_rows.py ADDRESSES_CSV
"""

import sys
from pathlib import Path

import polars  # type: ignore[import-not-found]

watched = polars.read_csv(sys.argv[1])["address"].str.slice(2).str.decode("hex").implode()
for file in Path().glob("*.parquet"):
    for row in polars.read_parquet(file).filter(polars.col("to_address").is_in(watched)).iter_rows(named=True):
        if row.get("success", True) and row["value_string"] != "0":
            asset = f"0x{row['erc20'].hex()}" if "erc20" in row else "native"
            print(f"0x{row['transaction_hash'].hex()},0x{row['to_address'].hex()},{asset},{row['value_string']}")
