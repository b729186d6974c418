"""Saving, pinning and deleting queries."""

from typing import Annotated, Any, Literal

from django.db import transaction
from django.db.models import QuerySet
from pydantic import Field

from jobsite.core.access.models import Project, Role, User
from jobsite.core.access.resources import load, load_for_put, lock_name, save_changes
from jobsite.core.audit import entries as audit
from jobsite.core.documents import Description, DisplayName, Document, Part, check_name
from jobsite.core.faults import Conflict
from jobsite.core.teams.deletion import delete_resource
from transformations.workbench.models import SavedQuery
from transformations.workbench.queries import Sql

MOST_PINNED = 12
ColumnName = Annotated[str, Field(max_length=1000)]


class Chart(Part):
    type: Literal["bar", "line", "pie", "number"]
    x: ColumnName = Field("", description="The column of the labels; by default the first.")
    y: list[ColumnName] = Field([], max_length=20, description="Those to draw; by default the other numbers.")
    series: ColumnName = Field("", description="A column for each of whose values a bar or line is drawn.")


class QueryDocument(Document):
    display_name: DisplayName = ""
    description: Description = ""
    query: Sql = Field(min_length=1)
    chart: Chart | None = Field(None, description="Without one, the answer shows as a table.")
    pinned: bool = Field(False, description="Show it on the project's overview, to those who may see it.")


@audit.state_of.register(SavedQuery)
def document_of(saved: SavedQuery) -> dict[str, Any]:
    return {key: getattr(saved, key) for key in QueryDocument.model_fields}


def queries_of(user: User, project: Project) -> QuerySet[SavedQuery]:
    return SavedQuery.objects.permitted(user).filter(project=project).select_related("project").order_by("name")


@transaction.atomic
def put_query(user: User, project: str, name: str, document: QueryDocument) -> SavedQuery:
    check_name(name)
    saved = load_for_put(SavedQuery, user, project, name)
    if document.pinned and not saved.pinned:
        lock_name(f"pins of project {saved.project_id}")
        if SavedQuery.objects.filter(project=saved.project, pinned=True).count() >= MOST_PINNED:
            raise Conflict(f"An overview can show {MOST_PINNED} queries.", "pinned", hint="Unpin another first.")
    before = audit.snapshot(saved)
    save_changes(saved, document.model_dump())
    audit.saved(user, saved, before)
    return saved


@transaction.atomic
def change_query(user: User, project: str, name: str, changes: dict[str, Any]) -> SavedQuery:
    """Its other keys stay as they are now."""
    load(SavedQuery, user, project, name, Role.EDITOR)
    present = document_of(load_for_put(SavedQuery, user, project, name))
    return put_query(user, project, name, QueryDocument.checked(present | changes))


def delete_query(user: User, project: str, name: str) -> None:
    delete_resource(user, load(SavedQuery, user, project, name, Role.EDITOR))
