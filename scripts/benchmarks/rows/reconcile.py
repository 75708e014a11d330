"""`reconcile` and `reconcile-formats`: two files with planted breaks, against DuckDB and Polars."""

import csv
import gzip
import shutil
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from ..files import Files, generate, python
from ..harness import PEERS, Bench, Command, Contender, Timing, run, say

MAX_SHEET_ROWS = 200_000
LIMIT_MIB = 256


def reconcile(bench: Bench) -> None:
    for full_size in (1_000_000, 10_000_000):
        rows = bench.scaled(full_size)
        files = generate(bench.folder(), rows, bench.seed)
        ours, duckdb, polars = race(bench, files, "csv", ("DuckDB", "Polars"))
        bench.report(f"reconcile, {rows:,} rows a side", ours, duckdb, polars, at_least=2)
        share = ours.peak_mib / duckdb.peak_mib
        bench.goal(f"{share:.2f}x the memory of DuckDB; goal at most 0.25x", share <= 0.25)
        [limited] = bench.race(chaintally(bench, files, f"--memory-limit={LIMIT_MIB}MiB"))
        figures = f"{limited.seconds:.2f} s, {limited.peak_mib:.0f} MiB"
        bench.goal(f"under a limit of {LIMIT_MIB} MiB: {figures}", limited.peak_mib <= LIMIT_MIB)
        shutil.rmtree(files.chain.parent)


def formats(bench: Bench) -> None:
    rows = bench.scaled(1_000_000)
    plain = generate(bench.folder(), rows, bench.seed)
    for name, spell in SPELLINGS.items():
        files = convert(plain, name, spell)
        # Polars takes only separators of one byte.
        peers = ("DuckDB",) if name == "txt" else ("DuckDB", "Polars")
        bench.report(f"reconcile-formats, {name}, {rows:,} rows a side", *race(bench, files, name, peers), at_least=1.5)
        files.chain.unlink()
        files.ledger.unlink()

    # DuckDB reads workbooks only with an extension that is not on PyPI.
    rows = bench.scaled(MAX_SHEET_ROWS)
    files = convert(generate(bench.folder(), rows, bench.seed), "xlsx", to_workbook)
    timings = race(bench, files, "xlsx", ("Polars",))
    bench.report(f"reconcile-formats, xlsx, {rows:,} rows a side", *timings, at_least=1.5)


def race(bench: Bench, files: Files, format_name: str, peers: Iterable[str]) -> list[Timing]:
    others = [
        Contender(
            name,
            [python(), PEERS / f"{name.lower()}_breaks.py", format_name, files.chain, files.ledger],
            files.check_peer,
        )
        for name in peers
    ]
    return bench.race(chaintally(bench, files), *others)


def chaintally(bench: Bench, files: Files, *options: str) -> Contender:
    sides = [f"--chain-file={files.chain}", f"--ledger={files.ledger}"]
    command: Command = [bench.binary(), "reconcile", *sides, "--out=out", *options]
    return Contender("chaintally", command, files.check_ours, exit_code=1)


def convert(files: Files, name: str, spell: Callable[[Path, Path], None]) -> Files:
    say(f"writing both sides as {name}")
    converted = Files(files.chain.with_suffix(f".{name}"), files.ledger.with_suffix(f".{name}"), files.planted)
    spell(files.chain, converted.chain)
    spell(files.ledger, converted.ledger)
    return converted


def as_text(lines: Callable[[Iterator[list[str]]], Iterable[str]]) -> Callable[[Path, Path], None]:
    def spell(source: Path, target: Path) -> None:
        with source.open() as plain, target.open("w") as spelled:
            spelled.writelines(lines(csv.reader(plain)))

    return spell


def objects(rows: Iterator[list[str]]) -> Iterator[str]:
    next(rows)
    for tx_hash, user, asset, amount in rows:
        yield f'{{"tx_hash":"{tx_hash}","user_id":{user},"asset":"{asset}","amount":"{amount}"}}'


def to_gzip(source: Path, target: Path) -> None:
    target.write_bytes(gzip.compress(source.read_bytes(), compresslevel=6))


def to_workbook(source: Path, target: Path) -> None:
    run([python(), PEERS / "write_workbook.py", source, target], cwd=source.parent)


SPELLINGS = {
    "txt": as_text(lambda rows: ("#_#".join(row) + "#_#\n" for row in rows)),
    "json": as_text(lambda rows: ("[", ",\n".join(objects(rows)), "]")),
    "jsonl": as_text(lambda rows: (f"{line}\n" for line in objects(rows))),
    "csv.gz": to_gzip,
    "quoted.csv": as_text(lambda rows: ('"' + '","'.join(row) + '"\r\n' for row in rows)),
    "european.csv": as_text(lambda rows: (";".join(row).replace(".", ",") + "\r\n" for row in rows)),
}

ROWS = {"reconcile": reconcile, "reconcile-formats": formats}
