"""Outside tables: datasets that stand for a table in someone else's database."""

import hashlib
import re
from collections.abc import Sequence
from typing import Any

from django.db.models import Q

from jobsite.core.access.models import Role, User
from jobsite.core.access.resources import lock_name
from jobsite.core.faults import Conflict, Forbidden, Invalid
from transformations.checks import Examination, Look
from transformations.connections.confined_calls import call_with
from transformations.connections.drivers.lake_formats import libraries_for
from transformations.connections.drivers.settings import settings_from
from transformations.connections.models import Connection
from transformations.datasets.models import Dataset

DATABASES = ("postgresql", "mysql", "sqlalchemy")
LOOK = "transformations.connections.drivers.table_looks:look"
PREVIEW_SECONDS, CHECK_SECONDS = 25, 3600


def spelled(connection: Connection, table: str) -> str:
    """`orders` and `public.orders` are one table."""
    typed = settings_from(connection.settings)
    return re.sub(rf"^{re.escape(typed.own_schema)}\.", "", table, flags=re.IGNORECASE if typed.ignores_case else 0)


def find(connection: Connection, table: str) -> Dataset | None:
    """Also if it was added through another login to the same database, or in another case."""
    table, ignores_case = spelled(connection, table), settings_from(connection.settings).ignores_case
    named = Dataset.objects.filter(Q(table__iexact=table) if ignores_case else Q(table=table))
    alike = named.filter(project=connection.project_id).select_related("database").order_by("pk")
    return next((each for each in alike if each.database and is_same_database(each.database, connection)), None)


def is_same_database(one: Connection, other: Connection) -> bool:
    return one.pk == other.pk or _place(one) == _place(other)


def are_in_one_place(one: Dataset, other: Dataset) -> bool:
    """So that one query can read both."""
    if one.database and other.database:
        return is_same_database(one.database, other.database)
    return not (one.is_outside or other.is_outside)


def _place(connection: Connection) -> tuple[str, ...]:
    return connection.service, connection.address, connection.settings.get("endpoint", "")


def registered(connection: Connection, table: str) -> Dataset:
    """It is added if it is not known yet. Whoever may use the connection may do that. Call it in a transaction."""
    if found := find(connection, table):
        return found
    lock_name(f"tables of project {connection.project_id}")
    if found := find(connection, table):
        return found
    table = spelled(connection, table)
    # Unlike any name that people give, so that no later output is mistaken for it.
    name = re.sub(r"[^a-z0-9_-]", "_", f"{connection.name}.{table}".lower().replace(".", "__"))
    taken = Dataset.objects.filter(project=connection.project_id, name=name).first()
    if taken and (taken.table, taken.database_id) == (table, None):
        Dataset.objects.filter(pk=taken.pk).update(database=connection)
        taken.database = connection
        return taken
    if taken or len(name) > 64:
        name = f"{name[:55]}_{hashlib.sha256(f'{connection.pk} {table}'.encode()).hexdigest()[:8]}"
    made = Dataset(project=connection.project, name=name, display_name=table[:200], is_found=True)
    made.database, made.table = connection, table
    made.save()
    return made


def connection_of(dataset: Dataset) -> Connection:
    if dataset.database is None:
        raise Conflict(f"The connection of `{dataset.name}` was deleted.")
    return dataset.database


def may_see_rows(user: User, dataset: Dataset) -> bool:
    """For a dataset that the user may see. An outside table's rows are for those who may use its connection."""
    return not dataset.is_outside or Connection.objects.permitted(user, Role.EDITOR).filter(tables=dataset).exists()


def require_connection(user: User, dataset: Dataset) -> None:
    connection_of(dataset)
    if not may_see_rows(user, dataset):
        raise Forbidden("An outside table's rows and checks need the editor role on its connection.")


def preview(user: User, dataset: Dataset, offset: int, limit: int) -> Look:
    """As the database has it now."""
    require_connection(user, dataset)
    [found] = look_at([(dataset, Examination())], PREVIEW_SECONDS, rows=[offset, limit])
    if not found.columns:
        raise Conflict(f"The database has no table `{dataset.table}` that this connection can see.")
    note_columns(dataset, found.columns)
    return found


def look_at(tables: Sequence[tuple[Dataset, Examination]], seconds: float = CHECK_SECONDS, **more: Any) -> list[Look]:
    """They are of one connection."""
    asked = [(dataset.table, examination.model_dump(mode="json")) for dataset, examination in tables]
    connection = connection_of(tables[0][0])
    names = [name for dataset, examination in tables for name in (dataset.table, *examination.others.values())]
    libraries, what = libraries_for(connection.service, names), "look at the table"
    answer = call_with(connection, LOOK, seconds, production=True, what=what, libraries=libraries, tables=asked, **more)
    if "error" in answer:
        raise Invalid(answer["error"])
    return [Look.model_validate(each) for each in answer["looks"]]


def note_columns(dataset: Dataset, columns: list[dict[str, str]]) -> None:
    if columns and columns != dataset.table_columns:
        dataset.table_columns = columns
        Dataset.objects.filter(pk=dataset.pk).update(table_columns=columns)
