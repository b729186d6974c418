"""What an entry says of an object before and after. A subject registers its own with `@state_of.register`."""

import json
from dataclasses import dataclass, field
from functools import singledispatch
from typing import Any

from django.contrib.auth.models import Group
from django.db.models import Model

from jobsite.core.access.models import ApiToken, Resource, Secret, User

State = dict[str, Any]
OLD_SECRET, NEW_SECRET = "(secret)", "(new secret)"


@dataclass(frozen=True)
class Hidden:
    """A value that is compared, but never stored. It stands directly under a state's key."""

    value: Any = field(repr=False)


def snapshot(thing: Model) -> State | None:
    """None for what is not saved yet."""
    return state_of(thing) if thing.pk else None


@singledispatch
def state_of(thing: Any) -> State:
    return labels(thing)


def labels(resource: Resource) -> State:
    return {"display_name": resource.display_name, "description": resource.description}


@state_of.register
def _secret(secret: Secret) -> State:
    values = {key: Hidden(getattr(secret, key)) for key in ("value", "development_value")}
    return {"description": secret.description, "same_in_development": secret.same_in_development, **values}


@state_of.register
def _user(user: User) -> State:
    return {
        "email": user.email,
        "admin": user.is_superuser,
        "creates_projects": user.creates_projects,
        "invites_newcomers": user.invites_newcomers,
        "active": user.is_active,
        "service": user.is_service,
        "time_zone": user.time_zone,
        "password": Hidden(user.has_usable_password() and user.password),
        "groups": sorted(user.groups.values_list("name", flat=True)),
        "identities": sorted(f"{identity.subject} at {identity.issuer}" for identity in user.identities.all()),
    }


@state_of.register
def _group(group: Group) -> State:
    return {"members": sorted(group.user_set.values_list("username", flat=True))}


@state_of.register
def _token(token: ApiToken) -> State:
    limits = {"logstore": token.logstore, "only_reads": token.only_reads, "expires_at": token.expires_at}
    return {"user": token.user.username, **limits}


def difference(before: State | None, after: State | None) -> tuple[list[str], State | None, State | None]:
    """The keys that differ, and each side cut down to those."""
    old, new = before or {}, after or {}
    keys = [key for key in new | old if _comparable(old.get(key)) != _comparable(new.get(key))]
    return keys, _storable(before, keys, OLD_SECRET), _storable(after, keys, NEW_SECRET)


def _comparable(value: Any) -> str:
    """As JSON text, since Python takes `1` and `true` for the same."""
    return json.dumps((value.value or None) if isinstance(value, Hidden) else value, sort_keys=True, default=str)


def _storable(state: State | None, keys: list[str], stand_in: str) -> State | None:
    if state is None:
        return None
    values = {key: state.get(key) for key in keys}
    return values | {key: stand_in if one.value else None for key, one in values.items() if isinstance(one, Hidden)}
