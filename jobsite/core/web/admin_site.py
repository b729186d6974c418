from django.contrib import admin
from django.contrib.admin import apps
from django.http import HttpRequest


class AdminSite(admin.AdminSite):
    site_header = site_title = "Jobsite admin"
    index_title = "All tables"
    index_template = "core/admin/index.html"
    enable_nav_sidebar = False

    def has_permission(self, request: HttpRequest) -> bool:
        """Django's staff flag and model permissions open nothing."""
        return request.user.is_active and request.user.is_superuser


class AdminConfig(apps.AdminConfig):
    default_site = "jobsite.core.web.admin_site.AdminSite"
