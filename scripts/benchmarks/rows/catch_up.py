"""Catching up with a mainnet-shaped chain, against cryo and a viem script."""

from pathlib import Path

from ..chain import TOKENS, Chain, serve, sync
from ..harness import (
    PEERS,
    Bench,
    Contender,
    expect,
    node_modules_with,
    python_with,
    run,
)

MEMORY_GOAL_MIB = 300


def catch_up(bench: Bench) -> None:
    chain = serve(bench)
    for latency_ms in (0, 50):
        peers = cryo(chain, latency_ms, native=True), viem(chain, latency_ms, native=True)
        ours, *theirs = bench.race(sync(bench, chain, latency_ms=latency_ms), *peers)
        bench.report(f"catch-up: {chain.blocks:,} blocks, {latency_ms} ms a request", ours, *theirs, at_least=2)
        bench.goal(f"peak memory under {MEMORY_GOAL_MIB} MiB", ours.peak_mib < MEMORY_GOAL_MIB)


def catch_up_traces(bench: Bench) -> None:
    chain = serve(bench)
    timings = bench.race(sync(bench, chain, "chaintally, traces", traces=True), sync(bench, chain))
    bench.report(f"catch-up-traces: {chain.blocks:,} blocks", *timings, at_most=1.7)


def catch_up_logs(bench: Bench) -> None:
    chain = serve(bench)
    contender = sync(bench, chain, source="logs", native=False)
    ours, script, extractor = bench.race(contender, viem(chain, 0, native=False), cryo(chain, 0, native=False))
    bench.report(f"catch-up-logs: {chain.blocks:,} blocks, tokens only", ours, script, at_least=1.5)
    print(f"  for scale, extracting only:\n  {extractor}")


def cryo(chain: Chain, latency_ms: int, *, native: bool) -> Contender:
    # In an environment of its own, cryo starts without loading Polars.
    python, reader = python_with("cryo", "cryo==0.3.2"), python_with("cryo-reader", "polars==2.2.0")

    def check(folder: Path) -> None:
        check_lines(run([reader, PEERS / "cryo_rows.py", chain.addresses], folder), chain, native)

    return Contender("cryo", [python, PEERS / "cryo_deposits.py", *job(chain, latency_ms, native)], check, attempts=3)


def viem(chain: Chain, latency_ms: int, *, native: bool) -> Contender:
    return Contender(
        "viem",
        ["node", PEERS / "viem_deposits.cjs", chain.addresses, *job(chain, latency_ms, native)],
        lambda folder: check_lines((folder / "stdout").read_text(), chain, native),
        env={"NODE_PATH": str(node_modules_with("viem", "2.58.14"))},
    )


def job(chain: Chain, latency_ms: int, native: bool) -> list[str]:
    return [f"{chain.url}/{latency_ms}", str(chain.blocks), "all" if native else "tokens", *TOKENS.values()]


def check_lines(text: str, chain: Chain, native: bool) -> None:
    found = (tuple(line.split(",")) for line in text.splitlines())
    expect("deposits", found, chain.planted(["token"] + ["native"] * native))


ROWS = {"catch-up": catch_up, "catch-up-traces": catch_up_traces, "catch-up-logs": catch_up_logs}
