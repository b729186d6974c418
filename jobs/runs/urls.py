from django.urls import path
from django.views.generic import RedirectView

urlpatterns = [path("runs/<int:run_id>", RedirectView.as_view(url="/api/v1/runs/%(run_id)s"), name="run")]
