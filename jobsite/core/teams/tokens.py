"""API tokens: each user's own, and those that site admins issue to service accounts."""

from datetime import datetime

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from pydantic import Field

from jobsite.core.access.models import ApiToken, Resource, Role, User
from jobsite.core.access.resources import require_admin
from jobsite.core.audit import entries as audit
from jobsite.core.cron import Instant
from jobsite.core.documents import Document
from jobsite.core.faults import Conflict, Forbidden, Invalid, NotFound
from jobsite.core.teams.users import load_user


class TokenDocument(Document):
    read_only = frozenset()

    name: str = Field(min_length=1, max_length=100, description="What it is for.")
    logstore: str | None = Field(None, description="`project/name`: the token may only send events to this Logstore.")
    only_reads: bool = Field(False, description="The token may read all that its user may, and change nothing.")
    expires_at: Instant | None = Field(None, description="Without one, it works until it is revoked.")


def load_holder(user: User, username: str = "") -> User:
    """Whose tokens: the user's own, or for a site admin anyone's."""
    return load_user(user, username) if username else user


def writable_logstores(holder: User) -> QuerySet[Resource]:
    found = Resource.objects.permitted(holder, Role.EDITOR).filter(kind="logstore")
    return found.select_related("project").order_by("project__name", "name")


def check_issuer(user: User, holder: User) -> None:
    if holder.is_service:
        require_admin(user)
    elif holder != user:
        raise Forbidden(f"Only `{holder}` may create tokens that act as `{holder}`.", hint="Use a service account.")
    if not holder.is_active:
        raise Conflict(f"`{holder}` is deactivated.", hint="Activate the account first.")


@transaction.atomic
def issue_token(
    user: User, holder: User, document: TokenDocument, latest: datetime | None = None
) -> tuple[ApiToken, str]:
    """`latest` is the expiry of the token that asks, which a new one cannot outlive."""
    check_issuer(user, holder)
    if document.expires_at and document.expires_at <= timezone.now():
        raise Invalid("This time has passed.", "expires_at")
    if document.only_reads and document.logstore is not None:
        raise Invalid("A token that only sends events cannot be one that only reads.", "only_reads")
    limit = None if document.logstore is None else _writable_logstore(holder, document.logstore)
    expiry = min(filter(None, [document.expires_at, latest]), default=None)
    token, text = ApiToken.issue(holder, document.name, limit=limit, expires_at=expiry, only_reads=document.only_reads)
    audit.saved(user, token, None)
    return token, text


def _writable_logstore(holder: User, reference: str) -> Resource:
    project, _, name = reference.partition("/")
    if logstore := writable_logstores(holder).filter(project__name=project, name=name).first():
        return logstore
    raise Invalid(
        f"There is no Logstore `{reference[:130]}` on which `{holder}` has the editor role.",
        "logstore",
        hint="Name it as `project/name`.",
    )


def tokens_of(holder: User) -> QuerySet[ApiToken]:
    return holder.tokens.select_related("limit__project").order_by("-pk")


def load_token(holder: User, token_id: int) -> ApiToken:
    if token := holder.tokens.filter(pk=token_id).first():
        return token
    raise NotFound(f"`{holder}` has no API token `{token_id}`.")


@transaction.atomic
def revoke_token(user: User, username: str, token_id: int) -> ApiToken:
    token = load_token(load_holder(user, username), token_id)
    audit.record(user, audit.Action.REVOKED, token, before=audit.state_of(token))
    token.delete()
    return token
