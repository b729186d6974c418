from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import pairwise

import psutil

from benchmarks.contenders import CHAIN, ITEMS, SINGLE, SLOTS, TICKING, WIDE
from tests.jobs_on_site import LiveProject
from tests.running_site import Site

STAMP = "import time; print(time.time())"


class Jobsite:
    seconds_per_run, samples, tick_seconds = 0.04, 40, 2

    def __init__(self, site: Site) -> None:
        self.site, self.live, self.url = site, LiveProject(site), f"{site.url}/login"
        self.live.save(SINGLE, STAMP)
        self.live.save(TICKING, STAMP, schedule={"cron": f"*/{self.tick_seconds} * * * * *"}, active=False)
        self.live.save(WIDE, STAMP, for_each={"items": list(range(ITEMS)), "parallel": 16})
        for previous, name in pairwise([None, *CHAIN]):
            self.live.save(name, STAMP, active=bool(previous), trigger_by={"success": [previous] if previous else []})

    def start(self, job: str) -> None:
        self.live.start(job)

    def count_successes(self, job: str) -> int:
        return self.live.call("GET", f"/jobs/{job}/runs?status=succeeded&limit=0")["count"]

    def last_success(self, job: str) -> float:
        return max(datetime.fromisoformat(run["finished_at"]).timestamp() for run in self._successes(job))

    def first_lines(self, job: str) -> list[float]:
        return [float(self.live.log(run["id"])) for run in self._successes(job)]

    def set_ticking(self, active: bool) -> None:
        self.live.call("POST", f"/jobs/{TICKING}/{'activate' if active else 'deactivate'}")

    def processes(self) -> list[psutil.Process]:
        """The launcher's servers are nobody's children, but name the home."""
        home = str(self.site.home)
        servers = [each for each in psutil.process_iter(["cmdline"]) if home in " ".join(each.info["cmdline"] or [])]
        tops = [psutil.Process(self.site.process.pid), *servers]
        return list({each for top in tops for each in (top, *top.children(recursive=True))})

    def shut_down(self) -> None:
        self.site.stop()

    def launch(self) -> None:
        self.site.process = self.site.start_part("up", "--port", str(self.site.port), "--slots", str(SLOTS))

    def _successes(self, job: str) -> list[dict]:
        return [run for run in self.live.runs(job) if run["status"] == "succeeded"]


@contextmanager
def running() -> Iterator[Jobsite]:
    with Site(slots=SLOTS, fresh=True) as site:
        yield Jobsite(site)
