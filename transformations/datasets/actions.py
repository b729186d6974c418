"""What users do with datasets, from a page or the API."""

from collections import Counter
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from pydantic import Field, field_validator

from jobsite.core.access.models import Project, Role, Use, User
from jobsite.core.access.resources import load, load_for_put, lock_name, require, resolve, save_changes, set_uses
from jobsite.core.audit import entries as audit
from jobsite.core.documents import MAIN, Description, DisplayName, Document, Name, Part, check_name
from jobsite.core.faults import Conflict, Invalid, NotFound, did_you_mean
from jobsite.core.teams.deletion import delete_resource
from jobsite.core.workers.site_launcher import require_confinement_here
from transformations.checks import FRESHNESS, MOST_CHECKS, Check, FreshWithin
from transformations.connections.drivers import lake_formats
from transformations.connections.models import Connection
from transformations.datasets import check_results, outside
from transformations.datasets.commits import require_stored
from transformations.datasets.duties import queue_checks
from transformations.datasets.models import Dataset, Transaction
from transformations.datasets.snapshots import View, newest

_PLAIN_KEYS = {"display_name", "description", "checks", "fresh_within"}


class External(Part):
    connection: Name
    table: str = Field(min_length=1, max_length=300, description="Its name, or `schema.name`.")


class DatasetDocument(Document):
    read_only = Document.read_only | {"schema", "row_count", "size", "branch", "transaction", "written_at"}

    display_name: DisplayName = ""
    description: Description = ""
    external: External | None = Field(None, description="Makes it an outside table. Left out, it stays what it is.")
    checks: list[Check] = Field([], max_length=MOST_CHECKS)
    fresh_within: FreshWithin | None = None

    @field_validator("checks")
    @classmethod
    def _have_their_own_names(cls, checks: list[Check]) -> list[Check]:
        if twice := [name for name, count in Counter(check.name for check in checks).items() if count > 1]:
            raise ValueError(f"Two checks are named `{twice[0]}`.")
        return checks


@audit.state_of.register(Dataset)
def document_of(dataset: Dataset) -> dict[str, Any]:
    """What, saved again, changes nothing."""
    external = dataset.database and {"connection": dataset.database.name, "table": dataset.table}
    return {key: getattr(dataset, key) for key in _PLAIN_KEYS} | {"external": external}


def datasets_of(user: User, project: Project) -> QuerySet[Dataset]:
    datasets = Dataset.objects.permitted(user).filter(project=project)
    return (
        datasets.select_related("project", "head", "database")
        .defer("head__arrow_schema", "head__merging")
        .order_by("name")
    )


def branches_of(user: User, project: Project) -> list[str]:
    """Those on which a dataset has rows of its own, after `main`."""
    firsts = Transaction.objects.permitted(user).filter(dataset__project=project, position=1).exclude(branch=MAIN)
    return [MAIN, *firsts.order_by("branch").values_list("branch", flat=True).distinct()]


def require_branch(user: User, project: Project, branch: str) -> None:
    """A mistyped one would show the rows of `main`."""
    if branch != MAIN and branch not in (known := branches_of(user, project)):
        hint = did_you_mean(branch, known) or "Run a job there first, or choose `main`."
        raise NotFound(f"Nothing has been written on a branch `{branch[:80]}`.", "branch", hint=hint)


def history_of(dataset: Dataset, branch: str) -> QuerySet[Transaction]:
    """Newest first. A branch with no transaction shows main's."""
    head = newest(dataset, branch)
    history = dataset.transactions.filter(branch=head.branch if head else branch)
    return history.select_related("created_by").defer("schema", "arrow_schema").order_by("-position")


