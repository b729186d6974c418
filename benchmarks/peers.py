"""Jobsite with its default settings, then Airflow tuned for speed, on the same work."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median

from benchmarks import workloads
from benchmarks.contenders import ITEMS, Contender, airflow, jobsite
from benchmarks.table import Row


@dataclass
class Figures:
    latency: float
    hop: float
    rate: float
    children: float
    lateness: float
    memory: float
    cpu: float
    start: float


def figures_of(contender: Contender) -> Figures:
    workloads.warm_up(contender)
    memory, cpu = workloads.idle(contender)
    return Figures(
        latency=1000 * median(workloads.latencies(contender)),
        hop=1000 * median(workloads.hops(contender)),
        rate=workloads.burst(contender),
        children=workloads.fan_out(contender),
        lateness=1000 * median(workloads.lateness(contender)),
        memory=memory,
        cpu=cpu,
        start=median(workloads.restarts(contender)),
    )


def measure() -> Iterator[Row]:
    with jobsite.running() as contender:
        ours = figures_of(contender)
    with airflow.running() as contender:
        theirs = figures_of(contender)
    yield _times_less("API request to a Python job's first line", ours.latency, theirs.latency, "ms", 10)
    yield _times_less("One job's first line to that of the job it triggers", ours.hop, theirs.hop, "ms", 10)
    work = f"{workloads.BURST} trivial runs, beside Airflow"
    rates = f"{ours.rate:.1f} against {theirs.rate:.1f} runs/s"
    yield Row(work, ours.rate / theirs.rate, "x", at_least=10, detail=rates)
    work, rates = f"{ITEMS:,} trivial children", f"{ours.children:.1f} against {theirs.children:.1f} a second"
    yield Row(f"{work}, beside Airflow's mapped tasks", ours.children / theirs.children, "x", at_least=5, detail=rates)
    yield _times_less("Tick to the job's first line", ours.lateness, theirs.lateness, "ms", 2)
    yield _times_less("Idle memory without PostgreSQL", ours.memory, theirs.memory, "MB", 2)
    yield _times_less("Idle CPU with PostgreSQL", ours.cpu, theirs.cpu, "% of a core", 2)
    yield _times_less("Start to first page", ours.start, theirs.start, "s", 2)


def _times_less(work: str, ours: float, theirs: float, unit: str, at_least: float) -> Row:
    detail = f"{ours:.3g} against {theirs:.4g} {unit}"
    return Row(f"{work}, beside Airflow", theirs / ours, "x", at_least=at_least, detail=detail)
