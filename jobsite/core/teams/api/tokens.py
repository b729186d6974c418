from datetime import datetime
from typing import Any

from ninja import Query, Router, Status
from pydantic import BaseModel, Field

from jobsite.core.access.models import ApiToken, User
from jobsite.core.teams import tokens
from jobsite.core.teams.tokens import TokenDocument
from jobsite.core.web.api import Listing, Window, listing
from jobsite.core.web.http import Request

router = Router(tags=["Users and tokens"])


class TokenReply(BaseModel):
    id: int
    name: str
    logstore: str | None
    only_reads: bool
    created_at: datetime
    expires_at: datetime | None
    last_used_at: datetime | None


class NewToken(TokenReply):
    token: str = Field(description="Shown this once.")


def _describe(token: ApiToken) -> dict[str, Any]:
    return {key: getattr(token, key) for key in TokenReply.model_fields}


def _issue(request: Request, holder: User, document: TokenDocument) -> dict[str, Any]:
    row, token = tokens.issue_token(request.user, holder, document, request.token_expiry)
    return _describe(row) | {"token": token}


@router.get("/tokens", response=Listing[TokenReply])
def list_tokens(request: Request, window: Query[Window]) -> Any:
    """Your API tokens, newest first."""
    return listing(tokens.tokens_of(request.user), window, _describe)


@router.post("/tokens", response=NewToken)
def create_token(request: Request, document: TokenDocument) -> Any:
    """A new token, which may do all that you may, only read, or only send events to one Logstore.

    It expires no later than the token that asks for it.
    """
    return _issue(request, request.user, document)


@router.get("/tokens/{token_id}", response=TokenReply)
def get_token(request: Request, token_id: int) -> Any:
    """One of your tokens, and when it was last used."""
    return _describe(tokens.load_token(request.user, token_id))


@router.delete("/tokens/{token_id}", response={204: None})
def revoke_token(request: Request, token_id: int) -> Status[None]:
    """It stops working at once."""
    return revoke_user_token(request, "", token_id)


@router.get("/users/{username}/tokens", response=Listing[TokenReply])
def list_user_tokens(request: Request, username: str, window: Query[Window]) -> Any:
    """Anyone's tokens, for site admins."""
    return listing(tokens.tokens_of(tokens.load_holder(request.user, username)), window, _describe)


@router.post("/users/{username}/tokens", response=NewToken)
def create_service_token(request: Request, username: str, document: TokenDocument) -> Any:
    """A new token for a service account, for site admins."""
    return _issue(request, tokens.load_holder(request.user, username), document)


@router.delete("/users/{username}/tokens/{token_id}", response={204: None})
def revoke_user_token(request: Request, username: str, token_id: int) -> Status[None]:
    """Revoke anyone's token, for site admins."""
    tokens.revoke_token(request.user, username, token_id)
    return Status(204, None)
