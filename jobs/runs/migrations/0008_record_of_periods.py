"""What the datasets hold, and which failures stand, from the transactions and runs that are on record."""

from collections import defaultdict
from copy import copy
from datetime import date, datetime, timedelta
from typing import Any

from django.db import migrations
from django.db.models import Min, Sum

from jobsite.core.faults import Invalid
from jobsite.core.periods import DAY, Period, midnight, period_at

NEVER = 2**31 - 1
# Only a run by hand can have had parameters other than its version's.
OVERRIDES = """
    UPDATE runs_run run SET overrides = (
        SELECT coalesce(jsonb_object_agg(key, value), '{}') FROM jsonb_each(run.params)
        WHERE value IS DISTINCT FROM version.workflow_json -> 'params' -> key
    ) FROM definitions_version version
    WHERE version.id = run.version_id AND run.trigger = 'manual' AND run.params <> version.workflow_json -> 'params'
"""


class Records:
    def __init__(self, apps: Any) -> None:
        self.model = lambda name: apps.get_model(*name.split("."))
        jobs = self.model("definitions.Job").objects.values_list("pk", "settings_json")
        self.timetables = {pk: [(at["cron"], at["timezone"])] for pk, each in jobs if (at := each["schedule"])}
        self.runs = self.model("runs.Run").objects.filter(mode="production")

    def timing(self, job: int | None, time: datetime, zone: str = "UTC") -> tuple[Period, str]:
        timetable = self.timetables.get(job, [])
        zone = timetable[0][1] if timetable else zone
        try:
            return period_at(time, zone, timetable), zone
        except Invalid:
            # The machine no longer knows the zone.
            return period_at(time, "UTC"), "UTC"

    def record(self, job: int | None, time: datetime, run: Any = None) -> dict[str, Any]:
        period, zone = self.timing(job, time, run.cause_zone if run else "UTC")
        made_from: dict[str, Any] = {"zone": zone, "for_now": job not in self.timetables}
        if run and run.version:
            made_from |= {
                "logic": run.version.logic,
                "params": run.params,
                "commit": max(run.attempts.all(), key=lambda each: each.number).git_commit if run.attempt else "",
                "reads": [
                    [each.dataset_id, None, each.transaction_id] for each in run.accesses.all() if not each.is_output
                ],
            }
        when = {"period_text": str(period), "ends_by": period.ends_by, "logical_time": time}
        return when | {"run_id": run and run.pk, "made_from": made_from}

    def detailed(self, runs: Any) -> Any:
        return runs.select_related("version").defer("version__workflow_json").prefetch_related("attempts", "accesses")

    def forgotten(self, job: int | None) -> list[datetime]:
        """The times of its successes that retention has removed."""
        months = self.model("backfills.PastSuccesses").objects.filter(job=job)
        return sorted(time for times in months.values_list("times", flat=True) for time in times)

    def hold(self, dataset: Any) -> None:
        holding = self.model("datasets.Holding")
        ports = self.model("definitions.Port").objects.filter(dataset=dataset, is_output=True, version__is_head=True)
        job = ports.filter(version__branch="main").values_list("version__job", flat=True).first()
        writing = self.detailed(self.runs.filter(accesses__dataset=dataset, accesses__is_output=True))
        runs = {each.transaction_id: run for run in writing for each in run.accesses.all() if each.is_output}
        changes = list(dataset.transactions.defer("schema", "arrow_schema").order_by("pk"))
        stays: dict[str, list[Any]] = defaultdict(list)
        current: dict[str, dict[tuple[str, str], Any]] = defaultdict(dict)

        def add(each: Any, branch: str, position: int) -> None:
            if replaced := current[branch].get((each.mode, each.key)):
                replaced.removed = position
                each.rows += replaced.rows if each.mode == "append" else 0
            each.branch, each.added, each.removed = branch, position, NEVER
            stays[branch].append(each)
            current[branch][each.mode, each.key] = each

        def new(mode: str, key: str, record: dict[str, Any], **facts: Any) -> Any:
            key = Period.parse(record["period_text"]).key if mode == "append" else key
            return holding(dataset=dataset, mode=mode, key=key, **record, **facts)

        if any(change.mode == "append" and change.branch == "main" for change in changes):
            for time in self.forgotten(job):
                add(new("append", "", self.record(job, time)), "main", 0)
        for change in changes:
            branch, position = change.branch, change.position
            taken = list(current["main"].values()) if branch != "main" and position == 1 else []
            if change.mode in ("snapshot", "rollback"):
                at = change.restored_position or -1
                taken = [each for each in stays[branch] if each.added <= at < each.removed]
                for each in current.pop(branch, {}).values():
                    each.removed = position
            for each in taken:
                add(copy(each), branch, position)
            run = runs.get(change.pk)
            if change.mode == "rollback" or (change.mode == "append" and not run and stays[branch]):
                continue
            time = run.logical_time if run else self.time_of(job, change.partition_key, change.started_at)
            record = self.record(run.job_id if run else job, time, run)
            add(
                new(change.mode, change.partition_key, record, rows=change.rows_written, stamp=change.pk),
                branch,
                position,
            )

        # Retention may have removed the transactions that wrote a partition, or took it away.
        files = dataset.data_files.filter(removed=NEVER).exclude(partition_key="")
        found = files.values_list("branch", "partition_key").annotate(Min("added"), Sum("rows"), Min("pk"))
        there = {(branch, key): rest for branch, key, *rest in found}
        for branch, held in current.items():
            for each in held.values():
                if each.mode == "partition" and each.rows and (branch, each.key) not in there:
                    each.removed = each.added
        for (branch, key), (position, rows, file) in there.items():
            known = current[branch].get(("partition", key))
            if known is None or known.added < position:
                record = self.record(job, self.time_of(job, key, changes[0].started_at))
                add(new("partition", key, record, rows=rows, stamp=-file), branch, position)
        holding.objects.bulk_create((each for some in stays.values() for each in some), batch_size=1000)

    def time_of(self, job: int | None, key: str, otherwise: datetime) -> datetime:
        try:
            return (
                midnight(date.fromisoformat(key), self.timing(job, otherwise)[1]) if DAY.fullmatch(key) else otherwise
            )
        except (ValueError, OverflowError):
            return otherwise

    def export(self, version: Any) -> None:
        if not any(
            each["type"] != "write_dataset" and "write" in each["type"] for each in version.workflow_json["stages"]
        ):
            return
        job, export = version.job_id, self.model("runs.Export")
        runs = self.detailed(self.runs.filter(job=job, branch="main", status="succeeded")).order_by("pk")
        records = [self.record(job, time) for time in self.forgotten(job)]
        records += [self.record(job, run.logical_time, run) for run in runs.iterator(1000)]
        last = {record["period_text"]: record for record in records}
        export.objects.bulk_create((export(job_id=job, **record) for record in last.values()), batch_size=1000)

    def note_failures(self, job: int, by_period: bool) -> None:
        """Going back in time, one stands unless a success has been met that cures it."""
        cured: dict[str, set[str]] = defaultdict(set)
        results = self.runs.filter(job=job, status__in=["succeeded", "failed"]).order_by("-pk")
        facts = results.values_list("pk", "branch", "status", "logical_time", "cause_zone", "backfill")
        for pk, branch, status, time, zone, backfill in facts.iterator():
            period = self.timing(job, time, zone)[0] if by_period or backfill or status == "failed" else None
            slot = period.key if period and (by_period or backfill) else ""
            if status == "succeeded":
                cured[branch].add(slot)
            elif slot not in cured[branch]:
                self.runs.filter(pk=pk).update(lacks=slot, period_text=str(period), is_repair=bool(backfill))


def carry_over(apps: Any, _: Any) -> None:
    records = Records(apps)
    for dataset in records.model("datasets.Dataset").objects.filter(transactions__isnull=False).distinct():
        records.hold(dataset)
    for version in records.model("definitions.Version").objects.filter(is_head=True, branch="main"):
        records.export(version)
        records.note_failures(version.job_id, version.by_period)
    for run in records.runs.filter(finished_at=None):
        run.period_text = str(records.timing(run.job_id, run.logical_time, run.cause_zone)[0])
        run.is_for_now = run.trigger != "schedule" and abs(run.created_at - run.logical_time) < timedelta(minutes=1)
        run.is_repair = run.backfill_id is not None
        run.save(update_fields=["period_text", "is_for_now", "is_repair"])


class Migration(migrations.Migration):
    dependencies = [("runs", "0007_periods"), ("backfills", "0003_past_successes"), ("datasets", "0003_holdings")]

    operations = [migrations.RunSQL(OVERRIDES, elidable=True), migrations.RunPython(carry_over)]
