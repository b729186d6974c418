import argparse
import os
import platform
from importlib import import_module

import psutil

from benchmarks.table import HEADER

# Each is a module with a `measure()` that yields rows.
GROUPS = [
    *("peers", "runs", "workflows", "queues", "footprint", "pages", "transfers", "builds", "partitions", "publishing"),
    *("merges", "copies", "sources", "workbench", "pipelines", "tpch", "pyspark", "stages"),
    *("searches", "words", "streams", "instructions", "spl_command"),
]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Time a real site and print a table.")
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"any of {', '.join(GROUPS)}; by default, all")
    groups = parser.parse_args().groups or GROUPS
    if unknown := set(groups) - set(GROUPS):
        parser.error(f"no such group: {', '.join(sorted(unknown))}")
    memory = psutil.virtual_memory().total / 2**30
    print(
        f"{os.cpu_count()} cores, {memory:.0f} GiB, {platform.machine()}, Python {platform.python_version()}, ", end=""
    )
    print(f"load {os.getloadavg()[0]:.1f} at the start\n\n{HEADER}", flush=True)
    for group in groups:
        for row in import_module(f"benchmarks.{group}").measure():
            print(row, flush=True)


if __name__ == "__main__":
    main()
