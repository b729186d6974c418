"""What a stage's pickers offer: only what the user could name there."""

from typing import Any, Literal

from django.db.models import Q, QuerySet
from django.template.defaultfilters import filesizeformat
from pydantic import BaseModel, Field

from jobsite.core.access.models import Project, Resource, Role, Secret, User
from jobsite.core.web.api import Window, listing
from transformations.connections.models import Connection
from transformations.datasets.models import Dataset
from transformations.files.models import ProjectFile
from transformations.logstores.models import Logstore
from transformations.pipelines.paths import partitioned_folder_of, series_of

_MODELS: dict[str, type[Resource]] = {
    "dataset": Dataset,
    "logstore": Logstore,
    "connection": Connection,
    "secret": Secret,
}


class ChoiceQuery(Window):
    kind: Literal["dataset", "logstore", "project-file", "connection", "secret"] = Field(
        description="The setting's `x-widget`."
    )
    role: str = Field("", description="The setting's `x-role`.")
    services: list[str] = Field([], description="The setting's `x-kinds`: the kinds of connection that it takes.")
    q: str = Field("", pattern=r"^[^\x00]*$", description="Part of the name.")


class Choice(BaseModel):
    value: str
    note: str
    series: str | None = Field(None, description="For a dated or partitioned file, a path for all like it.")


def choices(user: User, project: Project, query: ChoiceQuery) -> dict[str, Any]:
    if query.kind == "project-file":
        files = ProjectFile.objects.permitted(user).filter(project=project, path__icontains=query.q)
        return listing(files, query, lambda file: _file(file, query))
    return listing(
        _resources(user, project, query).select_related("project"),
        query,
        lambda found: Choice(value=found.reference_from(project.pk), note=found.description[:80]),
    )


def _file(file: ProjectFile, query: ChoiceQuery) -> Choice:
    series = (partitioned_folder_of(file.path) or series_of(file.path)) if query.role == "read" else None
    return Choice(value=file.path, note=filesizeformat(file.size), series=series)


def _resources(user: User, project: Project, query: ChoiceQuery) -> QuerySet[Any]:
    model = _MODELS[query.kind]
    if query.kind in ("dataset", "logstore") and query.role != "write":
        project_name, _, name = query.q.rpartition("/")
        readable = model.objects.permitted(user).filter(project__name__icontains=project_name, name__icontains=name)
        return readable.alias(is_near=Q(project=project)).order_by("-is_near", "project__name", "name")
    suitable = Q(service__in=query.services) if query.kind == "connection" and query.services else Q()
    usable = model.objects.permitted(user, Role.EDITOR)
    return usable.filter(suitable, project=project, name__icontains=query.q).order_by("name")
