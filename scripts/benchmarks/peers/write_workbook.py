"""SOURCE TARGET: a CSV file as a workbook. Amounts stay text, since a number cell would lose their digits."""

import sys

import polars as pl  # type: ignore[import-not-found]

pl.read_csv(sys.argv[1], schema_overrides={"amount": pl.String}).write_excel(sys.argv[2])
