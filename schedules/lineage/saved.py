"""A graph as a file of the project. It holds ids, since those who read the file may not see every name."""

from typing import Any, Literal
from uuid import UUID

from pydantic import Field, ValidationError

from jobsite.core.access.models import Project, Resource, User
from jobsite.core.changes import Change, changes_between
from jobsite.core.documents import MAIN, Name, Part
from jobsite.core.faults import Invalid
from transformations.files import actions, store
from transformations.files.models import ProjectFile

ENDING = ".lineage"
MAX_NODES = 20_000
MAX_BYTES = 2**20


class SavedGraph(Part):
    branch: Name = MAIN
    colouring: Literal["freshness", "status", "age", "schedules"] = "freshness"
    nodes: list[UUID] = Field(max_length=MAX_NODES)


def save_graph(user: User, project: Project, path: str, graph: SavedGraph) -> ProjectFile:
    content = graph.model_dump_json(indent=1).encode()
    return actions.upload(user, project.name, path, [content], len(content))


def open_graph(user: User, project: Project, path: str) -> SavedGraph:
    file = actions.load_file(user, project, path)
    with store.with_blob(file, lambda blob: blob.open("rb")) as content:
        try:
            return SavedGraph.model_validate_json(content.read(MAX_BYTES))
        except ValidationError:
            raise Invalid(f"`{file.path}` is not a saved graph.", hint="Download it from Files instead.") from None


def changes_to(user: User, project: Project, path: str, graph: SavedGraph) -> list[Change]:
    """What saving `graph` there would change. It names only the nodes that the user may see."""

    def described(side: SavedGraph, other: SavedGraph) -> dict[str, Any]:
        own = Resource.objects.permitted(user).filter(uuid__in=set(side.nodes) - set(other.nodes))
        return side.model_dump() | {"nodes": ", ".join(own.order_by("name").values_list("name", flat=True))}

    saved = open_graph(user, project, path)
    return list(changes_between(described(saved, graph), described(graph, saved)))
