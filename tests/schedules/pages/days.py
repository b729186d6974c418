"""Jobs that write a partition for each day, with the test as their worker."""

import re
from html import unescape
from pathlib import Path

from django.utils.html import strip_tags

from jobs.execution.supplies import PinnedInput, Provisions
from jobs.runs.outcome import Output
from jobs.runs.parts import Parts
from tests.schedules.conftest import Shop, staged
from transformations.datasets.snapshots import newest, partitions_at, view_after
from transformations.pipelines.partitions import Keys

DATASETS = "/projects/sales/datasets"
HTMX = {"HX-Request": "true"}


class Days(Shop):
    def daily(self, output, source=None, mode="partition", key="${logical_date}", **document):
        """It reads its own day of the source."""
        inputs = [{"dataset": source, "partition": "${logical_date}"}] if source else []
        outputs = [{"dataset": output, "mode": mode} | ({"partition": key} if mode == "partition" else {})]
        document = {"inputs": inputs, "outputs": outputs, "pure": True, "schedule": {"cron": "0 0 * * *"}} | document
        return self.desk.save(f"make-{output}", **document)

    def make(self, job, *days, error=None, hour=0, **document):
        """For those days of March 2026. Returns the last run."""
        for day in days:
            self.work(run := self.desk.start(job, logical_time=f"2026-03-{day:02}T{hour:02}:00Z", **document), error)
        return self.desk.fresh(run)

    def work(self, run, error=None):
        self.hand_in(self.desk.claim(run), error)

    def hand_in(self, attempt, error=None):
        run, pins = attempt.run, {}
        for port in run.version.ports.filter(is_output=False):
            head, keys = newest(port.dataset, run.branch), Keys(*[run.period.key] * 2)
            is_by_key = run.version.by_period and head and head.partition_key
            view, stamp = partitions_at(port.dataset, head, keys) if is_by_key else (view_after(head), "")
            pins[port.reference] = PinnedInput(port.dataset, view, Path(), False, keys if is_by_key else None, stamp)
        outputs = [
            Output(target.dataset, staged(target.dataset), target.mode, target.key(run.moment, run.params), False)
            for target in ([] if error else Parts(run.version).targets)
        ]
        assert self.desk.end(attempt, error, reads=Provisions(pins).reads(), outputs=outputs)


def words(reply):
    assert reply.status_code == 200, reply.status_code
    return " ".join(unescape(strip_tags(reply.text)).split())


def answer_in(reply):
    """What the button that goes ahead would send."""
    return {"confirm": re.search(r'name="confirm" value="(\w+)"', reply.text)[1]}
