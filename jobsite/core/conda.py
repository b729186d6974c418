"""`python -m` this with a requirement and a folder, to install a conda-forge package there unless that has been done.

It is a process of its own, because py-rattler leaves threads, which a process that forks must not have.
"""

import asyncio
import fcntl
import os
import shutil
import sys
import time
from pathlib import Path

COMPLETE = ".complete"
_REPORT_SECONDS = 2
_MB = 2**20


async def install(requirement: str, prefix: Path) -> None:
    import rattler
    from rattler.install import InstallerReporter

    records = await rattler.solve(["conda-forge"], [requirement], virtual_packages=rattler.VirtualPackage.detect())
    size = sum(record.size or 0 for record in records)
    print(f"It takes {size // _MB} MB to download.", flush=True)

    class Progress(InstallerReporter):
        def __init__(self) -> None:
            self.fetched: dict[int, int] = {}
            self.told_at = time.monotonic()

        def on_populate_cache_start(self, operation: int, package_name: str) -> int:
            return operation

        def on_download_start(self, cache_entry: int) -> int:
            return cache_entry

        def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
            self.fetched[download_idx] = progress
            if time.monotonic() > self.told_at + _REPORT_SECONDS:
                self.told_at = time.monotonic()
                print(f"{sum(self.fetched.values()) // _MB} of {size // _MB} MB", flush=True)

    cache = prefix.parent / "downloads"
    progress = Progress()  # type: ignore[abstract]  # The other methods do nothing.
    await rattler.install(records, prefix, cache_dir=cache, show_progress=False, reporter=progress)


def main(requirement: str, prefix: Path) -> None:
    os.umask(0o022)
    with prefix.with_suffix(".lock").open("a") as lock:
        print(f"Fetching {requirement.removesuffix('.*')} from conda-forge, once.", flush=True)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print("Waiting for another process that has begun to.", flush=True)
            fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / COMPLETE).exists():
            shutil.rmtree(prefix, ignore_errors=True)
            asyncio.run(install(requirement, prefix))
            (prefix / COMPLETE).touch()
    print(f"It is in {prefix}.", flush=True)


if __name__ == "__main__":
    try:
        main(sys.argv[1], Path(sys.argv[2]))
    except Exception as error:
        sys.exit(" ".join(str(error).split()) or type(error).__name__)
