"""`reconcile --date` over stored deposits, against an export by the database's own client and then DuckDB."""

import csv
import os
import shlex
from collections.abc import Iterator
from pathlib import Path

from ..chain import TOKENS, serve, sync
from ..databases import Database, both
from ..files import Files, generate, python
from ..harness import PEERS, Bench, Contender, say

DAY, START, DAY_MS = "2026-01-01", 1_767_225_600_000, 86_400_000
BLOCKS = 6_900
ASSETS = {"ETH": "native", "USDT": TOKENS["USDT"]}

# The chain as a follower leaves it once the day is over.
FOLLOWED = f"""
UPDATE chain SET first_block = 1, cursor_number = 8000, cursor_hash = '0x{8000:064x}', cursor_time = {START + DAY_MS},
    settled_number = 8000, settled_hash = '0x{8000:064x}', settled_time = {START + DAY_MS};
INSERT INTO asset VALUES (1, '{ASSETS["ETH"]}', 'ETH', 18), (1, '{ASSETS["USDT"]}', 'USDT', 6);
INSERT INTO coverage SELECT chain_id, asset, 1, {START - 1}, 8000, {START + DAY_MS}, 0, 'receipts' FROM asset;
UPDATE deposit_record SET verdict = NULL, spelling = NULL, vout = NULL WHERE verdict = '';
ANALYZE;
"""
EXPORT = f"""SELECT tx_hash, user_id, asset, amount FROM deposit_record
    WHERE block_time >= {START} AND block_time < {START + DAY_MS} AND status = 'credited'"""


def reconcile_day(bench: Bench) -> None:
    count = bench.scaled(1_000_000)
    files = generate(bench.folder(), count, bench.seed)
    with (stored := bench.folder() / "deposits.csv").open("w") as file:
        csv.writer(file, lineterminator="\n").writerows(deposits(files, count))
    for database in both(bench):
        say(f"storing {count:,} deposits in {database.name}")
        project = bench.folder()
        sync(bench, serve(bench, full_size=10), database=database).prepare(project)
        database.sql(project, database.preamble + database.loading([("deposit_record", stored)]) + FOLLOWED + "VACUUM;")
        os.sync()
        timings = bench.race(*contenders(bench, files, database, project))
        bench.report(f"reconcile-day: {count:,} deposits in {database.name}", *timings, at_least=2)


def deposits(files: Files, count: int) -> Iterator[list[object]]:
    """Rows of `deposit_record`, over the day's first 23 hours, so that none is in transit."""
    with files.chain.open() as file:
        for seq, row in enumerate(csv.DictReader(file), 1):
            tx_hash, block, user = row["tx_hash"], 2 + seq * BLOCKS // count, row["user_id"]
            mined, amount = START + (block - 1) * 12_000, int(row["amount"].replace(".", ""))
            place = [seq, f"dep_{tx_hash[-32:]}", 1, block, f"0x{block:064x}", mined, tx_hash]
            payment = ["token", tx_hash[:42], f"0x{int(user):040x}", user, ASSETS[row["asset"]], amount, 0]
            yield [*place, *payment, "credited", "confirmed", 2, None, mined, mined + 900_000, None, None]


def contenders(bench: Bench, files: Files, database: Database, project: Path) -> list[Contender]:
    options = ["--config", str(project / "chaintally.toml"), "--date", DAY, "--ledger", str(files.ledger), "--out=out"]
    compare = shlex.join(map(str, [python(), PEERS / "duckdb_breaks.py", "stored", "chain.csv", files.ledger]))
    peer = f"(cd {shlex.quote(str(project))} && {database.exporting(EXPORT)}) >chain.csv && {compare}"
    return [
        Contender("chaintally", [bench.binary(), "reconcile", *options], files.check_ours, exit_code=1),
        Contender("export, then DuckDB", ["sh", "-c", peer], files.check_peer),
    ]


ROWS = {"reconcile-day": reconcile_day}
