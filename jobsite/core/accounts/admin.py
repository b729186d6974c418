from django.contrib import admin

from jobsite.core.accounts.models import Identity, Invitation, Throttle
from jobsite.core.web.admin import DeletableAdmin


@admin.register(Invitation)
class InvitationAdmin(DeletableAdmin):
    fields = list_display = ["email", "resource", "role", "invited_by", "created_at", "expires_at"]
    list_filter = ["role", "expires_at"]
    list_select_related = ["resource", "invited_by"]
    search_fields = ["email", "resource__name", "invited_by__username"]


@admin.register(Identity)
class IdentityAdmin(DeletableAdmin):
    list_display = ["user", "issuer", "subject", "created_at"]
    list_filter = ["issuer"]
    search_fields = ["user__username", "subject"]


@admin.register(Throttle)
class ThrottleAdmin(DeletableAdmin):
    fields = list_display = ["kind", "tries", "ends_at"]
    list_filter = search_fields = ["kind"]
    ordering = ["-tries"]
