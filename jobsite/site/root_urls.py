from django.contrib import admin
from django.contrib.auth.decorators import login_not_required
from django.templatetags.static import static
from django.urls import include, path, re_path
from django.views.generic import RedirectView

from jobsite.site.monitoring.health import health
from jobsite.site.root_api import api, unknown_call
from jobsite.site.subjects import subject_modules

urlpatterns = [
    # First, so that a call is not tried against every page's pattern.
    path("api/v1/", api.urls),
    *(path("", include(module)) for module in subject_modules("urls")),
    path("healthz", health, name="health"),
    path("favicon.ico", login_not_required(RedirectView.as_view(url=static("img/logo.svg"))), name="favicon"),
    path("admin/", admin.site.urls),
    re_path("^api/", unknown_call),
]
