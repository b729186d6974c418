"""What would stop if a user left, and passing it to someone else.

Each subject whose objects act with a user's rights has a module `reliances`, which registers a `finder`.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial

from django.utils.module_loading import autodiscover_modules

from jobsite.core.access.models import Resource, Role, User
from jobsite.core.audit import entries as audit
from jobsite.core.faults import Conflict, Forbidden, Invalid
from jobsite.core.teams.grants import GrantDocument, last_ownerships, put_grant

# The least role on each resource, by its id.
Needs = Mapping[int, Role]
MOST_NAMED = 10


@dataclass(frozen=True)
class Reliance:
    resource: Resource
    pass_to: Callable[[User], object]
    needs: Needs = field(default_factory=dict)
    # Its code cannot be confined where it runs.
    needs_admin: bool = False

    @property
    def has_needs(self) -> bool:
        return bool(self.needs) or self.needs_admin

    def is_met_by(self, user: User | None) -> bool:
        is_admin = user is not None and user.is_active and user.is_superuser
        return (is_admin or not self.needs_admin) and not unmet(user, self.needs)


@dataclass(frozen=True)
class Listed:
    resource: Resource
    reason: str


Finder = Callable[[User], Iterable[Reliance]]
_finders: list[Finder] = []


def finder(find: Finder) -> Finder:
    _finders.append(find)
    return find


def merged(needs: Iterable[tuple[int, Role]]) -> dict[int, Role]:
    """The highest role for each resource."""
    return dict(sorted(needs))


def unmet(user: User | None, needs: Needs) -> dict[int, Role]:
    if not (user and needs):
        return dict(needs)
    held = {each.pk: each.user_role or Role.GUEST for each in Resource.objects.permitted(user).filter(pk__in=needs)}
    return {pk: role for pk, role in needs.items() if held.get(pk, Role.GUEST) < role}


def whose_rights(user: User | None) -> str:
    return "a deleted user" if user is None else f"`{user}`" + " (deactivated)" * (not user.is_active)


def lost_right(kind: str, user: User | None, loss: str) -> Forbidden:
    """`loss` goes on from "who"."""
    return Forbidden(
        f"In other projects this {kind} has the rights of {whose_rights(user)}, who {loss}.",
        hint=f"Someone who has that right can save the {kind} again, even unchanged.",
    )


def relying_on(admin: User, user: User) -> list[Listed]:
    """For a site admin's eyes: the reasons name what lies in any project."""
    reliances = [*_projects(admin, user), *_acting_as(user)]
    needed = Resource.objects.select_related("project").in_bulk({pk for each in reliances for pk in each.needs})
    return [Listed(each.resource, _reason(each, needed)) for each in reliances]


def hand_over(admin: User, user: User, successor_name: str, *, give_roles: bool) -> None:
    """All of it or nothing. The caller holds the lock on access, in a transaction."""
    successor = User.objects.filter(username=successor_name, is_active=True).exclude(pk=user.pk).first()
    if successor is None:
        raise Invalid(f"There is no other active user `{successor_name[:150]}`.", "hand_to")
    # First, as an owner has every role in the project.
    for ownership in _projects(admin, user):
        ownership.pass_to(successor)
    reliances = _acting_as(user)
    unconfined = next((each.resource for each in reliances if each.needs_admin), None)
    if unconfined and not successor.is_superuser:
        message = (
            f"The code of `{unconfined.reference_from(None)}` cannot be confined, so only a site admin can take it."
        )
        raise Conflict(message, "hand_to", hint="Choose one, or mark its node pool as trusted.")
    missing = unmet(successor, merged(need for each in reliances for need in each.needs.items()))
    resources = Resource.objects.select_related("project").in_bulk(list(missing))
    if missing and not give_roles:
        hint = "Have those roles given too, or choose someone else."
        raise Conflict(f"`{successor}` lacks {_roles(missing, resources)}.", "give_roles", hint=hint)
    for pk, role in missing.items():
        _give(admin, resources[pk], role, successor)
    for each in reliances:
        each.pass_to(successor)
        note_passing(admin, each.resource, user, successor)


def note_passing(by: User, resource: Resource, former: User | None, successor: User) -> None:
    before, after = {"runs_as": former and former.username}, {"runs_as": successor.username}
    audit.record(by, audit.Action.CHANGED, resource, f"It has the rights of `{successor}`", before=before, after=after)


def _projects(admin: User, user: User) -> list[Reliance]:
    owned = last_ownerships(user.grants.all()).select_related("resource").order_by("resource__name")
    return [Reliance(grant.resource, partial(_give, admin, grant.resource, Role.OWNER)) for grant in owned]


def _acting_as(user: User) -> list[Reliance]:
    autodiscover_modules("reliances")
    found = [each for find in _finders for each in find(user) if each.has_needs]
    return sorted(found, key=lambda each: (each.resource.kind, each.resource.reference_from(None)))


def _give(admin: User, resource: Resource, role: Role, user: User) -> None:
    put_grant(admin, resource.rid, "user", user.username, GrantDocument.checked({"role": role.word}))


def _reason(reliance: Reliance, resources: Mapping[int, Resource]) -> str:
    reasons = [f"It uses {_roles(reliance.needs, resources)}."] if reliance.needs else []
    reasons += ["Its code cannot be confined, which takes a site admin."] * reliance.needs_admin
    return " ".join(reasons) or "It has no other active owner."


def _roles(needs: Needs, resources: Mapping[int, Resource]) -> str:
    roles = [
        f"the {role.word} role on the {resources[pk].kind_label} `{resources[pk].reference_from(None)}`"
        for pk, role in list(needs.items())[:MOST_NAMED]
    ]
    return ", ".join(roles) + f" and {len(needs) - MOST_NAMED} more" * (len(needs) > MOST_NAMED)
