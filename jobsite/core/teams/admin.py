from functools import partial
from importlib import import_module

from django.contrib import admin
from django.contrib.auth.models import Group

from jobsite.core.access.models import ApiToken, Grant, Project, Resource, Secret, Use, User
from jobsite.core.faults import Conflict
from jobsite.core.teams import grants, projects, secrets, tokens, users
from jobsite.core.teams.handover import relying_on
from jobsite.core.web.admin import ReadOnlyAdmin, bulk_action, by_name, deletion

# Django's own page edits model permissions, which Jobsite does not use.
import_module("django.contrib.auth.admin")
admin.site.unregister(Group)


class GrantInline(admin.TabularInline):
    model = Grant
    fields = ["resource", "user", "group", "role"]


def _set_active(active: bool, user: User, row: User) -> None:
    if not active:
        _refuse_if_relied_on(user, row)
    users.put_user(user, row.username, users.UserDocument(active=active))


def _delete_user(user: User, row: User) -> None:
    _refuse_if_relied_on(user, row)
    users.delete_user(user, row.username, users.Succession.checked({}))


def _refuse_if_relied_on(user: User, row: User) -> None:
    if relying_on(user, row):
        raise Conflict("Projects, jobs or schedules rely on this user.", hint="Jobsite's Users page hands them over.")


def _revoke(user: User, grant: Grant) -> None:
    grants.delete_grant(user, grant.resource.rid, "user" if grant.user else "group", str(grant.holder))


@admin.register(User)
class UserAdmin(ReadOnlyAdmin):
    list_display = ["username", "email", "is_superuser", "is_active", "last_login"]
    list_filter = ["is_superuser", "is_service", "is_active", "groups"]
    search_fields = ["username", "email"]
    fields = ["username", "email", "is_superuser", "is_service", "is_active", "last_login", "date_joined", "groups"]
    inlines = [GrantInline]
    actions = [
        bulk_action("activate", partial(_set_active, True)),
        bulk_action("deactivate", partial(_set_active, False), confirm=True),
        deletion(_delete_user),
    ]


@admin.register(Group)
class GroupAdmin(ReadOnlyAdmin):
    search_fields = ["name", "user__username"]
    fields = ["name"]
    inlines = [GrantInline]
    list_display = ["name"]
    list_filter = [("grants", admin.EmptyFieldListFilter)]
    ordering = ["name"]
    actions = [deletion(lambda user, group: users.delete_group(user, group.name))]


@admin.register(ApiToken)
class ApiTokenAdmin(ReadOnlyAdmin):
    list_display = ["name", "user", "limit", "created_at", "expires_at", "last_used_at"]
    list_select_related = ["user", "limit"]
    list_filter = ["last_used_at"]
    search_fields = ["name", "user__username"]
    fields = ["name", "user", "limit", "created_at", "expires_at", "last_used_at"]
    actions = [
        bulk_action("revoke", lambda user, row: tokens.revoke_token(user, row.user.username, row.pk), confirm=True)
    ]


@admin.register(Resource)
class ResourceAdmin(ReadOnlyAdmin):
    list_display = ["name", "kind", "project", "updated_at"]
    list_filter = ["kind", "project"]
    list_select_related = ["project"]
    search_fields = ["name", "display_name", "uuid"]
    readonly_fields = ["rid", "kind", "created_at", "updated_at"]
    inlines = [GrantInline]


@admin.register(Project)
class ProjectAdmin(ReadOnlyAdmin):
    list_display = ["name", "display_name", "created_at"]
    list_filter = ["created_at"]
    search_fields = ["name", "display_name", "description"]
    fields = ["name", "display_name", "created_at", "description", "rid"]
    inlines = [GrantInline]
    actions = [deletion(lambda user, project: projects.delete_project(user, project.name))]


@admin.register(Grant)
class GrantAdmin(ReadOnlyAdmin):
    list_display = ["resource", "resource__kind", "resource__project", "user", "group", "role"]
    list_filter = ["role", "resource__kind"]
    list_select_related = ["resource__project", "user", "group"]
    search_fields = ["resource__name", "user__username", "group__name"]
    actions = [bulk_action("revoke", _revoke, confirm=True)]


@admin.register(Use)
class UseAdmin(ReadOnlyAdmin):
    list_display = ["dependant", "dependant__kind", "resource", "resource__kind"]
    list_filter = ["resource__kind"]
    search_fields = ["dependant__name", "resource__name"]
    list_select_related = ["dependant", "resource"]


@admin.register(Secret)
class SecretAdmin(ReadOnlyAdmin):
    list_display = ["name", "project", "same_in_development", "updated_at"]
    list_filter = ["project"]
    list_select_related = ["project"]
    search_fields = ["name", "description"]
    fields = ["name", "project", "same_in_development", "updated_at", "description", "rid"]
    actions = [deletion(by_name(secrets.delete_secret))]
