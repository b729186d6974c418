"""Data that leaves as files is on record, whichever way it takes. Looking at rows on a page or in a reply is not."""

from django.db.models import Model

from jobsite.core.access.models import Role, User
from jobsite.core.audit import entries as audit


def note_read(user: User, thing: Model, how: str) -> None:
    """Once nothing can refuse it any more, and before the first byte is sent."""
    audit.record(user, audit.Action.READ, thing, how, role=Role.OWNER)
