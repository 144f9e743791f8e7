"""Install one conda package: `python -m translateeval.local.download CHANNEL SPEC PREFIX`.

It runs as a process of its own, which keeps the solver's memory and threads out of the server
and lets a stalled download be ended.
"""

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def download(channel: str, spec: str, prefix: Path) -> None:
    records = await rattler.solve(
        [channel],
        [spec],
        gateway=rattler.Gateway(cache_dir=prefix.parent / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(
        records, prefix, cache_dir=prefix.parent / "packages", show_progress=False
    )


if __name__ == "__main__":
    try:
        asyncio.run(download(sys.argv[1], sys.argv[2], Path(sys.argv[3])))
    except Exception as error:  # rattler's errors have no common base.
        print(error, file=sys.stderr, flush=True)
        os._exit(1)
    os._exit(0)  # rattler's threads can crash an interpreter that is shutting down.
