"""Checks that no run asks for: after a save or a rollback, when a person asks, and when the data may be too old."""

from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import Min

from jobsite.core.alerts.messages import Event
from jobsite.core.alerts.policies import report_news
from jobsite.core.documents import MAIN
from jobsite.core.faults import Invalid, Refusal
from jobsite.core.launcher import Launch, LaunchError
from jobsite.core.workers.broker import enqueue
from jobsite.core.workers.models import DEFAULT_POOL, NodePool
from jobsite.core.workers.site_launcher import launcher
from jobsite.core.workers.slot import Slot
from transformations.checks import FRESHNESS, Examination, Finding, in_words
from transformations.datasets import check_results, outside
from transformations.datasets.models import Dataset
from transformations.datasets.snapshots import view_of
from transformations.files.work_folders import temporary_folder

MEMORY_MB = 1024
# A look that has not reported by then is queued again.
GIVEN_UP_AFTER = timedelta(minutes=15)


def queue_checks(dataset: Dataset, *, only_age: bool = False) -> None:
    enqueue(NodePool.objects.get(name=DEFAULT_POOL).queue, check, dataset.pk, int(only_age))


@transaction.atomic
def look_at_ages(now: datetime) -> datetime | None:
    for dataset in Dataset.objects.filter(next_check__lte=now).select_for_update(of=["self"], skip_locked=True)[:500]:
        Dataset.objects.filter(pk=dataset.pk).update(next_check=now + GIVEN_UP_AFTER)
        queue_checks(dataset, only_age=True)
    return Dataset.objects.aggregate(first=Min("next_check"))["first"]


def check(dataset_id: int, only_age: int) -> None:
    """What `main` holds. It alerts about a check that had not failed before."""
    Slot.current.remove_task_from_queue()
    if not (dataset := Dataset.objects.filter(pk=dataset_id).first()):
        return
    examination, defined = check_results.examination_of(dataset), (dataset.checks, dataset.fresh_within)
    # With no new rows, there is no change in their number to judge.
    examination.checks = [] if only_age else [each for each in examination.checks if not each.row_count_change]
    findings = _findings(dataset, examination) if examination.checks or examination.fresh_within else []
    with transaction.atomic():
        now = Dataset.objects.filter(pk=dataset_id).first() if dataset.lock() else None
        # Whatever has changed it has checked it too.
        if not now or (now.head_id, (now.checks, now.fresh_within)) != (dataset.head_id, defined):
            return
        known = set(check_results.latest(now, MAIN).exclude(status="passed").values_list("name", flat=True))
        if only_age and not findings:
            Dataset.objects.filter(pk=dataset_id).update(next_check=None)
        check_results.record(now, MAIN, check_results.Source.DATASET, findings, None)
        check_results.plan_next_look(now, findings)
        if news := [each for each in findings if each.status != "passed" and each.name not in known]:
            report_news(now, Event.CHECK, "has failing checks", in_words(news), one_off=True)


def _findings(dataset: Dataset, examination: Examination) -> list[Finding]:
    try:
        if not dataset.is_outside:
            return _in_files(dataset, examination)
        [look] = outside.look_at([(dataset, examination)])
        outside.note_columns(dataset, look.columns)
        # A job may yet create it.
        return look.findings if look.columns or dataset.head_id else []
    except Refusal as refusal:
        names = [*(each.name for each in examination.checks), *([FRESHNESS] if examination.fresh_within else [])]
        return [Finding(name=name, status="warned", message=f"It could not be asked. {refusal}") for name in names]


def _in_files(dataset: Dataset, examination: Examination) -> list[Finding]:
    from transformations.datasets.examinations import Rows, examine
    from transformations.datasets.workshop import Workshop

    if not (rows := Rows.of(dataset, view_of(dataset, MAIN))):
        return []
    with temporary_folder() as folder:
        shop = Workshop(folder, _result_of, Launch(cwd=folder, memory_mb=MEMORY_MB))
        return examine(rows, MAIN, examination, shop, {})


def _result_of(launch: Launch) -> Any:
    try:
        ended = launcher().call(launch, outside.CHECK_SECONDS)
    except (TimeoutError, LaunchError) as error:
        raise Invalid(str(error) or "It took too long.") from None
    if not ended.ok:
        raise Invalid(f"{ended.describe()}.")
    return ended.result


DUTIES = [look_at_ages]