@transaction.atomic
def put_dataset(user: User, project: str, name: str, document: DatasetDocument) -> Dataset:
    check_name(name)
    dataset = load_for_put(Dataset, user, project, name)
    place = _place(user, dataset, document.external) if document.external else {}
    if place and not dataset.pk:
        dataset = _found_before(dataset, **place) or dataset
    if dataset.pk:
        # A save writes these too, so it must not cross a commit.
        dataset.lock()
        dataset.refresh_from_db(fields=["head", "table_columns", "next_check"])
    before, asked = audit.snapshot(dataset), (dataset.checks, dataset.fresh_within)
    if has_moved := bool(place) and (dataset.database, dataset.table) != (place["database"], place["table"]):
        _require_free(dataset, **place)
        dataset.table_columns = []
    save_changes(dataset, document.model_dump(mode="json", include=_PLAIN_KEYS) | place | {"is_found": False})
    if asked != (dataset.checks, dataset.fresh_within) or (has_moved and dataset.is_checked):
        _take_up_checks(user, dataset, document)
    audit.saved(user, dataset, before)
    return dataset


def _place(user: User, dataset: Dataset, external: External) -> dict[str, Any]:
    assert dataset.project is not None
    if dataset.database and (dataset.database.name, dataset.table) == (external.connection, external.table):
        return {}
    connection = resolve(Connection, user, dataset.project, external.connection, Role.EDITOR, "external.connection")
    if connection.service not in outside.DATABASES and not lake_formats.is_name(connection.service, external.table):
        raise Invalid(f"`{connection.name}` is not a database.", "external.connection")
    lock_name(f"tables of project {connection.project_id}")
    return {"database": connection, "table": outside.spelled(connection, external.table)}


def _found_before(wanted: Dataset, database: Connection, table: str) -> Dataset | None:
    """One that a job has added gets the name that a person gives it, unless something uses its present one."""
    found = outside.find(database, table)
    if not (found and found.is_found) or Use.objects.filter(resource=found).exists():
        return None
    found.name, found.user_role = wanted.name, wanted.user_role
    return found


def _require_free(dataset: Dataset, database: Connection, table: str) -> None:
    if dataset.pk and not dataset.is_outside and dataset.transactions.exists():
        raise Conflict(f"`{dataset.name}` holds rows of its own, so it cannot become an outside table.", "external")
    if (other := outside.find(database, table)) and other.pk != dataset.pk:
        raise Conflict(f"That table is already known as `{other.name}`.", "external.table", hint="Use that name.")


def _take_up_checks(user: User, dataset: Dataset, document: DatasetDocument) -> None:
    assert dataset.project is not None
    if dataset.is_outside:
        outside.require_connection(user, dataset)
    elif any(check.failing_rows for check in document.checks):
        require_confinement_here(user)
    others = []
    for number, check in enumerate(document.checks):
        if check.references:
            field = f"checks.{number}.references.dataset"
            others.append(
                other := resolve(Dataset, user, dataset.project, check.references.dataset, Role.VIEWER, field)
            )
            if not outside.are_in_one_place(dataset, other):
                raise Invalid(f"`{other.name}` is kept in another place, so one query cannot read both.", field)
    set_uses(dataset, others)
    names = [*(check.name for check in document.checks), *([FRESHNESS] if document.fresh_within else [])]
    check_results.keep_only(dataset, check_results.Source.DATASET, names)
    if names and (dataset.head_id or dataset.is_outside):
        queue_checks(dataset)


@transaction.atomic
def check_now(user: User, dataset: Dataset) -> None:
    """For a dataset that `permitted` loaded."""
    require(dataset, Role.OPERATOR)
    if not dataset.is_checked:
        raise Conflict(f"`{dataset.name}` has no checks of its own.")
    queue_checks(dataset)
    audit.record(user, audit.Action.TESTED, dataset, "Its checks")


def delete_dataset(user: User, project: str, name: str) -> None:
    delete_resource(user, load(Dataset, user, project, name, Role.EDITOR))


def require_columns(dataset: Dataset, view: View) -> None:
    require_stored(dataset, "downloaded or queried")
    if not view.schema:
        raise Conflict(f"Nothing has been written to `{dataset.name}` yet.", hint="Run the job that produces it.")
