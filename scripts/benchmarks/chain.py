"""The generated chain, served on loopback, and `chaintally sync` as a contender on it."""

import csv
import io
import subprocess
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from .databases import SQLITE, Database
from .harness import Bench, BenchError, Contender, expect, run, say

TOKENS = {"USDT": "0xdac17f958d2ee523a2206206994597c13d831ec7", "USDC": "0xa0b86991c6218b36c1d19d4a2e9eb0ce3606eb48"}

# Transaction hash, recipient, token contract or "native", and amount in base units.
Deposit = tuple[str, ...]


@dataclass(frozen=True)
class Chain:
    url: str
    blocks: int
    folder: Path

    @property
    def addresses(self) -> Path:
        return self.folder / "addresses.csv"

    def planted(self, kinds: Collection[str]) -> list[Deposit]:
        """The deposits of these kinds: token, native or internal."""
        with (self.folder / "deposits.csv").open() as file:
            return _deposits(row for row in csv.DictReader(file) if row["kind"] in kinds)


_served: dict[tuple[int, int, int], Chain] = {}


def serve(bench: Bench, addresses: int = 100_000, deposits_a_block: int = 5, full_size: int = 2_000) -> Chain:
    """A chain that is served until the last benchmark ends. Benchmarks that ask for the same one share it."""
    if (addresses, deposits_a_block, full_size) not in _served:
        program, folder, blocks = bench.example("bench_chain"), bench.folder(), bench.scaled(full_size)
        say(f"generating {blocks:,} blocks")
        shape = [
            f"--seed={bench.seed}",
            f"--blocks={blocks}",
            f"--addresses={addresses}",
            f"--deposits={deposits_a_block}",
        ]
        server = subprocess.Popen([program, folder, *shape], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        bench.cleanup.enter_context(server)
        if not (url := server.stdout and server.stdout.readline().strip()):
            raise BenchError("the chain's server did not start")
        _served[addresses, deposits_a_block, full_size] = Chain(url, blocks, folder)
    return _served[addresses, deposits_a_block, full_size]


def sync(
    bench: Bench,
    chain: Chain,
    name: str = "chaintally",
    *,
    latency_ms: int = 0,
    source: str = "receipts",
    native: bool = True,
    traces: bool = False,
    database: Database = SQLITE,
) -> Contender:
    """`sync` from block 1 into a new database. Its credited deposits must be exactly those planted."""
    binary = bench.binary()
    configuration = f"""
        database = "{database.url}"

        [chains.ethereum]
        chain_id = 1
        rpc = ["{chain.url}/{latency_ms}"]
        start_block = 1
        source = "{source}"
        traces = "{"auto" if traces else "off"}"
        {"assets.ETH = { decimals = 18 }" if native else ""}
        assets.USDT = {{ contract = "{TOKENS["USDT"]}", decimals = 6 }}
        assets.USDC = {{ contract = "{TOKENS["USDC"]}", decimals = 6 }}
    """
    planted = chain.planted(["token"] + ["native"] * native + ["internal"] * traces)

    def prepare(folder: Path) -> None:
        (folder / "chaintally.toml").write_text(configuration)
        run(database.drop, folder)
        run([binary, "init"], folder)
        run([binary, "address", "import", chain.addresses, "--chain=ethereum", "--credit-from=1"], folder)

    def check(folder: Path) -> None:
        exported = csv.DictReader(io.StringIO(run([binary, "export"], folder)))
        expect("deposits", _deposits(row for row in exported if row["status"] == "credited"), planted)

    return Contender(name, [binary, "sync"], check, prepare)


def _deposits(rows: Iterable[Mapping[str, str]]) -> list[Deposit]:
    return [(r["tx_hash"], r["address"].lower(), TOKENS.get(r["asset"], "native"), r["amount_raw"]) for r in rows]
