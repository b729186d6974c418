from django.contrib import admin
from django.urls import include, path, re_path

from jobsite.site.root_api import api, unknown_call
from jobsite.site.startup.health import health
from jobsite.site.subjects import subject_modules

admin.site.site_header = admin.site.site_title = "Jobsite admin"

urlpatterns = [
    *(path("", include(module)) for module in subject_modules("urls")),
    path("healthz", health, name="health"),
    path("admin/", admin.site.urls),
    path("api/v1/", api.urls),
    re_path("^api/", unknown_call),
]
