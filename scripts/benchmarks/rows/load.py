"""Catching up with many addresses, and with many deposits."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

from ..chain import Chain, serve, sync
from ..databases import Database, both
from ..harness import Bench, Contender, Timing, expect, run, say

# What a catch-up writes for each deposit.
TABLES = ("movement", "deposit_record", "deposit_history", "ledger_entry", "user_account", "local_message")
BATCHES = 20


def addresses(bench: Bench) -> None:
    """A `sync` of the last block alone shows what loading the addresses takes, in time and in memory."""
    many, few = bench.scaled(10_000_000), bench.scaled(100_000)
    timings = bench.race(*watching(bench, many), *watching(bench, few))
    whole, load, base_whole, base_load = timings
    print(f"\naddresses: {many:,} watched against {few:,}", *(f"  {timing}" for timing in timings), sep="\n")
    share = (base_whole.seconds - base_load.seconds) / (whole.seconds - load.seconds)
    bench.goal(f"{share:.0%} of the rate, load time apart; goal at least 90%", share >= 0.9)
    each = (load.peak_mib - base_load.peak_mib) * 2**20 / (many - few)
    bench.goal(f"{each:.0f} bytes an address; goal at most 48", each <= 48)


def watching(bench: Bench, count: int) -> list[Contender]:
    chain, template = serve(bench, addresses=count), bench.folder()
    whole = sync(bench, chain, f"{count:,} addresses")
    say(f"importing {count:,} addresses")
    whole.prepare(template)

    def from_block(folder: Path, start: int) -> None:
        shutil.copytree(template, folder, dirs_exist_ok=True)
        settings = folder / "chaintally.toml"
        settings.write_text(settings.read_text().replace("start_block = 1\n", f"start_block = {start}\n"))
        os.sync()

    def reached_the_head(folder: Path) -> None:
        exported = run([bench.binary(), "--json", "status"], folder)
        expect("cursors", [f'"cursor": {chain.blocks},' in exported], [True])

    return [
        replace(whole, prepare=lambda folder: from_block(folder, 1)),
        Contender("  its last block alone", whole.command, reached_the_head, lambda it: from_block(it, chain.blocks)),
    ]


def busy(bench: Bench) -> None:
    usual, crowded = serve(bench), serve(bench, deposits_a_block=100)
    for database in both(bench):
        ours, plain = sync(bench, crowded, database=database), sync(bench, usual, "catch-up", database=database)
        timing, bare, base = bench.race(ours, bare_inserts(bench, crowded, database), plain)
        floor = Timing("the two together", bare.seconds + base.seconds, bare.cpu_seconds + base.cpu_seconds, 0)
        bench.report(f"busy: {crowded.blocks:,} blocks of 100 deposits, {database.name}", timing, floor, at_most=1.5)
        print(f"  {bare}\n  {base}")


def bare_inserts(bench: Bench, chain: Chain, database: Database) -> Contender:
    """The database's own bulk loader, on the rows that a `sync` left and into the same schema."""
    source, folder, counts = sync(bench, chain, database=database), bench.folder(), []
    source.prepare(folder)
    before = int(database.sql(folder, database.bytes_query))
    run(source.command, folder)
    grown = int(database.sql(folder, database.bytes_query)) - before
    print(f"\n{database.name} takes {grown / len(chain.planted(['token', 'native'])):,.0f} bytes a deposit")
    for table in TABLES:
        rows = database.sql(folder, f"SELECT * FROM {table};").splitlines(keepends=True)
        counts.append(str(len(rows)))
        for batch in range(BATCHES):
            part = rows[len(rows) * batch // BATCHES : len(rows) * (batch + 1) // BATCHES]
            (folder / f"{table}.{batch}").write_text("".join(part))
    batches = (database.loading((table, folder / f"{table}.{batch}") for table in TABLES) for batch in range(BATCHES))
    (script := folder / "inserts.sql").write_text(database.preamble + "".join(batches))

    def check(folder: Path) -> None:
        expect("rows", database.sql(folder, "".join(f"SELECT COUNT(*) FROM {it};" for it in TABLES)).split(), counts)

    return Contender("bare inserts", database.command(script), check, source.prepare)


ROWS = {"addresses": addresses, "busy": busy}
