"""Tokens and invitations that end with something else, each with its audit entry."""

from jobsite.core.access.models import Resource, User
from jobsite.core.audit import entries as audit


def revoke_all(by: User, of: User | Resource, why: str) -> None:
    """Those that a user has made, or that are for a resource."""
    for token in of.tokens.all():
        audit.record(by, audit.Action.REVOKED, token, why, before=audit.state_of(token))
        token.delete()
    for invitation in of.invitations.all():
        invitation.revoke(by, why)
