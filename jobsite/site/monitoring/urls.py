from django.urls import path

from jobsite.site.monitoring import views

urlpatterns = [path("system", views.system_page, name="system"), path("metrics", views.metrics, name="metrics")]
