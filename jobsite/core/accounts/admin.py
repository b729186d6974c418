from django.contrib import admin
from django.db import transaction

from jobsite.core.access.models import User
from jobsite.core.accounts import invitations
from jobsite.core.accounts.models import Identity, Invitation, Throttle
from jobsite.core.audit import entries as audit
from jobsite.core.web.admin import ReadOnlyAdmin, bulk_action


@admin.register(Invitation)
class InvitationAdmin(ReadOnlyAdmin):
    fields = list_display = ("email", "resource", "role", "invited_by", "created_at", "expires_at")
    list_filter = ["role", "expires_at"]
    list_select_related = ["resource", "invited_by"]
    search_fields = ["email", "resource__name", "invited_by__username"]
    actions = [bulk_action("revoke", lambda user, row: invitations.revoke(user, row.pk), confirm=True)]


@transaction.atomic
def _disconnect(user: User, identity: Identity) -> None:
    before = audit.state_of(identity.user)
    identity.delete()
    audit.saved(user, identity.user, before)


@admin.register(Identity)
class IdentityAdmin(ReadOnlyAdmin):
    list_display = ["user", "issuer", "subject", "created_at"]
    list_filter = ["issuer"]
    search_fields = ["user__username", "subject"]
    actions = [bulk_action("disconnect", _disconnect, confirm=True)]


@transaction.atomic
def _lift(user: User, throttle: Throttle) -> None:
    audit.record(user, audit.Action.DELETED, throttle, before={"tries": throttle.tries})
    throttle.delete()


@admin.register(Throttle)
class ThrottleAdmin(ReadOnlyAdmin):
    fields = list_display = ("kind", "tries", "ends_at")
    list_filter = search_fields = ("kind",)
    ordering = ["-tries"]
    actions = [bulk_action("lift", _lift)]
