from datetime import datetime
from typing import Any

from ninja import Query, Router, Status
from pydantic import BaseModel, Field

from jobsite.core.access.models import Role
from jobsite.core.accounts import invitations, passwords
from jobsite.core.accounts.invitations import InvitationDocument
from jobsite.core.accounts.models import Invitation
from jobsite.core.accounts.passwords import PasswordChange
from jobsite.core.documents import Document
from jobsite.core.teams.api.users import UserReply, describe_user
from jobsite.core.teams.grants import RoleWord
from jobsite.core.web.api import Listing, Window, listing
from jobsite.core.web.http import Request

router = Router(tags=["Invitations and passwords"])


class InvitationReply(BaseModel):
    id: int | None = Field(description="None once it is accepted.")
    email: str
    rid: str | None
    role: RoleWord | None
    invited_by: str
    expires_at: datetime


class NewInvitation(InvitationReply):
    link: str = Field(description="Shown this once.")
    mail_error: str | None = Field(description="Why it was not mailed.")


class Acceptance(Document):
    token: str = Field(description="The last part of the invitation's link.")


class ResetLink(BaseModel):
    link: str
    expires_at: datetime


def _describe(invitation: Invitation) -> dict[str, Any]:
    return {
        "id": invitation.pk,
        "email": invitation.email,
        "rid": invitation.resource and invitation.resource.rid,
        "role": invitation.role and Role(invitation.role).word,
        "invited_by": invitation.invited_by.username,
        "expires_at": invitation.expires_at,
    }


@router.get("/invitations", response=Listing[InvitationReply])
def list_invitations(request: Request, window: Query[Window]) -> Any:
    """The invitations to what you own that nobody has accepted, newest first."""
    return listing(invitations.invitations_for(request.user), window, _describe)


@router.post("/invitations", response=NewInvitation)
def invite(request: Request, document: InvitationDocument) -> Any:
    """Offer a role on a project or an object that you own. The link is also mailed, if the site has a mail server."""
    sent = invitations.invite(request.user, document)
    return _describe(sent.invitation) | {"link": sent.link, "mail_error": sent.mail_error}


@router.post("/invitations/accept", response=InvitationReply)
def accept_invitation(request: Request, acceptance: Acceptance) -> Any:
    """Take the role that an invitation offers."""
    return _describe(invitations.accept(request.user, acceptance.token))


@router.delete("/invitations/{int:invitation_id}", response={204: None})
def revoke_invitation(request: Request, invitation_id: int) -> Status[None]:
    """Its link stops working at once."""
    invitations.revoke(request.user, invitation_id)
    return Status(204, None)


@router.put("/me/password", response=UserReply)
def change_password(request: Request, change: PasswordChange) -> Any:
    """Change your own password. This ends your logins; tokens stay."""
    passwords.change_password(request.user, change)
    return describe_user(request.user)


@router.post("/users/{username}/reset-link", response=ResetLink)
def issue_reset_link(request: Request, username: str) -> Any:
    """A link with which the user sets a new password, once. For site admins."""
    link, expires_at = passwords.issue_reset_link(request.user, username)
    return {"link": link, "expires_at": expires_at}
