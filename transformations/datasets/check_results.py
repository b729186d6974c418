"""What a dataset's checks are to ask, and what they have found."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from django.db.models import QuerySet

from jobsite.core.access.models import User
from jobsite.core.database import database_now, storable
from jobsite.core.documents import MAIN
from transformations.checks import FRESHNESS, Examination, Finding
from transformations.datasets import outside
from transformations.datasets.models import CheckResult, Dataset

Source = CheckResult.Source
# Others may bring an outside table up to date at any time.
LOOK_AGAIN = timedelta(minutes=15)


def referred_to(dataset: Dataset) -> dict[str, Dataset]:
    names = {check["references"]["dataset"] for check in dataset.checks if "references" in check}
    named = Dataset.objects.filter(project=dataset.project_id, name__in=names).select_related("database")
    # One may have moved since the check was saved.
    return {each.name: each for each in named if outside.are_in_one_place(dataset, each)}


def examination_of(dataset: Dataset, *, is_confirmed: bool = False) -> Examination:
    found = Examination(checks=dataset.checks, fresh_within=dataset.fresh_within, is_confirmed=is_confirmed)
    if dataset.is_outside and dataset.checks:
        found.others = {name: other.table for name, other in referred_to(dataset).items()}
        counts = dataset.check_results.filter(measured__isnull=False).exclude(status="failed").order_by("-pk")
        found.rows_before = counts.values_list("measured", flat=True).first()
    return found


def latest(dataset: Dataset, branch: str) -> QuerySet[CheckResult]:
    """A branch on which nothing was checked or written shows main's."""
    found = dataset.check_results.filter(is_latest=True).order_by("name", "source")
    is_own = (
        branch == MAIN or found.filter(branch=branch).exists() or dataset.transactions.filter(branch=branch).exists()
    )
    return found.filter(branch=branch if is_own else MAIN)


def history(dataset: Dataset, branch: str, name: str) -> QuerySet[CheckResult]:
    return dataset.check_results.filter(branch=branch, name=storable(name)).order_by("-pk")


def failing(user: User, branch: str = MAIN) -> QuerySet[CheckResult]:
    return CheckResult.objects.permitted(user).filter(is_latest=True, branch=branch).exclude(status="passed")


def record(dataset: Dataset, branch: str, source: str, findings: Sequence[Finding], run_id: int | None) -> None:
    """With the dataset locked."""
    now, earlier = database_now(), dataset.check_results.filter(branch=branch, source=source, is_latest=True)
    earlier.filter(name__in=[each.name for each in findings]).update(is_latest=False)
    place = {"dataset": dataset, "branch": branch, "source": source, "run_id": run_id, "checked_at": now}
    CheckResult.objects.bulk_create(
        CheckResult(**place, **storable(each.model_dump(mode="json", exclude={"fresh_until"}))) for each in findings
    )


def keep_only(dataset: Dataset, source: str, names: Sequence[str]) -> None:
    """A check that is gone keeps its history, and no longer counts."""
    dataset.check_results.filter(source=source, is_latest=True).exclude(name__in=names).update(is_latest=False)


def plan_next_look(dataset: Dataset, findings: Sequence[Finding]) -> None:
    """For findings on what `main` now holds."""
    if found := next((each for each in findings if each.name == FRESHNESS), None):
        due: datetime | None = found.fresh_until if found.status == "passed" else None
        due = due or (database_now() + LOOK_AGAIN if dataset.is_outside else None)
        Dataset.objects.filter(pk=dataset.pk).update(next_check=due)
