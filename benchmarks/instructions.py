"""Every SPL instruction and function, on events of four shapes, at one size and at ten times that.

`python -m benchmarks.instructions [REGEX]` prints each timing, or those whose name matches.
"""

import argparse
import multiprocessing
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from json import dumps
from pathlib import Path

import polars as pl
import pyarrow as pa
from pyarrow import feather

from benchmarks.spl_cases import SHAPES, SPELLINGS, USES, Use
from benchmarks.table import Row
from transformations import spl
from transformations.spl.batches import to_frame
from transformations.spl.budget import Budget, Run
from transformations.spl.instructions import INSTRUCTIONS
from transformations.spl.instructions.registry import Written
from transformations.spl.syntax import parse
from transformations.spl.types import Type

MB, SHOWN = 10**6, 3
# Less than this is noise, and is rounded up before it divides anything.
LEAST_SECONDS, LEAST_BYTES = 0.002, 4 * MB


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_bytes: int


@dataclass(frozen=True)
class Timing:
    name: str
    input_bytes: int
    small: Cost
    large: Cost
    polars_seconds: float | None

    @property
    def speed(self) -> float:
        return self.input_bytes / MB / self.large.seconds

    @property
    def time_growth(self) -> float:
        return self.large.seconds / max(self.small.seconds, LEAST_SECONDS)

    @property
    def memory_growth(self) -> float:
        return self.large.peak_bytes / max(self.small.peak_bytes, LEAST_BYTES)

    @property
    def beside_polars(self) -> float:
        return self.large.seconds / max(self.polars_seconds, LEAST_SECONDS) if self.polars_seconds else 0

    def __str__(self) -> str:
        polars = f"{self.polars_seconds * 1000:.1f}" if self.polars_seconds else ""
        return (
            f"| {self.name} | {self.large.seconds * 1000:.1f} | {polars} | {self.speed:.0f} | {self.time_growth:.1f} "
            f"| {self.large.peak_bytes / MB:.0f} | {self.memory_growth:.1f} |"
        )


def write_inputs(folder: Path, shape: str) -> None:
    events = SHAPES[shape].events()
    for spelling, spell in SPELLINGS.items():
        lines = "\n".join(dumps({"__time__": 1_700_000_000} | spell(event)) for event in events)
        feather.write_feather(spl.from_json_lines(lines.encode()), folder / f"{shape} {spelling}", "uncompressed")


def prepared(use: Use, batch: pa.Table) -> Callable[[], object]:
    """The work to time: a whole instruction, from batch to batch, or a function alone."""
    if use.nearest:
        return partial(spl.compile_rule(f"* | {use.rule}").apply, batch)
    types: dict[str, Type] = {}
    frame, run = to_frame(batch), Run(batch.num_rows, Budget(100 * batch.nbytes))
    [pipeline] = parse(f"| {use.rule}", tuple(INSTRUCTIONS)).children
    *before, last = [(each := Written(tree, types, run.budget)).instruction.compile(each) for tree in pipeline.children]
    for step in before:
        frame = step(frame, run)

    def work() -> None:
        run.last_scan, run.budget.held = None, 0
        last(frame.copy(), run)
        assert not run.failed, f"{use.rule}: {run.samples[0]}"

    return work


def resident(kind: str) -> int:
    return int(re.findall(rf"{kind}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024


def cost_of(work: Callable[[], object]) -> Cost:
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before, began = resident("VmRSS"), time.process_time()
    work()
    return Cost(time.process_time() - began, resident("VmHWM") - before)


def time_one(folder: Path, name: str, shape: str) -> Timing:
    use = USES[name]
    batch = feather.read_table(folder / f"{shape} {use.spelling}", use_threads=False).combine_chunks()
    sizes = (20, batch.num_rows // 10, batch.num_rows)
    _, small, large = (cost_of(prepared(use, batch[:rows])) for rows in sizes)
    bare = None
    if nearest := use.nearest:
        *_, bare = (cost_of(partial(_in_polars, nearest, batch[:rows])).seconds for rows in sizes)
    return Timing(f"`{name}`, {shape}".replace("|", r"\|"), batch.nbytes, small, large, bare)


def _in_polars(nearest: Callable[[pl.DataFrame], pl.DataFrame], batch: pa.Table) -> None:
    nearest(pl.DataFrame(batch)).to_arrow()


def timings(pattern: str = "") -> Iterator[Timing]:
    """Each in a new process, so that memory which an earlier one has freed does not hide its peak."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["benchmarks.spl_cases"])
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        for shape in SHAPES:
            pool.submit(write_inputs, Path(folder), shape).result()
            for name, use in USES.items():
                # Numbers and times are the same in every shape.
                if re.search(pattern, name) and (shape == "narrow" or use.nearest or re.search(r"\bs\b", use.rule)):
                    yield pool.submit(time_one, Path(folder), name, shape).result()


def measure() -> Iterator[Row]:
    found = list(timings())
    yield Row("SPL: timings of instructions and functions", len(found), "timings")
    for title, unit, value, sign in [
        ("Slowest", "MB/s of CPU", lambda timing: timing.speed, 1),
        ("Most CPU beside bare Polars", "x", lambda timing: timing.beside_polars, -1),
        ("Most growth of CPU at ten times the size", "x", lambda timing: timing.time_growth, -1),
        ("Most growth of memory at ten times the size", "x", lambda timing: timing.memory_growth, -1),
    ]:
        for timing in sorted(found, key=value, reverse=sign < 0)[:SHOWN]:
            detail = f"{timing.large.seconds * 1000:.0f} ms, {timing.large.peak_bytes / MB:.0f} MB at the peak"
            yield Row(f"{title}: {timing.name}", value(timing), unit, detail=detail)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", metavar="REGEX", nargs="?", default="")
    print("| Work | CPU, ms | In Polars | MB/s | Growth | Peak, MB | Growth |\n|---|---|---|---|---|---|---|")
    for each in timings(parser.parse_args().pattern):
        print(each, flush=True)
