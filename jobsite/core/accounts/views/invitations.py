"""The panel in which owners invite, and the page that an invitation's link opens."""

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_not_required
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache

from jobsite.core.access.models import User
from jobsite.core.access.resources import require_admin
from jobsite.core.accounts import invitations, logins
from jobsite.core.accounts.views.account import TimeZoneField
from jobsite.core.accounts.views.login import NewPasswordForm, plain_page
from jobsite.core.faults import NotFound
from jobsite.core.teams.views.grants import ROLE_CHOICES
from jobsite.core.web.forms import Form, SearchSelect
from jobsite.core.web.http import Request, done


class InvitationForm(Form):
    email = forms.CharField(label="Email address", widget=forms.EmailInput({"placeholder": "name@example.com"}))
    role = forms.TypedChoiceField(label="Invite as", choices=ROLE_CHOICES, required=False, empty_value=None)


class RevokeForm(Form):
    revoke = forms.IntegerField()


class NewcomerForm(NewPasswordForm):
    username = forms.CharField(widget=forms.TextInput({"autocomplete": "username"}))
    time_zone = TimeZoneField(widget=SearchSelect({"data-browser-zone": ""}), initial="UTC")

    field_order = ["username"]
    fault_fields = {"name": "username"}


def invitation_list(request: Request) -> HttpResponse:
    require_admin(request.user)
    return render(request, "core/accounts/invitations.html", {"section": "users"})


@never_cache
def panel(request: Request, rid: str | None = None) -> HttpResponse:
    """Without a RID, it invites to the site and lists all invitations."""
    resource = invitations.load_target(request.user, rid)
    form, sent = InvitationForm.of(request, auto_id="invite_%s"), None
    if (revoking := RevokeForm.of(request)).is_valid():
        revoked = invitations.revoke(request.user, revoking.cleaned_data["revoke"])
        messages.success(request, f"Revoked the invitation of `{revoked}`.")
        form = InvitationForm(auto_id=form.auto_id)
    if form.is_valid():
        with form.catching():
            document = invitations.InvitationDocument.checked(form.nested_data | {"rid": rid})
            form, sent = InvitationForm(auto_id=form.auto_id), invitations.invite(request.user, document)
    rows = invitations.invitations_for(request.user)
    shown = rows.filter(resource=resource) if resource else rows
    context = {"form": form, "sent": sent, "resource": resource, "invitations": shown}
    return render(request, "core/accounts/invite_panel.html", context)


@login_not_required
@never_cache
def accept(request: Request, token: str) -> HttpResponse:
    try:
        invitation = invitations.load_open(token)
    except NotFound as refusal:
        return plain_page(request, "dead_link", {"refusal": refusal}, refusal.status)
    landing, outcome = invitation.landing_url, f"You now have {invitation.offer}."
    if isinstance(request.user, User) and request.method == "POST":
        invitations.accept(request.user, token)
        return done(request, landing, outcome)
    form = NewcomerForm.of(request, {"username": invitation.email.partition("@")[0]})
    if form.is_valid():
        with form.catching():
            user = invitations.accept_as_newcomer(token, invitations.Newcomer.checked(form.nested_data))
            messages.success(request, outcome)
            return logins.log_in(request, user, landing)
    return plain_page(request, "invitation", {"form": form, "invitation": invitation, "token": token, "next": landing})
