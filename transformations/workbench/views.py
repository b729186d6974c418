"""The SQL page, saved queries, and those that are pinned to the overview."""

import json
import time
from typing import Any

import django_tables2 as tables
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from jobsite.core.access.models import Project, Role
from jobsite.core.access.resources import derive_name, load, load_project
from jobsite.core.documents import MAIN
from jobsite.core.faults import Invalid, Refusal
from jobsite.core.web.http import Request, deleted, done
from jobsite.core.web.tables import Filters, NameColumn, PagedList, Table, TimeColumn
from transformations.datasets.actions import branches_of
from transformations.datasets.grid import grid
from transformations.workbench import calls, history, queries, saved
from transformations.workbench.forms import LabelsForm, NewQueryForm, WorkbenchForm
from transformations.workbench.models import SavedQuery

PAGES = "transformations/workbench"
GRID_ROWS, PINNED_ROWS, CHART_ROWS = 200, 10, 2000
PAST_QUERIES = 50


class QueryTable(Table):
    name = NameColumn()
    chart = tables.TemplateColumn(template_name=f"{PAGES}/shown_as.html", verbose_name="Shown as", orderable=False)
    updated_at = TimeColumn("Changed")


def sql_page(request: Request, project: str) -> HttpResponse:
    form = WorkbenchForm(initial={"query": request.GET.get("query", "")})
    return _editor(request, load_project(request.user, project), form, None)


def query_page(request: Request, project: str, name: str) -> HttpResponse:
    query = load(SavedQuery, request.user, project, name, Role.EDITOR if request.method == "POST" else Role.VIEWER)
    form = WorkbenchForm.of(request, saved.document_of(query), editing=query)
    if form.is_valid():
        with form.catching():
            saved.change_query(request.user, project, name, form.document())
            return done(request, query, f"Saved the query `{name}`.")
    return _editor(request, load_project(request.user, project), form, query)


def _editor(request: Request, project: Project, form: WorkbenchForm, query: SavedQuery | None) -> HttpResponse:
    calls.warm()
    branch = request.GET.get("branch") or MAIN
    context = {"project": project, "form": form, "saved": query, "section": "sql", "branch": branch}
    branches = dict.fromkeys([*branches_of(request.user, project), branch])
    return render(request, f"{PAGES}/editor.html", context | {"branches": branches})


@require_POST
def answer_panel(request: Request, project: str) -> HttpResponse:
    asked = {key: request.POST[key] for key in ("query", "branch", "id") if key in request.POST}
    context = _answer(request, load_project(request.user, project), asked, GRID_ROWS)
    return render(request, f"{PAGES}/answer.html", context)


def pinned_answer(request: Request, project: str, name: str) -> HttpResponse:
    query = load(SavedQuery, request.user, project, name)
    assert query.project is not None
    asked = {"query": query.query, "limit": CHART_ROWS if query.chart else PINNED_ROWS}
    context = _answer(request, query.project, asked, 0 if query.chart else PINNED_ROWS)
    return render(request, f"{PAGES}/answer.html", context | {"chart": query.chart and json.dumps(query.chart)})


def _answer(request: Request, project: Project, asked: dict[str, Any], most_shown: int) -> dict[str, Any]:
    began = time.monotonic()
    try:
        found = queries.query_project(
            request.user, project, queries.ProjectQuery.checked({"limit": CHART_ROWS} | asked)
        )
    except Refusal as refusal:
        return {"refusal": str(refusal)}
    # A chart of some of the rows would look like one of all.
    cells = grid(map(dict, found.columns), found.rows[:most_shown] if found.truncated else found.rows)
    # As text, since a script would round long numbers.
    rows = [[None if style.startswith("null") else text for style, text in row] for _, row in cells["grid"]]
    return cells | {
        "grid": cells["grid"][:most_shown],
        "answer": json.dumps(
            {"columns": cells["columns"], "rows": None if found.truncated else rows, "most": CHART_ROWS}
        ),
        "count": len(found.rows),
        "truncated": found.truncated,
        "seconds": time.monotonic() - began,
    }


def history_panel(request: Request, project: str) -> HttpResponse:
    entries = history.of(request.user, load_project(request.user, project))[:PAST_QUERIES]
    return render(request, f"{PAGES}/history.html", {"entries": [(each, history.status_of(each)) for each in entries]})


def query_list(request: Request, project: str) -> HttpResponse:
    parent = load_project(request.user, project)
    rows = PagedList(request, saved.queries_of(request.user, parent), QueryTable, Filters)
    return rows.respond(f"{PAGES}/list.html", {"project": parent, "section": "sql"})


def pinned_panel(request: Request, project: str) -> HttpResponse:
    pinned = saved.queries_of(request.user, load_project(request.user, project)).filter(pinned=True)
    return render(request, f"{PAGES}/pinned.html", {"pinned": pinned})


@require_POST
def new_query(request: Request, project: str) -> HttpResponse:
    """The first request brings the SQL page's fields, and gets the dialog."""
    parent = load_project(request.user, project, Role.EDITOR)
    if "display_name" not in request.POST:
        form = NewQueryForm(initial=request.POST.dict() | {"chart__y": request.POST.getlist("chart__y")})
    elif (form := NewQueryForm.of(request)).is_valid():
        with form.catching():
            name = derive_name(form.cleaned_data["display_name"])
            if SavedQuery.objects.filter(project=parent, name=name).exists():
                raise Invalid(f"This project already has a query named `{name}`.", "display_name")
            query = saved.put_query(request.user, project, name, saved.QueryDocument.checked(form.document()))
            return done(request, query, f"Saved the query `{name}`.")
    return render(request, f"{PAGES}/dialog.html", {"form": form, "title": "Save query"})


def edit_query(request: Request, project: str, name: str) -> HttpResponse:
    query = load(SavedQuery, request.user, project, name, Role.EDITOR)
    form = LabelsForm.of(request, saved.document_of(query) | {"display_name": str(query)}, editing=query)
    if form.is_valid():
        with form.catching():
            saved.change_query(request.user, project, name, form.cleaned_data)
            return done(request, query, f"Saved the query `{name}`.")
    return render(request, f"{PAGES}/dialog.html", {"form": form, "title": "Edit query"})


@require_POST
def pin_query(request: Request, project: str, name: str) -> HttpResponse:
    query = saved.change_query(request.user, project, name, {"pinned": "off" not in request.GET})
    return done(request, query, f"{'Pinned' if query.pinned else 'Unpinned'} the query `{name}`.")


def audit_page(request: Request, project: str, name: str) -> HttpResponse:
    query = load(SavedQuery, request.user, project, name)
    return render(request, f"{PAGES}/audit.html", {"project": query.project, "saved": query, "section": "sql"})


@require_POST
def delete_query(request: Request, project: str, name: str) -> HttpResponse:
    saved.delete_query(request.user, project, name)
    return deleted(request, project, "queries", f"the query `{name}`")
