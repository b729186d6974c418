from django.conf import settings
from django.contrib.auth.views import LogoutView
from django.urls import path
from django.views.generic import RedirectView, TemplateView

from jobsite.core.accounts.views import account, invitations, login

urlpatterns = [
    path("login", login.log_in, name="login"),
    path("logout", LogoutView.as_view(), name="logout"),
    path("login/done", TemplateView.as_view(template_name="core/accounts/logged_in.html"), name="logged-in"),
    path("login/forgotten", login.forgotten, name="password-forgotten"),
    path("login/reset/<int:user_id>/<token>", login.reset, name="password-reset"),
    path("login/link/<token>", login.log_in_by_link, name="login-link"),
    path("login/invitation/<token>", invitations.accept, name="invitation"),
    path("admin/login/", login.admin_login, name="admin-login"),
    path("admin/password_change/", RedirectView.as_view(pattern_name="password"), name="admin-password"),
    path("account", account.account, name="account"),
    path("account/password", account.change_password, name="password"),
    path("users/<username>/reset-link", account.reset_link, name="user-reset-link"),
    path("invitations", invitations.invitation_list, name="invitations"),
    path("invitations/panel", invitations.panel, name="site-invitations"),
    path("share/<rid>/invitations", invitations.panel, name="share-invitations"),
]

if settings.OIDC_ISSUER:
    from jobsite.core.accounts import openid

    urlpatterns += [
        path("login/sso", openid.start, name="sso"),
        path("login/sso/callback", openid.callback, name="sso-callback"),
    ]
