from django.urls import path

from jobsite.core.audit_log import views

urlpatterns = [
    path("audit", views.site_log, name="site-audit"),
    path("audit/<int:entry_id>", views.entry_dialog, name="audit-entry"),
    path("projects/<str:project>/audit", views.project_log, name="audit"),
    path("resources/<str:rid>/audit", views.resource_panel, name="resource-audit"),
]
