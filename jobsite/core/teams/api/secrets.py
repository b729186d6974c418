from typing import Any

from ninja import Query, Router, Status

from jobsite.core.access.models import Secret
from jobsite.core.access.resources import load, load_project
from jobsite.core.teams import secrets
from jobsite.core.teams.secrets import SecretDocument
from jobsite.core.web.api import Identity, Listing, Window, identity, listing
from jobsite.core.web.http import Request

router = Router(tags=["Secrets"])


class SecretReply(Identity):
    description: str
    same_in_development: bool
    has_development_value: bool


def _describe(secret: Secret) -> dict[str, Any]:
    return identity(secret) | {
        "description": secret.description,
        "same_in_development": secret.same_in_development,
        "has_development_value": secret.development_value is not None,
    }


@router.get("/projects/{project}/secrets", response=Listing[SecretReply])
def list_secrets(request: Request, project: str, window: Query[Window]) -> Any:
    """The project's secrets. No call returns a value."""
    return listing(secrets.secrets_of(request.user, load_project(request.user, project)), window, _describe)


@router.get("/projects/{project}/secrets/{name}", response=SecretReply)
def get_secret(request: Request, project: str, name: str) -> Any:
    """One secret, without its value."""
    return _describe(load(Secret, request.user, project, name))


@router.put("/projects/{project}/secrets/{name}", response=SecretReply)
def put_secret(request: Request, project: str, name: str, document: SecretDocument) -> Any:
    """Create a secret or replace its values. For owners. Keys left out keep their value."""
    return _describe(secrets.put_secret(request.user, project, name, document))


@router.delete("/projects/{project}/secrets/{name}", response={204: None})
def delete_secret(request: Request, project: str, name: str) -> Status[None]:
    """Refused while something names it."""
    secrets.delete_secret(request.user, project, name)
    return Status(204, None)
