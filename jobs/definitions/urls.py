from django.urls import path
from django.views.generic import RedirectView

urlpatterns = [
    path(
        "projects/<project>/jobs/<name>",
        RedirectView.as_view(url="/api/v1/projects/%(project)s/jobs/%(name)s"),
        name="job",
    )
]
