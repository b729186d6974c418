from typing import Any

from ninja import Query, Router, Status
from pydantic import Field

from jobsite.core.access.resources import load, load_project
from jobsite.core.web.api import Identity, Listing, Window, identity, listing
from jobsite.core.web.http import Request
from transformations.connections import actions
from transformations.connections.documents import ConnectionDocument, document_of
from transformations.connections.drivers.settings import Kind
from transformations.connections.models import Connection

router = Router(tags=["Connections"])


class ConnectionReply(Identity):
    kind: Kind
    display_name: str
    description: str
    settings: dict[str, Any]
    development_settings: dict[str, Any] | None
    same_in_development: bool
    max_runs: int | None
    secrets_set: list[str] = Field(description="The secret settings that have a value, such as `settings.password`.")


def _reply(connection: Connection) -> dict[str, Any]:
    return identity(connection) | document_of(connection)


@router.get("/projects/{project}/connections", response=Listing[ConnectionReply])
def list_connections(request: Request, project: str, window: Query[Window]) -> dict[str, Any]:
    """The project's connections, by name."""
    return listing(actions.connections_of(request.user, load_project(request.user, project)), window, _reply)


@router.get("/projects/{project}/connections/{name}", response=ConnectionReply)
def get_connection(request: Request, project: str, name: str) -> dict[str, Any]:
    """A connection, without its secret settings."""
    return _reply(load(Connection, request.user, project, name))


@router.put("/projects/{project}/connections/{name}", response=ConnectionReply)
def put_connection(request: Request, project: str, name: str, document: ConnectionDocument) -> dict[str, Any]:
    """Create or replace a connection (owners; site admins for a server folder, a SQLite file or a role)."""
    return _reply(actions.put_connection(request.user, project, name, document))


@router.delete("/projects/{project}/connections/{name}", response={204: None})
def delete_connection(request: Request, project: str, name: str) -> Status[None]:
    """Delete a connection (owners). Refused while a job names it."""
    actions.delete_connection(request.user, project, name)
    return Status(204, None)


@router.post("/projects/{project}/connections/{name}/test", response=actions.Verdict)
def test_connection(request: Request, project: str, name: str, development: bool = False) -> actions.Verdict:
    """Try the saved settings from the web server's machine (editors). A failed test is a 200 that gives the cause."""
    return actions.try_connection(request.user, project, name, production=not development)
