"""Two files with planted breaks, and the check of whoever compares them."""

import csv
import random
from dataclasses import dataclass
from pathlib import Path

from .harness import expect, python_with, say

COLUMNS = ("tx_hash", "user_id", "asset", "amount")
PACKAGES = ("duckdb==2.0.1", "polars==2.2.0", "fastexcel==0.22.0", "xlsxwriter==3.3.8")
# Of a thousand rows, one has each of these.
BREAKS = ("missing_in_ledger", "missing_on_chain", "mismatch", "duplicate")


@dataclass(frozen=True)
class Files:
    chain: Path
    ledger: Path
    # The outcome and hash of each planted break.
    planted: list[tuple[str, str]]

    def check_ours(self, folder: Path) -> None:
        self._check(folder / "out/breaks.csv", "chain_tx_hash", "ledger_tx_hash")

    def check_peer(self, folder: Path) -> None:
        self._check(folder / "breaks.csv", "tx_hash")

    def _check(self, path: Path, *hash_columns: str) -> None:
        with path.open(newline="") as breaks:
            found = [(row["outcome"], max(row[name] for name in hash_columns)) for row in csv.DictReader(breaks)]
        expect("breaks", found, self.planted)


def generate(folder: Path, rows: int, seed: int) -> Files:
    """The ledger is shuffled, and drops the trailing zeros of its amounts."""
    say(f"generating {rows:,} rows a side")
    chance, bookings = random.Random(seed), []
    files = Files(folder / "chain.csv", folder / "ledger.csv", [])
    with files.chain.open("w") as chain:
        chain.write(",".join(COLUMNS) + "\n")
        for row in range(rows):
            asset, decimals, most = ("ETH", 18, 10**19) if chance.random() < 0.4 else ("USDT", 6, 10**11)
            tx_hash, units = f"0x{chance.getrandbits(256):064x}", chance.randrange(1, most)
            start = f"{tx_hash},{chance.randrange(1, 1_000_000)},{asset},"
            outcome = BREAKS[row % 1000] if row % 1000 < len(BREAKS) else ""
            if outcome:
                files.planted.append((outcome, tx_hash))
            if outcome != "missing_on_chain":
                chain.write(f"{start}{decimal(units, decimals)}\n")
            booking = f"{start}{decimal(units + (outcome == 'mismatch'), decimals).rstrip('0').rstrip('.')}\n"
            bookings += [booking] * {"missing_in_ledger": 0, "duplicate": 2}.get(outcome, 1)
    chance.shuffle(bookings)
    with files.ledger.open("w") as ledger:
        ledger.writelines([",".join(COLUMNS) + "\n", *bookings])
    return files


def decimal(units: int, decimals: int) -> str:
    digits = f"{units:0{decimals + 1}}"
    return f"{digits[:-decimals]}.{digits[-decimals:]}"


def python() -> Path:
    return python_with("dataframes", *PACKAGES)
