"""Parts of a schedule that have a form of their own. A dialog saves nothing: it hands its part to the Scheduler."""

from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import render
from django_htmx.http import trigger_client_event

from jobsite.core.access.resources import load_project
from jobsite.core.alerts.documents import AlertSettings
from jobsite.core.alerts.forms import AlertsForm
from jobsite.core.web.forms import Form
from jobsite.core.web.http import Request
from jobsite.core.web.schedule_picker import SchedulePicker, Timing


class Current(Form):
    value = forms.JSONField(required=False)


def time_dialog(request: Request, project: str) -> HttpResponse:
    load_project(request.user, project)
    current = _current(request)
    picker = SchedulePicker(request.POST or None, saved=Timing.checked(current).model_dump() if current else None)
    if picker.is_valid():
        return _chosen(picker.document())
    return render(request, "schedules/lineage/time_dialog.html", {"picker": picker})


def alerts_dialog(request: Request, project: str) -> HttpResponse:
    parent, settings = load_project(request.user, project), AlertSettings.checked(_current(request) or {})
    form = AlertsForm(request.POST or None, user=request.user, project=parent, settings=settings)
    form["on_late"].help_text = "Tells the failure channels when the schedule goes without a success."
    if form.is_valid():
        return _chosen(form.document())
    return render(request, "schedules/lineage/alerts_dialog.html", {"form": form})


def _current(request: Request) -> Any:
    form = Current(request.GET)
    return form.cleaned_data["value"] if form.is_valid() else None


def _chosen(part: dict[str, Any]) -> HttpResponse:
    return trigger_client_event(HttpResponse(status=204), "part-chosen", {"part": part})
