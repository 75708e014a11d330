"""Each module here adds benchmarks through `ROWS`, a dict of names to functions that take a `Bench`."""
