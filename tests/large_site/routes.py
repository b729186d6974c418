"""From the URL configuration, so that no route is forgotten."""

from django.contrib import admin
from django.urls import reverse

from jobs.runs.models import Run
from tests.site.walking import calls, pages


def addresses_of(site):
    """A name and an address for each GET route, about the busiest object of its kind, and for the admin's lists."""
    routes = [route for route in (*pages(), *calls()) if route.method == "GET" and route.level]
    found = {route.key: site.request(route, **site.people["admin"].own)[0] for route in routes}
    running = Run.objects.filter(job__name="make-orders", status="running").latest("pk")
    found |= {"running run": running.get_absolute_url(), "running log": reverse("run-log", args=[running.pk, 1])}
    found |= {
        "default pool": reverse("nodepool", args=["default"]),
        "default pool's runs": reverse("pool-runs", args=["default"]),
    }
    found["admin"] = reverse("admin:index")
    for model in admin.site._registry:
        found[f"admin {model._meta.label}"] = reverse(
            f"admin:{model._meta.app_label}_{model._meta.model_name}_changelist"
        )
    return found
