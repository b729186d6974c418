from datetime import datetime
from typing import Any

from django.contrib.auth.models import Group
from ninja import Query, Router, Status
from pydantic import BaseModel, Field

from jobsite.core.access.models import User
from jobsite.core.teams import users
from jobsite.core.teams.handover import Listed, relying_on
from jobsite.core.teams.users import GroupDocument, Preferences, Succession, UserDocument
from jobsite.core.web.api import Listing, Window, listing
from jobsite.core.web.http import Request

router = Router(tags=["Users and tokens"])


class UserReply(BaseModel):
    name: str
    email: str
    admin: bool
    creates_projects: bool
    invites_newcomers: bool
    active: bool
    service: bool
    time_zone: str
    groups: list[str]
    created_at: datetime
    last_login_at: datetime | None


class RelianceReply(BaseModel):
    rid: str
    kind: str
    project: str
    name: str
    reason: str


class EndingToken(BaseModel):
    id: int
    name: str


class Reliances(Listing[RelianceReply]):
    tokens: list[EndingToken] = Field(description="They cannot be handed over: their programs will need others.")


class GroupReply(BaseModel):
    name: str
    members: list[str]


def describe_user(user: User) -> dict[str, Any]:
    return {
        "name": user.username,
        "email": user.email,
        "admin": user.is_superuser,
        "creates_projects": user.creates_projects,
        "invites_newcomers": user.invites_newcomers,
        "active": user.is_active,
        "service": user.is_service,
        "time_zone": user.time_zone,
        "groups": sorted(group.name for group in user.groups.all()),
        "created_at": user.date_joined,
        "last_login_at": user.last_login,
    }


def _describe_reliance(listed: Listed) -> dict[str, Any]:
    resource = listed.resource
    project = resource.project or resource
    return {
        "rid": resource.rid,
        "kind": resource.kind,
        "project": project.name,
        "name": resource.name,
        "reason": listed.reason,
    }


def _describe_group(group: Group) -> dict[str, Any]:
    return {"name": group.name, "members": sorted(user.username for user in group.user_set.all())}


@router.get("/me", response=UserReply)
def get_me(request: Request) -> Any:
    """Whose token this is."""
    return describe_user(request.user)


@router.put("/me", response=UserReply)
def put_me(request: Request, preferences: Preferences) -> Any:
    """Set the time zone in which pages show you times."""
    users.put_preferences(request.user, preferences)
    return describe_user(request.user)


@router.get("/users", response=Listing[UserReply])
def list_users(request: Request, window: Query[Window]) -> Any:
    """For site admins, like all calls on users and groups."""
    return listing(users.all_users(request.user), window, describe_user)


@router.get("/users/{username}", response=UserReply)
def get_user(request: Request, username: str) -> Any:
    """One user."""
    return describe_user(users.load_user(request.user, username))


@router.put("/users/{username}", response=UserReply)
def put_user(request: Request, username: str, document: UserDocument) -> Any:
    """Create or change a user. Keys left out keep their value."""
    return describe_user(users.put_user(request.user, username, document))


@router.delete("/users/{username}", response={204: None})
def delete_user(request: Request, username: str, succession: Query[Succession]) -> Status[None]:
    """What they made stays. For the last owner of a project it takes `hand_to`; deactivating is always possible."""
    users.delete_user(request.user, username, succession)
    return Status(204, None)


@router.get("/users/{username}/reliances", response=Reliances)
def list_reliances(request: Request, username: str, window: Query[Window]) -> Any:
    """What would stop, or be left without an owner, if the user went. `hand_to` passes all the `items` on."""
    user = users.load_user(request.user, username)
    found = relying_on(request.user, user)
    items = list(map(_describe_reliance, found[window.offset :][: window.limit]))
    return {"count": len(found), "items": items, "tokens": list(user.tokens.order_by("pk").values("id", "name"))}


@router.get("/groups", response=Listing[GroupReply])
def list_groups(request: Request, window: Query[Window]) -> Any:
    """The groups, with their members."""
    return listing(users.all_groups(request.user), window, _describe_group)


@router.get("/groups/{name}", response=GroupReply)
def get_group(request: Request, name: str) -> Any:
    """One group."""
    return _describe_group(users.load_group(request.user, name))


@router.put("/groups/{name}", response=GroupReply)
def put_group(request: Request, name: str, document: GroupDocument) -> Any:
    """Create a group, or replace its members."""
    return _describe_group(users.put_group(request.user, name, document))


@router.delete("/groups/{name}", response={204: None})
def delete_group(request: Request, name: str) -> Status[None]:
    """Its members lose the roles that they had through it."""
    users.delete_group(request.user, name)
    return Status(204, None)
