"""Writing entries. Call these inside the transaction of the change, so that both stand or neither does."""

from django.db.models import Model

from jobsite.core.access.models import Resource, Role, User
from jobsite.core.audit.models import Action, Entry, Kind
from jobsite.core.audit.origins import caller, origin
from jobsite.core.audit.states import Hidden, State, difference, labels, snapshot, state_of

__all__ = ["Action", "Hidden", "State", "caller", "labels", "record", "saved", "snapshot", "state_of"]


def record(
    user: User | None,
    action: Action,
    thing: Model,
    note: str = "",
    *,
    before: State | None = None,
    after: State | None = None,
    role: Role = Role.VIEWER,
) -> None:
    """One INSERT. Those with that `role` on the thing see it; what lies in no project is for site admins."""
    changed, before, after = difference(before, after)
    resource = thing if isinstance(thing, Resource) else None
    project = resource if resource and resource.kind == Kind.PROJECT else getattr(thing, "project", None)
    Entry.objects.create(
        user_id=user.pk if user else None,
        username=user.username if user else "",
        action=action,
        kind=resource.kind if resource else str(thing._meta.model_name),
        name=resource.name if resource else str(thing),
        resource_id=resource.pk if resource else None,
        project_id=project.pk if project else None,
        project=project.name if project else "",
        role=role,
        note=note,
        changed=changed,
        before=before,
        after=after,
        **origin(),
    )


def saved(
    user: User | None,
    thing: Model,
    before: State | None,
    note: str = "",
    *,
    after: State | None = None,
    action: Action | None = None,
) -> None:
    """After a save, with the `snapshot` from before it. A save that changed nothing leaves no entry."""
    after = after or state_of(thing)
    if before is None or difference(before, after)[0]:
        action = action or (Action.CREATED if before is None else Action.CHANGED)
        record(user, action, thing, note, before=before, after=after)
