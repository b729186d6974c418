"""Users and groups, for site admins."""

import hashlib
from typing import Any

import django_tables2 as tables
from django import forms
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.models import Group
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.text import Truncator
from django.views.decorators.http import require_POST

from jobsite.core.access.models import User
from jobsite.core.access.password_rule import PASSWORD_RULE
from jobsite.core.access.resources import require_admin
from jobsite.core.teams import users
from jobsite.core.teams.api.users import describe_user
from jobsite.core.teams.handover import Listed, relying_on
from jobsite.core.web import display
from jobsite.core.web.forms import Form, PasswordField, SearchSelect, SearchSelectMultiple
from jobsite.core.web.http import Request, done
from jobsite.core.web.tables import ActionsColumn, Filters, PagedList, Table, TimeColumn

# With what is said when one is done.
PARTING_STEPS = {"hand-over": "", "deactivate": "Deactivated the user `{}`.", "delete": "Deleted the user `{}`."}


class UserTable(Table):
    username = tables.TemplateColumn(template_name="core/teams/user_name.html", verbose_name="User")
    email = tables.Column("Email")
    groups = tables.ManyToManyColumn(verbose_name="Groups")
    is_active = tables.Column("Status")
    last_login = TimeColumn("Last login", default="Never")
    actions = ActionsColumn("core/teams/user_actions.html")

    def render_is_active(self, value: bool) -> str:
        return display.status("active" if value else "deactivated")


class UserFilters(Filters):
    search_fields = ("username", "email")


class UserForm(Form):
    name = forms.CharField(label="Username", widget=forms.TextInput({"autocomplete": "off"}))
    service = forms.BooleanField(
        label="Service account", required=False, help_text="For a program: it has tokens, and cannot log in."
    )
    email = forms.CharField(required=False)
    password = PasswordField(required=False, help_text=f"{PASSWORD_RULE} Left empty, it stays as it is.")
    admin = forms.BooleanField(label="Site admin", required=False, help_text="May do everything, in every project.")
    creates_projects = forms.BooleanField(
        label="May create projects", required=False, help_text="And so run code on the workers."
    )
    invites_newcomers = forms.BooleanField(
        label="May invite new people", required=False, help_text="Their invitations give an account too."
    )

    show_when = {"password": "service!=on", "creates_projects": "admin!=on", "invites_newcomers": "admin!=on"}


class SuccessionForm(Form):
    hand_to = forms.CharField(
        label="Hand all of it to", required=False, widget=SearchSelect, error_messages={"required": "Choose someone."}
    )
    give_roles = forms.BooleanField(
        label="Give them the roles above that they lack", required=False, help_text="On those objects only."
    )

    show_when = {"give_roles": "hand_to"}

    def __init__(self, leaver: User, reliances: list[Listed], **options: Any) -> None:
        super().__init__(**options)
        others = User.objects.filter(is_active=True).exclude(pk=leaver.pk).order_by("username")
        self.fields["hand_to"].widget.choices = [("", "Nobody"), *others.values_list("username", "username")]
        listed = sorted((each.resource.rid, each.reason) for each in reliances)
        self.listed = hashlib.sha256(repr(listed).encode()).hexdigest()

    def clean(self) -> None:
        if self.data.get("listed", self.listed) != self.listed:
            raise forms.ValidationError("Nothing was done: this list has changed since you opened it. Check it again.")


def user_list(request: Request) -> HttpResponse:
    return PagedList(request, users.all_users(request.user), UserTable, UserFilters).respond("core/teams/users.html")


def edit_user(request: Request, username: str = "") -> HttpResponse:
    require_admin(request.user)
    if username:
        user = users.load_user(request.user, username)
        form = UserForm.of(request, describe_user(user), editing=user)
        for name in ["name", "service", *["password"] * user.is_service]:
            del form.fields[name]
    else:
        form = UserForm.of(request)
        form.fields["password"].help_text = f"{PASSWORD_RULE} Or leave it empty, and send a reset link."
    if form.is_valid():
        with form.catching():
            document = users.UserDocument.checked(
                form.nested_data | {"password": form.nested_data.get("password") or None}
            )
            user = users.put_user(request.user, username or form.nested_data["name"], document, new=not username)
            if user == request.user:
                update_session_auth_hash(request, user)
            return done(request, "users", f"Saved the user `{user}`.")
    return render(request, "core/teams/edit_dialog.html", {"form": form, "kind": "user", "name": username})


@require_POST
def activate_user(request: Request, username: str) -> HttpResponse:
    user = users.load_user(request.user, username)
    users.put_user(request.user, user.username, users.UserDocument.checked({"active": True}))
    return done(request, "users", f"Activated the user `{username}`.")


def see_off(request: Request, username: str, step: str) -> HttpResponse:
    """Each of the parting steps first shows what relies on the user."""
    user = users.load_user(request.user, username)
    reliances = relying_on(request.user, user)
    form = SuccessionForm.of(request, leaver=user, reliances=reliances)
    form.fields["hand_to"].required = step == "hand-over"
    if form.is_valid():
        with form.catching():
            if step == "delete":
                users.delete_user(request.user, username, users.Succession.checked(form.cleaned_data))
            else:
                change = {"active": False} if step == "deactivate" else {}
                users.put_user(request.user, username, users.UserDocument.checked(form.cleaned_data | change))
            successor = form.cleaned_data["hand_to"]
            outcome = PARTING_STEPS[step].format(username) + f" `{successor}` has taken over." * bool(successor)
            return done(request, "users", outcome.strip())
    context = {"form": form, "leaver": user, "step": step, "reliances": reliances}
    return render(request, "core/teams/user_parting.html", context)


class GroupTable(Table):
    name = tables.Column("Group", attrs={"td": {"class": "row-name"}})
    members = tables.Column(empty_values=(), orderable=False)
    actions = ActionsColumn("core/teams/group_actions.html")

    def render_members(self, record: Group) -> str:
        return Truncator(", ".join(sorted(map(str, record.user_set.all())))).words(12) or display.NOTHING


class GroupForm(Form):
    name = forms.CharField()
    members = forms.MultipleChoiceField(
        choices=lambda: User.objects.order_by("username").values_list("username", "username"),
        widget=SearchSelectMultiple,
        required=False,
    )


def group_list(request: Request) -> HttpResponse:
    rows = PagedList(request, users.all_groups(request.user), GroupTable)
    return rows.respond("core/teams/groups.html", {"section": "users"})


def edit_group(request: Request, name: str = "") -> HttpResponse:
    require_admin(request.user)
    group = users.load_group(request.user, name) if name else None
    form = GroupForm.of(request, {"members": list(map(str, group.user_set.all())) if group else []}, editing=group)
    if name:
        del form.fields["name"]
    if form.is_valid():
        with form.catching():
            document = users.GroupDocument.checked(form.nested_data)
            group = users.put_group(request.user, name or form.nested_data["name"], document, new=not name)
            return done(request, "groups", f"Saved the group `{group}`.")
    return render(request, "core/teams/edit_dialog.html", {"form": form, "kind": "group", "name": name})


@require_POST
def delete_group(request: Request, name: str) -> HttpResponse:
    users.delete_group(request.user, name)
    return done(request, "groups", f"Deleted the group `{name}`.")
