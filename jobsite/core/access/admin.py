"""Changes of access go through Jobsite's own pages, which keep every project an owner and the site an admin."""

from importlib import import_module

from django.contrib import admin
from django.contrib.auth.models import Group

from jobsite.core.access.models import ApiToken, Grant, Project, Resource, Secret, Use, User
from jobsite.core.web.admin import DeletableAdmin, ReadOnlyAdmin

# Django's own page edits model permissions, which Jobsite does not use.
import_module("django.contrib.auth.admin")
admin.site.unregister(Group)


class GrantInline(admin.TabularInline):
    model = Grant
    fields = ["resource", "user", "group", "role"]


@admin.register(User)
class UserAdmin(ReadOnlyAdmin):
    list_display = ["username", "email", "is_superuser", "is_active", "last_login"]
    list_filter = ["is_superuser", "is_service", "is_active", "groups"]
    search_fields = ["username", "email"]
    fields = ["username", "email", "is_superuser", "is_service", "is_active", "last_login", "date_joined", "groups"]
    inlines = [GrantInline]


@admin.register(Group)
class GroupAdmin(ReadOnlyAdmin):
    search_fields = ["name", "user__username"]
    fields = ["name"]
    inlines = [GrantInline]


@admin.register(ApiToken)
class ApiTokenAdmin(DeletableAdmin):
    list_display = ["name", "user", "limit", "created_at", "expires_at", "last_used_at"]
    list_select_related = ["user", "limit"]
    list_filter = ["last_used_at"]
    search_fields = ["name", "user__username"]
    fields = ["name", "user", "limit", "created_at", "expires_at", "last_used_at"]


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


@admin.register(Grant)
class GrantAdmin(ReadOnlyAdmin):
    list_display = ["resource", "resource__kind", "resource__project", "user", "group", "role"]
    list_filter = ["role", "resource__kind"]
    list_select_related = ["resource__project", "user", "group"]
    search_fields = ["resource__name", "user__username", "group__name"]


@admin.register(Use)
class UseAdmin(ReadOnlyAdmin):
    list_display = ["dependant", "dependant__kind", "resource", "resource__kind"]
    list_filter = ["resource__kind"]
    search_fields = ["dependant__name", "resource__name"]


@admin.register(Secret)
class SecretAdmin(ReadOnlyAdmin):
    list_display = ["name", "project", "same_in_development", "updated_at"]
    list_filter = ["project"]
    list_select_related = ["project"]
    search_fields = ["name", "description"]
    fields = ["name", "project", "same_in_development", "updated_at", "description", "rid"]
