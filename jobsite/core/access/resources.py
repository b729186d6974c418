"""Finding, naming and deleting resources of any kind on a user's behalf."""

import hashlib
import uuid
from collections.abc import Iterable
from typing import TypeVar

from django.db import connection, transaction
from django.utils.text import slugify

from jobsite.core.access.models import PermittedQuerySet, Project, Resource, Role, Use, User
from jobsite.core.faults import Conflict, Fault, Forbidden, Invalid, NotFound, did_you_mean

R = TypeVar("R", bound=Resource)


def require(resource: Resource, role: Role) -> None:
    """For a resource that `permitted` loaded."""
    if (resource.user_role or Role.GUEST) < role:
        raise Forbidden(
            f"This needs the {role.label.lower()} role on the {resource.kind_label} `{resource.name}`.",
            hint="Ask one of its owners.",
        )


def require_admin(user: User) -> None:
    if not user.is_superuser:
        raise Forbidden("Only site admins may do this.")


def load_project(user: User, name: str, role: Role = Role.GUEST) -> Project:
    return _only(
        Project.objects.permitted(user, Role.GUEST).filter(kind="project", project=None, name=name), name, role
    )


def load(model: type[R], user: User, project: str, name: str, role: Role = Role.VIEWER) -> R:
    """404 if the user cannot see it; 403 if they can, but lack the role."""
    found = model.objects.permitted(user).filter(project__name=project, kind=model._meta.model_name, name=name)
    return _only(found.select_related("project"), name, role)


def load_by_rid(user: User, rid: str, role: Role = Role.VIEWER) -> Resource:
    try:
        key = uuid.UUID(rid.rpartition(".")[2])
    except ValueError:
        raise NotFound(f"`{rid}` is not a resource id.") from None
    return _only(Resource.objects.permitted(user).filter(uuid=key).select_related("project"), rid, role)


def _only(found: PermittedQuerySet[R], name: str, role: Role) -> R:
    try:
        resource = found.get()
    except found.model.DoesNotExist:
        raise NotFound(f"There is no {found.model._meta.verbose_name} `{name}`.") from None
    require(resource, role)
    return resource


def load_for_put(model: type[R], user: User, project: str, name: str, role: Role = Role.EDITOR) -> R:
    """The resource to replace, or a new, unsaved one if the user has that role in the project.

    Inside a transaction, others who write under this name wait until it ends.
    """
    lock_name(f"{project}/{model._meta.model_name}/{name}")
    try:
        return load(model, user, project, name, role)
    except NotFound:
        parent = load_project(user, project, role)
        created = model(project=parent, name=name, kind=model._meta.model_name)
        created.user_role = parent.user_role
        return created


def lock_name(name: str) -> None:
    """Take a lock that needs no row, until the transaction ends."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", [name])


def resolve(model: type[R], user: User, project: Project, reference: str, role: Role, field: str) -> R:
    """What a document's `name` or `other-project/name` stands for. Naming something takes a role on it."""
    project_name, _, name = reference.rpartition("/")
    project_name = project_name or project.name
    try:
        return load(model, user, project_name, name, role)
    except NotFound:
        visible = model.objects.permitted(user).filter(project__name=project_name).values_list("name", flat=True)
        message = f"There is no {model._meta.verbose_name} `{reference}`."
        raise Invalid(message, field, hint=did_you_mean(name, visible)) from None
    except Forbidden as refusal:
        raise Forbidden.of(Fault(fault.message, field, hint=fault.hint) for fault in refusal.faults) from None


def derive_name(display_name: str) -> str:
    """The permanent name for what was typed into a form. The same text always gives the same name."""
    name = slugify(display_name.replace(".", " ").replace("/", " "))[:64].strip("-_")
    spelled_out = all(slugify(letter) for letter in display_name if letter.isalnum())
    if name and spelled_out:
        return name
    # Letters of other scripts vanish from a slug, so a digest keeps such names apart.
    return f"{name[:55]}-{hashlib.sha256(display_name.casefold().encode()).hexdigest()[:8]}".lstrip("-")


def set_uses(dependant: Resource, resources: Iterable[Resource]) -> None:
    wanted = {resource.pk for resource in resources} - {dependant.pk}
    dependant.uses.exclude(resource__in=wanted).delete()
    Use.objects.bulk_create([Use(dependant=dependant, resource_id=pk) for pk in wanted], ignore_conflicts=True)


@transaction.atomic
def delete_resource(user: User, resource: Resource) -> None:
    """Refused while something uses it, naming the dependants that the user may see."""
    Resource.objects.select_for_update().filter(pk=resource.pk).first()
    dependants = Resource.objects.filter(uses__resource=resource)
    if total := dependants.count():
        names = [
            f"the {dependant.kind_label} `{dependant.reference_from(resource.project_id)}`"
            for dependant in dependants.permitted(user).select_related("project").order_by("name")[:10]
        ]
        if others := total - len(names):
            names.append(f"{others} other object{'s' * (others > 1)}")
        raise Conflict(
            f"The {resource.kind_label} `{resource.name}` is used by {', '.join(names)}.",
            hint="Change or delete those first.",
        )
    resource.delete()
