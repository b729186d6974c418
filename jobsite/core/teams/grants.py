"""Giving and taking roles. A project's members are those who hold a grant on the project itself."""

from typing import Any, Literal

from django.contrib.auth.models import Group
from django.db import transaction
from django.db.models import Q, QuerySet

from jobsite.core.access.models import Grant, Project, Resource, Role, User
from jobsite.core.access.resources import load_by_rid, lock_name
from jobsite.core.audit import entries as audit
from jobsite.core.documents import Document
from jobsite.core.faults import Conflict, Forbidden, Invalid, NotFound

RoleWord = Literal["viewer", "operator", "editor", "owner"]
HolderKind = Literal["user", "group"]


class GrantDocument(Document):
    read_only = frozenset({"name", "kind", "source"})

    role: RoleWord


def lock_access(user: User) -> None:
    """Changes of access take turns, so that two owners or admins cannot remove each other at once."""
    lock_name("access")
    now = User.objects.filter(pk=user.pk, is_active=True).first()
    if now is None:
        raise Forbidden("Your account has been closed.")
    user.is_superuser = now.is_superuser
    user.creates_projects, user.invites_newcomers = now.creates_projects, now.invites_newcomers


def grants_reaching(resource: Resource) -> QuerySet[Grant]:
    """Who has access, and why: the grants on the resource itself, and on its project."""
    reaching = Grant.objects.filter(resource__in=filter(None, [resource.pk, resource.project_id]))
    return reaching.select_related("user", "group").order_by("-role", "user__username", "group__name", "resource")


def shared_with(user: User) -> QuerySet[Resource]:
    """The single objects on which the user or one of their groups was given a role."""
    held = Grant.objects.filter(Q(user=user) | Q(group__in=user.groups.values("pk")))
    shared = Resource.objects.permitted(user).filter(pk__in=held.values("resource"), project__isnull=False)
    return shared.select_related("project").order_by("project__name", "kind", "name")


def load_shareable(user: User, rid: str) -> Resource:
    resource = load_by_rid(user, rid, Role.OWNER)
    if resource.project_id is None and resource.kind_model is not Project:
        raise Invalid(f"A {resource.kind_label} is granted to projects, not to people.")
    return resource


def load_grant(resource: Resource, kind: HolderKind, name: str) -> Grant:
    grant = grants_reaching(resource).filter(_held_by(kind, name), resource=resource).first()
    if grant is None:
        raise NotFound(f"The {kind} `{name}` has no role on the {resource.kind_label} `{resource.name}`.")
    return grant


def role_given(resource: Resource, kind: HolderKind, name: str) -> str | None:
    grant = Grant.objects.filter(_held_by(kind, name), resource=resource).first()
    return Role(grant.role).word if grant else None


@transaction.atomic
def put_grant(user: User, rid: str, kind: HolderKind, name: str, document: GrantDocument) -> Grant:
    lock_access(user)
    resource = load_shareable(user, rid)
    holder = (User.objects.filter(username=name) if kind == "user" else Group.objects.filter(name=name)).first()
    if holder is None:
        raise NotFound(f"There is no {kind} `{name}`.", "holder", hint="A site admin can add it under Users.")
    role = Role[document.role.upper()]
    if role < Role.OWNER:
        keep_owners(Grant.objects.filter(_held_by(kind, name), resource=resource))
    held_by: dict[str, Any] = {kind: holder}
    _audit(user, resource, f"{kind} {name}", resource.grants.filter(**held_by).first(), role)
    return Grant.objects.update_or_create(resource=resource, defaults={"role": role}, **held_by)[0]


@transaction.atomic
def delete_grant(user: User, rid: str, kind: HolderKind, name: str) -> None:
    """Owners may remove anyone, and anyone may leave."""
    lock_access(user)
    leaving = (kind, name) == ("user", user.username)
    grant = load_grant(load_by_rid(user, rid, Role.VIEWER if leaving else Role.OWNER), kind, name)
    keep_owners(Grant.objects.filter(pk=grant.pk))
    _audit(user, grant.resource, f"{kind} {name}", grant, None)
    grant.delete()


def _audit(user: User, resource: Resource, holder: str, held: Grant | None, role: Role | None) -> None:
    """All members see who a project's members are. Only owners see with whom an object is shared."""
    before, after = {"role": held and Role(held.role).word}, {"role": role and role.word}
    if before != after:
        action = audit.Action.GRANTED if role else audit.Action.REVOKED
        note = f"The {role.word} role to the {holder}" if role else f"The role of the {holder}"
        seen_by = Role.OWNER if resource.project_id else Role.VIEWER
        audit.record(user, action, resource, note, before=before, after=after, role=seen_by)


def last_ownerships(ending: QuerySet[Grant]) -> QuerySet[Grant]:
    """Those of the grants without which a project would have no owner. A group does not count, as it can empty."""
    owners = Grant.objects.filter(role=Role.OWNER, resource__kind="project", user__isnull=False)
    staying = owners.filter(user__is_active=True).exclude(pk__in=ending.values("pk"))
    return owners.filter(pk__in=ending.values("pk")).exclude(resource__in=staying.values("resource"))


def keep_owners(ending: QuerySet[Grant]) -> None:
    if last := last_ownerships(ending).first():
        raise Conflict(
            f"`{last.user}` is the last owner of the project `{last.resource.name}`.",
            hint="Make someone else an owner first.",
        )


def _held_by(kind: HolderKind, name: str) -> Q:
    return Q(user__username=name) if kind == "user" else Q(group__name=name)
