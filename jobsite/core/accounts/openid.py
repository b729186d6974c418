"""OpenID Connect's exchange, which django-allauth carries out. It is loaded only on a site that has a provider."""

import logging
from typing import Any, NoReturn

import jwt
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter, get_adapter
from allauth.socialaccount.providers.oauth2.views import OAuth2CallbackView
from allauth.socialaccount.providers.openid_connect.provider import OpenIDConnectProvider
from allauth.socialaccount.providers.openid_connect.views import OpenIDConnectOAuth2Adapter
from django.apps import apps
from django.conf import settings
from django.contrib import admin, messages
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_GET, require_POST

from jobsite.core.access.models import User
from jobsite.core.accounts import identities
from jobsite.core.accounts.claims import Claims
from jobsite.core.accounts.logins import log_in, next_page
from jobsite.core.audit import entries as audit
from jobsite.core.faults import Forbidden, Refusal

logger = logging.getLogger(__name__)

PROVIDER_ID = "sso"

# allauth's tables stay empty, and a provider added to them would bypass the settings.
admin.site.unregister(
    [
        model
        for model in apps.get_models()
        if model.__module__.startswith("allauth.") and admin.site.is_registered(model)
    ]
)


class _Exchange(OpenIDConnectOAuth2Adapter):
    def get_callback_url(self, request: HttpRequest, app: Any) -> str:
        return settings.SITE_URL + reverse("sso-callback")


class _Provider(OpenIDConnectProvider):
    oauth2_adapter_class = _Exchange


class Adapter(DefaultSocialAccountAdapter):
    """It takes over once the provider has answered, so allauth makes no account and stores nothing."""

    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> NoReturn:
        answers, state = sociallogin.account.extra_data, sociallogin.state
        if "id_token" not in answers or answers["id_token"].get("sub") != answers["userinfo"]["sub"]:
            raise _failure("The ID token is missing, or is not for the user whom the provider described.")
        claims = Claims.of(answers["id_token"], answers["userinfo"], _contents(sociallogin.token.token))
        if state["process"] == "connect" and isinstance(request.user, User):
            identities.connect(request.user, claims)
            messages.success(request, f"You can now log in with {settings.OIDC_NAME}.")
            raise ImmediateHttpResponse(redirect("account"))
        try:
            user = identities.sign_in(claims, state["data"]["invitation"])
        except Refusal as refusal:
            note = f"By single sign-on, as `{claims.verified_email or claims.wished_name}`. {refusal.faults[0].message}"
            audit.record(None, audit.Action.LOGIN_FAILED, User(), note)
            raise
        if claims.withholds_groups:
            messages.warning(request, f"{identities.WITHHELD} Yours stay as they were. Tell a site admin.")
        raise ImmediateHttpResponse(log_in(request, user, state["next"]))

    def on_authentication_error(self, request: HttpRequest, provider: Any, **details: Any) -> NoReturn:
        raise _failure(details["exception"] or request.GET.get("error", "The browser did not start this login."))


def _contents(access_token: str) -> dict[str, Any]:
    """Like the ID token, it has come straight from the provider over TLS. Many providers' are opaque."""
    try:
        return jwt.decode(access_token, options={"verify_signature": False})
    except jwt.InvalidTokenError:
        return {}


def _failure(cause: object) -> Forbidden:
    logger.warning("Single sign-on failed: %r", cause)
    return Forbidden(
        f"Logging in with {settings.OIDC_NAME} did not work.",
        hint="Try again. A site admin finds the cause in Jobsite's log.",
    )


@login_not_required
@require_POST
def start(request: HttpRequest) -> HttpResponse:
    provider = _Provider(request, app=get_adapter().get_app(request, PROVIDER_ID))
    process = "connect" if "connect" in request.POST else "login"
    try:
        return provider.redirect(
            request, process, next_page(request), {"invitation": request.POST.get("invitation", "")}
        )
    except (OSError, KeyError) as error:
        raise _failure(error) from error


@login_not_required
@require_GET
def callback(request: HttpRequest) -> HttpResponse:
    try:
        return OAuth2CallbackView.adapter_view(_Exchange(request, PROVIDER_ID))(request)
    except OSError as error:
        raise _failure(error) from error
