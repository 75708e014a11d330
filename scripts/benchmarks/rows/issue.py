"""Issuing addresses through the API, against a library that only derives them."""

import json
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

from ..chain import serve
from ..harness import (
    PEERS,
    Bench,
    Command,
    Contender,
    expect,
    free_port,
    python_with,
    run,
)

# m/44'/60'/0' of BIP39's first test phrase.
XPUB = "xpub6DCoCpSuQZB2jawqnGMEPS63ePKWkwWPH4TU45Q7LPXWuNd8TMtVxRrgjtEshuqpK3mdhaWHPFsBngh5GFZaM6si3yZdUsT8ddYM3PwnATt"


def issue(bench: Bench) -> None:
    binary, chain, count, port = bench.binary(), serve(bench), bench.scaled(100_000), free_port()
    peer: Command = [python_with("bip-utils", "bip_utils==2.12.3"), PEERS / "bip_utils_addresses.py", XPUB, str(count)]
    derived = run(peer, bench.scratch).split()
    owned = [(f"user-{index}", address) for index, address in enumerate(derived)]

    def prepare(folder: Path) -> None:
        (folder / "chaintally.toml").write_text(f"""
            database = "sqlite://chaintally.db"
            api.listen = "127.0.0.1:{port}"

            [chains.ethereum]
            chain_id = 1
            rpc = ["{chain.url}/0"]
            start_block = {chain.blocks}
            xpub = "{XPUB}"
            assets.ETH.decimals = 18
        """)
        run([binary, "init"], folder)
        (folder / "key").write_text(run([binary, "key", "create", "bench", "--role=platform"], folder))

    def check(folder: Path) -> None:
        pages = map(json.loads, (folder / "stdout").read_text().splitlines())
        expect("answers", ((it["user_id"], it["address"].lower()) for page in pages for it in page["data"]), owned)
        with closing(sqlite3.connect(folder / "chaintally.db")) as database:
            expect("stored addresses", database.execute("SELECT user_id, address FROM deposit_address"), owned)

    def check_peer(folder: Path) -> None:
        expect("addresses", (folder / "stdout").read_text().split(), derived)

    ours: Command = [sys.executable, PEERS / "issue_in_bulk.py", binary, f"http://127.0.0.1:{port}", str(count)]
    timings = bench.race(Contender("chaintally", ours, check, prepare), Contender("bip_utils", peer, check_peer))
    bench.report(f"issue: {count:,} addresses", *timings, at_least=2)


ROWS = {"issue": issue}
