from datetime import datetime
from typing import Any

from django.contrib.auth.models import Group
from ninja import Query, Router, Status
from pydantic import BaseModel, Field

from jobsite.core.access import users
from jobsite.core.access.models import ApiToken, User
from jobsite.core.access.users import GroupDocument, PasswordChange, TokenDocument, UserDocument
from jobsite.core.web.api import Listing, Window, listing
from jobsite.core.web.requests import Request

router = Router(tags=["Users and tokens"])


class UserReply(BaseModel):
    name: str
    email: str
    admin: bool
    active: bool
    groups: list[str]
    created_at: datetime
    last_login_at: datetime | None


class GroupReply(BaseModel):
    name: str
    members: list[str]


class TokenReply(BaseModel):
    id: int
    name: str
    logstore: str | None
    created_at: datetime
    last_used_at: datetime | None


class NewToken(TokenReply):
    token: str = Field(description="Shown this once.")


def _describe_user(user: User) -> dict[str, Any]:
    return {
        "name": user.username,
        "email": user.email,
        "admin": user.is_superuser,
        "active": user.is_active,
        "groups": sorted(group.name for group in user.groups.all()),
        "created_at": user.date_joined,
        "last_login_at": user.last_login,
    }


def _describe_group(group: Group) -> dict[str, Any]:
    return {"name": group.name, "members": sorted(user.username for user in group.user_set.all())}


def _describe_token(token: ApiToken) -> dict[str, Any]:
    return {key: getattr(token, key) for key in TokenReply.model_fields}


@router.get("/me", response=UserReply)
def get_me(request: Request) -> Any:
    """Whose token this is."""
    return _describe_user(request.user)


@router.put("/me/password", response=UserReply)
def change_password(request: Request, change: PasswordChange) -> Any:
    """Change your own password. This ends your logins; tokens stay."""
    users.change_password(request.user, change)
    return _describe_user(request.user)


@router.get("/users", response=Listing[UserReply])
def list_users(request: Request, window: Query[Window]) -> Any:
    """For site admins, like all calls on users and groups."""
    return listing(users.all_users(request.user), window, _describe_user)


@router.get("/users/{username}", response=UserReply)
def get_user(request: Request, username: str) -> Any:
    """One user."""
    return _describe_user(users.load_user(request.user, username))


@router.put("/users/{username}", response=UserReply)
def put_user(request: Request, username: str, document: UserDocument) -> Any:
    """Create or change a user. Keys left out keep their value."""
    return _describe_user(users.put_user(request.user, username, document))


@router.delete("/users/{username}", response={204: None})
def delete_user(request: Request, username: str) -> Status[None]:
    """What they made stays. Refused for the last owner of a project; deactivating is always possible."""
    users.delete_user(request.user, username)
    return Status(204, None)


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


@router.get("/tokens", response=Listing[TokenReply])
def list_tokens(request: Request, window: Query[Window]) -> Any:
    """Your API tokens, newest first."""
    return listing(users.tokens_of(request.user), window, _describe_token)


@router.post("/tokens", response=NewToken)
def create_token(request: Request, document: TokenDocument) -> Any:
    """A new token, which may do all that you may, or only send events to one Logstore."""
    row, token = users.issue_token(request.user, document)
    return _describe_token(row) | {"token": token}


@router.get("/tokens/{token_id}", response=TokenReply)
def get_token(request: Request, token_id: int) -> Any:
    """One of your tokens, and when it was last used."""
    return _describe_token(users.load_token(request.user, token_id))


@router.delete("/tokens/{token_id}", response={204: None})
def revoke_token(request: Request, token_id: int) -> Status[None]:
    """It stops working at once."""
    users.load_token(request.user, token_id).delete()
    return Status(204, None)
