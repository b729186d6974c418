"""The Members page and the Share dialog. Both edit the grants on one resource."""

from typing import Any, cast

from django import forms
from django.contrib import messages
from django.contrib.auth.models import Group
from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import render

from jobsite.core.access.models import Resource, Role, User
from jobsite.core.access.resources import load_by_rid, load_project, require
from jobsite.core.faults import Conflict
from jobsite.core.teams import grants
from jobsite.core.web.forms import Form, SearchSelect
from jobsite.core.web.http import Request, done

NO_ROLE = "none"
ROLE_CHOICES = [(role.word, role.label) for role in Role if role != Role.GUEST]


def _holder_choices() -> list[tuple[str, Any]]:
    usernames = User.objects.filter(is_active=True).order_by("username").values_list("username", flat=True)
    groups = Group.objects.order_by("name").values_list("name", flat=True)
    return [
        ("", "Add a user or group…"),
        ("Users", [(f"user:{name}", name) for name in usernames]),
        ("Groups", [(f"group:{name}", name) for name in groups]),
    ]


class GrantForm(Form):
    """Also reads the buttons of the rows; no role means taking the grant away."""

    holder = forms.RegexField(
        r"^(user|group):.",
        label="User or group",
        widget=SearchSelect(choices=_holder_choices),
        error_messages={"required": "Choose a user or group."},
    )
    role = forms.ChoiceField(choices=ROLE_CHOICES, required=False)
    # The holder's role as the page showed it.
    shown = forms.CharField(required=False)


def members(request: Request, name: str) -> HttpResponse:
    project = load_project(request.user, name)
    if not project.can.view and request.method == "GET":
        return render(request, "core/teams/members.html", {"project": project})
    require(project, Role.VIEWER)
    return _edit_grants(request, project, "core/teams/members.html", {"project": project})


def share(request: Request, rid: str) -> HttpResponse:
    return _edit_grants(request, load_by_rid(request.user, rid, Role.OWNER), "core/teams/share.html", {})


def _edit_grants(request: Request, resource: Resource, template: str, context: dict[str, Any]) -> HttpResponse:
    form = GrantForm.of(request)
    if form.is_valid():
        with form.catching():
            outcome = _apply(request.user, resource, **form.cleaned_data)
            still_held = Resource.objects.permitted(request.user).filter(pk=resource.pk).first()
            if still_held is None or still_held.user_role != resource.user_role:
                return done(request, "home", outcome)
            if not request.htmx:
                return done(request, request.path, outcome)
            messages.success(request, outcome)
            form = GrantForm()
    context |= {"form": form, "resource": resource, "grants": grants.grants_reaching(resource), "roles": ROLE_CHOICES}
    return render(request, template, context | {"own_groups": set(request.user.groups.all())})


@transaction.atomic
def _apply(user: User, resource: Resource, holder: str, role: str, shown: str) -> str:
    prefix, _, name = holder.partition(":")
    kind = cast(grants.HolderKind, prefix)
    grants.lock_access(user)
    now = grants.role_given(resource, kind, name)
    if shown and (now or NO_ROLE) not in (shown, role or NO_ROLE):
        has = f"has the {now} role" if now else "has no role"
        seen = "already" if shown == NO_ROLE else f"now, and no longer the {shown} role"
        raise Conflict(
            f"Nothing was saved: `{name}` {has} {seen}.", hint="The list is up to date, so you can choose again."
        )
    if not role:
        if now:
            grants.delete_grant(user, resource.rid, kind, name)
        return f"Removed `{name}`."
    grants.put_grant(user, resource.rid, kind, name, grants.GrantDocument.checked({"role": role}))
    return f"`{name}` now has the {role} role."
