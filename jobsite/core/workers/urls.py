from django.urls import path

from jobsite.core.workers import views

urlpatterns = [
    path("node-pools", views.pool_list, name="nodepools"),
    path("node-pools/_new", views.edit_pool, name="nodepool-new"),
    path("node-pools/<name>", views.pool_page, name="nodepool"),
    path("node-pools/<name>/edit", views.edit_pool, name="nodepool-edit"),
    path("node-pools/<name>/delete", views.delete_pool, name="nodepool-delete"),
]
