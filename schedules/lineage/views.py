from pathlib import PurePosixPath
from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from jobsite.core.access.models import Role
from jobsite.core.access.resources import load, load_by_rid, load_project
from jobsite.core.documents import check_name
from jobsite.core.faults import Conflict
from jobsite.core.web.forms import Form
from jobsite.core.web.http import Request, done
from schedules.definitions.models import Schedule
from schedules.lineage.saved import ENDING, SavedGraph, changes_to, open_graph, save_graph
from transformations.datasets.models import Dataset
from transformations.files.actions import load_file
from transformations.files.store import clean_path


class SaveForm(Form):
    name = forms.CharField(max_length=200)
    folder = forms.CharField(required=False, help_text="In the project's files. It is made if it is not there.")
    graph = forms.JSONField(widget=forms.HiddenInput)

    fault_fields = {"path": "name"}


def lineage_page(request: Request, project: str) -> HttpResponse:
    user, asked = request.user, request.GET
    parent = load_project(user, project)
    # Before the graph is read, so that a save in between counts as a later one.
    seen = load_file(user, parent, asked["graph"]).sha256 if asked.get("graph") else None
    saved = open_graph(user, parent, asked["graph"]) if asked.get("graph") else None
    dataset = load(Dataset, user, project, asked["dataset"]) if asked.get("dataset") else None
    schedule = load(Schedule, user, project, asked["schedule"], Role.EDITOR) if asked.get("schedule") else None
    branch = asked.get("branch") or (schedule or saved or SavedGraph(nodes=[])).branch
    check_name(branch, "branch")
    opening = {
        "project": parent.name,
        "canCreate": parent.can.edit,
        "branch": branch,
        "saved": saved and saved.model_dump(mode="json"),
        "dataset": dataset and dataset.pk,
        "schedule": schedule and schedule.name,
        "tool": asked.get("tool"),
    }
    path = asked.get("graph", "")
    context = {"project": parent, "opening": opening, "path": path, "file": PurePosixPath(path), "seen": seen}
    return render(request, "schedules/lineage/lineage.html", context)


def save_dialog(request: Request, project: str) -> HttpResponse:
    parent, opened = load_project(request.user, project, Role.EDITOR), request.GET.get("graph", "")
    folder, _, name = opened.removesuffix(ENDING).rpartition("/")
    form = SaveForm.of(request, {"name": name, "folder": folder if opened else "documentation"})
    context: dict[str, Any] = {"form": form}
    if form.is_valid():
        with form.catching():
            typed = form.cleaned_data
            path = clean_path(f"{typed['folder'].strip('/')}/{typed['name']}{ENDING}".removeprefix("/"))
            graph, file = SavedGraph.checked(typed["graph"]), parent.files.filter(path=path).first()
            if file and path != opened:
                raise Conflict("That folder has a graph of this name.", "name", hint="Open it to change it.")
            if file and file.sha256 not in (request.GET.get("seen", file.sha256), request.POST.get("replace")):
                context |= {"theirs": file, "changes": changes_to(request.user, parent, path, graph)}
                message = "Nothing was saved: this has changed since you opened it."
                raise Conflict(message, hint="Another name keeps both.")
            save_graph(request.user, parent, path, graph)
            url = reverse("lineage", args=[project], query={"graph": path})
            return done(request, url, f"Saved the graph as `{path}`.")
    return render(request, "schedules/lineage/save_dialog.html", context)


def open_resource(request: Request, rid: str) -> HttpResponse:
    found = load_by_rid(request.user, rid, Role.GUEST)
    return redirect(found.kind_model.objects.get(pk=found.pk))
