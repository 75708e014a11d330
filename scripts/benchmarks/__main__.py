"""Finds the benchmarks in rows/ and runs those asked for. Exits 1 if one misses its goal, 2 on a wrong result."""

import argparse
import importlib
import pkgutil
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from . import rows
from .harness import Bench, BenchError


def main() -> int:
    known: dict[str, Callable[[Bench], None]] = {}
    for module in pkgutil.iter_modules(rows.__path__):
        known |= importlib.import_module(f"{rows.__name__}.{module.name}").ROWS

    parser = argparse.ArgumentParser(prog="scripts/bench")
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(known))
    parser.add_argument("--runs", type=int, default=3, help="runs to take the median of (default: 3)")
    parser.add_argument("--seed", type=int, default=1, help="seed of the generated inputs (default: 1)")
    parser.add_argument("--scale", type=float, default=1, help="size of the inputs, as a share of the full size")
    parser.add_argument("--no-build", action="store_true", help="measure what is in target/release as it is")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in known]:
        parser.error(f"no benchmark is called {unknown[0]}: choose from {', '.join(known)}")
    if options.runs < 1 or options.scale <= 0:
        parser.error("--runs and --scale must be above zero")

    with ExitStack() as cleanup:
        scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        bench = Bench(scratch, cleanup, options.runs, options.seed, options.scale, build=not options.no_build)
        try:
            for name in options.names or known:
                known[name](bench)
        except BenchError as error:
            print(f"error: {error}", file=sys.stderr)
            return 2
    return 1 if bench.missed else 0


sys.exit(main())
