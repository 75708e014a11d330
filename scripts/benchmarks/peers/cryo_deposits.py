"""cryo at its fastest: extracts everyone's transfers to Parquet. It neither matches addresses nor verifies roots.

Usage: cryo_deposits.py URL LAST_BLOCK tokens|all TOKEN...
"""

import asyncio
import os
import sys

import cryo  # type: ignore[import-not-found]


async def main(url: str, last_block: str, assets: str, *tokens: str) -> None:
    settings = {
        "rpc": url,
        "blocks": [f"1:{int(last_block) + 1}"],
        "chunk_size": 250,
        "max_concurrent_chunks": 16,
        "max_concurrent_requests": 250,
        "sort": ["none"],
        "verbose": False,
    }
    transfers = ["transaction_hash", "erc20", "to_address", "value"]
    jobs = [
        cryo.async_freeze("erc20_transfers", contract=tokens, columns=transfers, inner_request_size=125, **settings)
    ]
    if assets == "all":
        # Without `success`, which takes every receipt, failed payments would pass for real.
        payments = ["transaction_hash", "to_address", "value", "success"]
        jobs.append(cryo.async_freeze("transactions", columns=payments, **settings))
    await asyncio.gather(*jobs)


asyncio.run(main(*sys.argv[1:]))
# cryo's threads can abort the interpreter as it shuts down.
os._exit(0)
