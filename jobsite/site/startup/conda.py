"""`python -m` this with a requirement and a folder, to install a conda-forge package there."""

import asyncio
import sys
from pathlib import Path

import rattler


async def install(requirement: str, prefix: Path) -> None:
    records = await rattler.solve(["conda-forge"], [requirement], virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, cache_dir=prefix.parent / "downloads", show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(sys.argv[1], Path(sys.argv[2])))
