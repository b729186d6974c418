"""Deleting a resource that nothing uses."""

from django.db import transaction

from jobsite.core.access.models import Resource, User
from jobsite.core.access.resources import name_some
from jobsite.core.audit import entries as audit
from jobsite.core.faults import Conflict
from jobsite.core.teams.revocations import revoke_all


@transaction.atomic
def delete_resource(user: User, resource: Resource) -> None:
    """Refused while something uses it, naming the dependants that the user may see."""
    Resource.objects.select_for_update().filter(pk=resource.pk).first()
    if dependants := name_some(user, Resource.objects.filter(uses__resource=resource), resource.project_id):
        raise Conflict(
            f"The {resource.kind_label} `{resource.name}` is used by {dependants}.",
            hint="Change or delete those first.",
        )
    revoke_all(user, resource, f"The {resource.kind_label} `{resource.name}` was deleted")
    audit.record(user, audit.Action.DELETED, resource, before=audit.state_of(resource))
    resource.delete()
