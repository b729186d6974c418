from typing import Any, Literal

from ninja import Query, Router, Status
from pydantic import BaseModel, Field

from jobsite.core.access.models import Grant, Resource, Role
from jobsite.core.access.resources import load_by_rid, load_project
from jobsite.core.teams import grants
from jobsite.core.teams.grants import GrantDocument, HolderKind, RoleWord
from jobsite.core.web.api import Listing, Window, listing
from jobsite.core.web.http import Request

router = Router(tags=["Members and grants"])


class GrantReply(BaseModel):
    name: str
    kind: HolderKind
    role: RoleWord
    source: Literal["direct", "project"] = Field(description="`project`: the role comes from the object's project.")


def _describe(grant: Grant, resource: Resource | None = None) -> dict[str, Any]:
    return {
        "name": str(grant.holder),
        "kind": "user" if grant.user else "group",
        "role": Role(grant.role).word,
        "source": "project" if resource and grant.resource_id != resource.pk else "direct",
    }


@router.get("/projects/{project}/members", response=Listing[GrantReply])
def list_members(request: Request, project: str, window: Query[Window]) -> Any:
    """The users and groups that hold a role in the project. Groups get theirs through `/grants` and its RID."""
    return listing(grants.grants_reaching(load_project(request.user, project, Role.VIEWER)), window, _describe)


@router.get("/projects/{project}/members/{username}", response=GrantReply)
def get_member(request: Request, project: str, username: str) -> Any:
    """One member's role."""
    return _describe(grants.load_grant(load_project(request.user, project, Role.VIEWER), "user", username))


@router.put("/projects/{project}/members/{username}", response=GrantReply)
def put_member(request: Request, project: str, username: str, document: GrantDocument) -> Any:
    """Add a member or change their role. For owners; the last owner cannot step down."""
    return put_user_grant(request, load_project(request.user, project).rid, username, document)


@router.delete("/projects/{project}/members/{username}", response={204: None})
def delete_member(request: Request, project: str, username: str) -> Status[None]:
    """Remove a member, or leave. The last owner cannot go."""
    return delete_user_grant(request, load_project(request.user, project).rid, username)


@router.get("/grants/{rid}", response=Listing[GrantReply])
def list_grants(request: Request, rid: str, window: Query[Window]) -> Any:
    """Who has access to an object, and why. For its owners."""
    resource = load_by_rid(request.user, rid, Role.OWNER)
    return listing(grants.grants_reaching(resource), window, lambda grant: _describe(grant, resource))


@router.get("/grants/{rid}/{username}", response=GrantReply)
def get_user_grant(request: Request, rid: str, username: str) -> Any:
    """The role that a user was given on this one object."""
    return _describe(grants.load_grant(load_by_rid(request.user, rid, Role.OWNER), "user", username))


@router.put("/grants/{rid}/{username}", response=GrantReply)
def put_user_grant(request: Request, rid: str, username: str, document: GrantDocument) -> Any:
    """Give a user a role on one object. Of this and their role in the project, the higher counts."""
    return _describe(grants.put_grant(request.user, rid, "user", username, document))


@router.delete("/grants/{rid}/{username}", response={204: None})
def delete_user_grant(request: Request, rid: str, username: str) -> Status[None]:
    """Take a user's role on one object away, or give up your own."""
    grants.delete_grant(request.user, rid, "user", username)
    return Status(204, None)


@router.get("/grants/{rid}/groups/{group}", response=GrantReply)
def get_group_grant(request: Request, rid: str, group: str) -> Any:
    """The role that a group was given on this object or project."""
    return _describe(grants.load_grant(load_by_rid(request.user, rid, Role.OWNER), "group", group))


@router.put("/grants/{rid}/groups/{group}", response=GrantReply)
def put_group_grant(request: Request, rid: str, group: str, document: GrantDocument) -> Any:
    """Give everyone in a group a role on an object or a project."""
    return _describe(grants.put_grant(request.user, rid, "group", group, document))


@router.delete("/grants/{rid}/groups/{group}", response={204: None})
def delete_group_grant(request: Request, rid: str, group: str) -> Status[None]:
    """Take a group's role away."""
    grants.delete_grant(request.user, rid, "group", group)
    return Status(204, None)
