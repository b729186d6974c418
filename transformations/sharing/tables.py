"""Datasets in the words of Delta Sharing: a share is a project, a schema a branch, and a version a transaction."""

from collections.abc import Iterator
from datetime import UTC, datetime
from uuid import UUID, uuid5

from django.db.models import QuerySet

from jobsite.core.access.models import Project, User
from jobsite.core.access.resources import load
from jobsite.core.documents import MAIN
from jobsite.core.faults import Invalid, NotFound
from transformations.datasets.actions import require_branch
from transformations.datasets.models import Dataset, Transaction
from transformations.datasets.snapshots import newest, removed_by_retention, transaction_at


def tables_of(user: User, project: Project, branch: str) -> QuerySet[Dataset]:
    datasets = Dataset.objects.permitted(user).filter(project=project, table="")
    written = Transaction.objects.filter(dataset__project=project, branch__in=[branch, MAIN], position=1)
    return datasets.filter(pk__in=written.values("dataset"))


def described(user: User, project: Project, branches: list[str]) -> Iterator[tuple[str, dict[str, str]]]:
    for branch in branches:
        for name, key in tables_of(user, project, branch).values_list("name", "uuid"):
            table = {"name": name, "schema": branch, "share": project.name, "shareId": str(project.uuid)}
            yield f"{branch}.{name}", table | {"id": table_id(key, branch)}


def table_id(dataset: UUID, branch: str) -> str:
    return str(uuid5(dataset, branch))


def head_of(user: User, share: str, schema: str, table: str) -> Transaction:
    dataset = load(Dataset, user, share, table)
    assert dataset.project is not None
    require_branch(user, dataset.project, schema)
    if dataset.is_outside:
        raise NotFound(f"`{table}` is a table in another database, so it is not shared from here.")
    if not (head := newest(dataset, schema)) or not head.schema:
        raise NotFound(f"Nothing has been written to `{table}` yet.")
    return head


def as_of(head: Transaction, version: int | None, time: datetime | None) -> Transaction:
    if time:
        earlier = _history(head).filter(created_at__lte=_aware(time))
        if (version := earlier.values_list("position", flat=True).last()) is None:
            raise Invalid(f"The table has no version as early as {time}.")
        _require_kept(head, version + 1)
    return transaction_at(head.dataset, head.branch, head.position if version is None else version) or head


def first_since(head: Transaction, time: datetime) -> Transaction:
    if found := _history(head).filter(created_at__gte=_aware(time)).first():
        _require_kept(head, found.position - 1)
        return found
    raise Invalid(f"The table has not changed since {time}.")


def _require_kept(head: Transaction, neighbour: int) -> None:
    """Retention leaves gaps in a history. Next to one, the version that a time means may be among those gone."""
    if 0 < neighbour < head.position and not _history(head).filter(position=neighbour).exists():
        raise removed_by_retention(head.dataset, head.branch, neighbour)


def _history(head: Transaction) -> QuerySet[Transaction]:
    return head.dataset.transactions.filter(branch=head.branch).order_by("position")


def _aware(time: datetime) -> datetime:
    return time if time.tzinfo else time.replace(tzinfo=UTC)
