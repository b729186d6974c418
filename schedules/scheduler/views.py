from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from jobs.definitions.history import as_yaml, changed_lines
from jobs.pages.forms.dialogs import ReviewForm
from jobs.pages.history import compared_numbers, history_page, restore_dialog
from jobsite.core.access.models import Role
from jobsite.core.access.resources import load
from jobsite.core.faults import Conflict
from jobsite.core.web.conflicts import document_changes
from jobsite.core.web.http import Request, deleted, done
from jobsite.core.web.tables import PagedList
from schedules.definitions.models import Outcome, Schedule, ScheduleVersion
from schedules.scheduler import actions, summaries, tables
from schedules.scheduler.firings import run_now
from schedules.scheduler.lists import POLL_SECONDS
from schedules.scheduler.tables import PAGES

LISTED_NODES = 200


def schedule_page(request: Request, project: str, name: str) -> HttpResponse:
    context = _context(request, project, name)
    schedule = context["schedule"]
    firings = schedule.firings.select_related("build", "started_by").order_by("-id")
    rows = PagedList(request, firings, tables.FiringTable, tables.FiringFilters, live=POLL_SECONDS, per_page=10)
    return rows.respond(f"{PAGES}/schedule.html", context | {"state": summaries.trigger_view(request.user, schedule)})


def trigger_panel(request: Request, project: str, name: str) -> HttpResponse:
    context = _context(request, project, name)
    context["state"] = summaries.trigger_view(request.user, context["schedule"])
    return render(request, f"{PAGES}/trigger.html", context)


def plan_panel(request: Request, project: str, name: str) -> HttpResponse:
    context = _context(request, project, name)
    try:
        plan = summaries.saved_plan(request.user, context["schedule"])
    except Conflict as refusal:
        context["problem"] = str(refusal)
    else:
        order = {dataset: place for place, dataset in enumerate(plan.datasets)}
        nodes = [node for node in plan.nodes if node.role != "not_in_schedule"]
        nodes.sort(key=lambda node: (node.kind == "job", order.get(node.name, -1)))
        context |= {"plan": plan, "nodes": nodes[-LISTED_NODES:], "more": len(nodes[:-LISTED_NODES])}
    return render(request, f"{PAGES}/plan.html", context)


def audit_log(request: Request, project: str, name: str) -> HttpResponse:
    return render(request, f"{PAGES}/audit.html", _context(request, project, name))


def version_list(request: Request, project: str, name: str) -> HttpResponse:
    context = _context(request, project, name)
    schedule, (since, to) = context["schedule"], compared_numbers(request)
    new = actions.version_numbered(schedule, to or schedule.version)
    since = since or new.number - 1
    old = actions.version_numbered(schedule, since) if since else None

    def lines(version: ScheduleVersion) -> list[str]:
        return as_yaml(summaries.visible_document(request.user, schedule, version.document_json)).splitlines()

    context |= {"base": f"{PAGES}/base.html", "lines": changed_lines(lines(old) if old else [], lines(new))}
    versions = schedule.versions.select_related("saved_by").defer("document_json").order_by("-number")
    return history_page(PagedList(request, versions, tables.ScheduleVersionTable, per_page=10), old, new, context)


@require_POST
def start(request: Request, project: str, name: str) -> HttpResponse:
    schedule = load(Schedule, request.user, project, name)
    firing = run_now(request.user, schedule)
    if firing.outcome == Outcome.ERROR:
        raise Conflict(firing.message)
    return done(request, getattr(firing, "build", schedule), firing.message)


@require_POST
def switch(request: Request, project: str, name: str, paused: bool) -> HttpResponse:
    schedule = load(Schedule, request.user, project, name)
    actions.set_paused(schedule, paused)
    return done(request, schedule, f"{'Paused' if paused else 'Resumed'} the schedule `{name}`.")


def restore(request: Request, project: str, name: str, number: int) -> HttpResponse:
    schedule = load(Schedule, request.user, project, name, Role.EDITOR)
    old = actions.version_numbered(schedule, number)
    form = ReviewForm.of(request, current=schedule.version)
    if form.is_valid():
        with form.catching():
            return done(request, actions.restore(request.user, schedule, number), f"Restored version {number}.")
    now, then = (summaries.visible_document(request.user, schedule, each.document_json) for each in (schedule, old))
    return restore_dialog(request, form, number, {"changes": document_changes(now, then)})


@require_POST
def delete(request: Request, project: str, name: str) -> HttpResponse:
    actions.delete_schedule(request.user, load(Schedule, request.user, project, name))
    return deleted(request, project, "schedules", f"the schedule `{name}`")


def _context(request: Request, project: str, name: str) -> dict[str, Any]:
    schedule = load(Schedule, request.user, project, name)
    return {"schedule": schedule, "project": schedule.project}
