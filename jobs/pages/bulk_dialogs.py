"""The dialogs that cancel or rerun what a list of runs shows. They send back the ids that they have counted."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse

from jobs.pages.questions import answer_to
from jobs.runs import bulk
from jobs.runs.lookups import runs_in
from jobs.runs.tables import RunFilters
from jobsite.core.access.resources import load_project
from jobsite.core.faults import Invalid, TooLarge
from jobsite.core.web.http import Request, whole_number

DIALOG = "jobs/pages/runs/bulk_dialog.html"


def act_on_runs(request: Request, project: str, action: bulk.Action) -> HttpResponse:
    parent = load_project(request.user, project)
    bulk.require_operator(request.user, parent)
    context: dict[str, Any] = {"action": action, "url": reverse(f"runs-{action}", args=[project])}
    if request.method != "POST":
        filters = RunFilters(request.GET, runs_in(request.user, parent), request=request)
        # A list only leaves such a filter out, which here would widen what is acted on.
        if not filters.is_valid():
            raise Invalid(f"A filter is not valid. {next(iter(filters.errors.values()))[0]}")
        return render(request, DIALOG, context | {"report": bulk.select(request.user, parent, action, filters.qs)})
    ids = [whole_number(text, "runs") for text in request.POST.get("runs", "").split()]
    if len(ids) > bulk.MOST[action]:
        raise TooLarge(f"At most {bulk.MOST[action]:,} runs are taken at once.")
    if action == "cancel":
        report = bulk.cancel(request.user, parent, ids)
    else:
        answers = set(request.POST.get("confirm", "").split())
        report = bulk.rerun(request.user, parent, ids, lambda question: _answer(question) in answers)
    answer = " ".join(map(_answer, report.questions))
    return render(request, DIALOG, context | {"report": report, "is_done": True, "answer": answer})


def _answer(question: bulk.Question) -> str:
    return answer_to(question.reason, question.run)
