from django.urls import path

from jobs.pipelines import views

urlpatterns = [path("runs/<int:run_id>/pipeline", views.run_pipeline, name="run-pipeline")]
