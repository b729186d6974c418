"""Finding, naming and deleting resources of any kind on a user's behalf."""

import hashlib
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from django.db import connection
from django.db.models import Value
from django.utils.text import slugify

from jobsite.core.access.models import PermittedQuerySet, Project, Resource, Role, Use, User
from jobsite.core.compiled import Argument, Compiled
from jobsite.core.faults import Conflict, Fault, Forbidden, Invalid, NotFound, did_you_mean

R = TypeVar("R", bound=Resource)

_held_project: ContextVar[Project | None] = ContextVar("held_project", default=None)


def require(resource: Resource, role: Role) -> None:
    """For a resource that `permitted` loaded."""
    if (resource.user_role or Role.GUEST) < role:
        raise Forbidden(
            f"This needs the {role.word} role on the {resource.kind_label} `{resource.name}`.",
            hint="Ask one of its owners.",
        )


def require_admin(user: User) -> None:
    if not user.is_superuser:
        raise Forbidden("Only site admins may do this.")


def load_project(user: User, name: str, role: Role = Role.GUEST) -> Project:
    return _only(Project.visible_to(user).filter(kind="project", project=None, name=name), name, role)


def load(model: type[R], user: User, project: str, name: str, role: Role = Role.VIEWER) -> R:
    """404 if the user cannot see it; 403 if they can, but lack the role."""
    if (held := _held(project)) and (held.user_role or Role.GUEST) >= max(role, Role.EDITOR):
        # The role in the project is enough, and thousands of look-ups at grants would take most of the time.
        named = model.objects.filter(kind=model._meta.model_name, name=name, project=held)
        resource: R = _only(named.annotate(user_role=Value(held.user_role)), name, role)  # type: ignore[assignment]
        resource.project = held
        return resource
    found = _named(project, name, model=model, pk=user.pk, is_active=user.is_active, is_superuser=user.is_superuser)
    return _required(model, found, name, role)


@Compiled
def _named(project: Argument, name: Argument, *, model: type[R], **user: Any) -> PermittedQuerySet[Any]:
    """`user` is all that the access rule looks at."""
    permitted = model.objects.permitted(User(**user)).select_related("project").order_by()
    return permitted.filter(kind=model._meta.model_name, project__name=project, name=name)


def _held(project: str) -> Project | None:
    held = _held_project.get()
    return held if held and held.name == project else None


def load_by_rid(user: User, rid: str, role: Role = Role.VIEWER) -> Resource:
    try:
        key = uuid.UUID(rid.rpartition(".")[2])
    except ValueError:
        raise NotFound(f"`{rid}` is not a resource id.") from None
    found = Resource.objects.permitted(user, Role.GUEST).filter(uuid=key)
    return _only(found.select_related("project"), rid, role)


def _only(found: PermittedQuerySet[R], name: str, role: Role) -> R:
    return _required(found.model, list(found.order_by()), name, role)


def _required(model: type[R], found: list[R], name: str, role: Role) -> R:
    if not found:
        raise NotFound(f"There is no {model._meta.verbose_name} `{name}`.")
    [resource] = found
    require(resource, role)
    return resource


def load_for_put(model: type[R], user: User, project: str, name: str, role: Role = Role.EDITOR) -> R:
    """The resource to replace, or a new, unsaved one if the user has that role in the project.

    Inside a transaction, others who write under this name wait until it ends.
    """
    if not (parent := _held(project)):
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock_shared(hashtextextended(%s, 0))", [f"{project}/"])
        lock_name(f"{project}/{model._meta.model_name}/{name}")
    try:
        return load(model, user, project, name, role)
    except NotFound:
        if not parent:
            parent = load_project(user, project)
            _keep({parent.pk})
        require(parent, role)
        created = model(project=parent, name=name, kind=model._meta.model_name)
        created.user_role = parent.user_role
        return created


@contextmanager
def holding_every_name(project: Project) -> Iterator[None]:
    """One lock, until the transaction ends, for a change of more names than PostgreSQL has room to lock.

    All that is loaded or put inside must be for the user for whom the project was loaded.
    """
    lock_name(f"{project.name}/")
    _keep({project.pk})
    token = _held_project.set(project)
    try:
        yield
    finally:
        _held_project.reset(token)


def save_changes(resource: Resource, values: Mapping[str, Any]) -> None:
    """Set these fields. If that changes nothing, the time of the last change stays."""
    if resource.pk and all(getattr(resource, field) == value for field, value in values.items()):
        return
    for field, value in values.items():
        setattr(resource, field, value)
    resource.save()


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
    if added := wanted - set(dependant.uses.values_list("resource", flat=True)):
        _keep(added)
        Use.objects.bulk_create([Use(dependant=dependant, resource_id=pk) for pk in added], ignore_conflicts=True)


def _keep(keys: set[int]) -> None:
    """Hold off their deletion until the transaction ends. Foreign keys are checked only then, too late to explain."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT id FROM access_resource WHERE id = ANY(%s) ORDER BY id FOR KEY SHARE", [list(keys)])
        if cursor.rowcount < len(keys):
            raise Conflict("Something that this names has just been deleted.", hint="Save it again to see what.")


def name_some(user: User, resources: PermittedQuerySet[Resource], project_id: int | None) -> str:
    """For a message in that project: a few that the user may see, and a count of the rest. Empty if there are none."""
    names = [
        f"the {resource.kind_label} `{resource.reference_from(project_id)}`"
        for resource in resources.permitted(user).select_related("project").order_by("name")[:10]
    ]
    if (others := resources.count() - len(names)) > 0:
        names.append(f"{others} other object{'s' * (others > 1)}")
    return ", ".join(names)
