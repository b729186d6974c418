"""What a site costs to start and to leave running, and how soon its client commands are done."""

import time
from collections.abc import Iterator
from statistics import median

import psutil

from benchmarks import workloads
from benchmarks.contenders import SINGLE, SLOTS, jobsite
from benchmarks.table import Row, spread
from tests.running_site import Site


def measure() -> Iterator[Row]:
    yield first_start()
    with jobsite.running() as site:
        site.site.stop()
        site.site.start()
        workloads.burst(site, 1)
        memory, cpu = workloads.idle(site)
        yield Row("Idle memory (PSS) without PostgreSQL, after one run", memory, "MB", under=270)
        yield Row("Idle CPU with PostgreSQL, of one core", cpu, "%", under=1)
        workloads.burst(site)
        yield Row("Idle memory once every slot and web process has worked", workloads.idle(site)[0], "MB", under=270)
        yield from commands(site)
        starts = workloads.restarts(site)
        yield Row(f"Start to first page on an existing home, median of {len(starts)}", median(starts), "s", under=2)


def first_start() -> Row:
    seconds, cpu = [], []
    for _ in range(3):
        began = time.perf_counter()
        with Site(slots=SLOTS, fresh=True) as site:
            seconds.append(time.perf_counter() - began)
            top = psutil.Process(site.process.pid)
            cpu.append(sum(sum(each.cpu_times()[:4]) for each in (top, *top.children(recursive=True))))
    detail = f"ready after {median(seconds):.2f} s"
    return Row("CPU time of a first start on an empty home, median of 3", median(cpu), "s", under=4, detail=detail)


def commands(contender: jobsite.Jobsite) -> Iterator[Row]:
    site, project = contender.site, contender.live.name
    env = {"JOBSITE_URL": site.url, "JOBSITE_TOKEN": site.token}
    (site.folder / "jobs.yaml").write_text(site.command("export", project, env=env, check=True).stdout)
    (site.folder / "events.jsonl").write_text('{"status": "500"}\n')
    (site.folder / "crontab").write_text("".join(f"{minute} 3 * * * load {minute}\n" for minute in range(50)))
    contender.live.call("PUT", "/schedules/nightly", {"build": {"type": "single", "jobs": [SINGLE], "force": True}})
    for name, arguments in {
        "--help": [],
        "run": [f"{project}/{SINGLE}"],
        "run --wait": [f"{project}/{SINGLE}"],
        "export": [project],
        "apply": ["jobs.yaml"],
        "check": ["jobs.yaml"],
        "build --wait": [f"{project}/nightly"],
        "import crontab": ["crontab"],
        "spl": ["* | where status = '500'", "events.jsonl"],
    }.items():
        seconds = []
        for _ in range(9):
            began = time.perf_counter()
            site.command(*name.split(), *arguments, env=env, check=True)
            seconds.append(time.perf_counter() - began)
        yield spread(f"`jobsite {name}`, start to end", seconds, under=300)
