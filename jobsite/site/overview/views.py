from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.vary import vary_on_headers

from jobs.runs.tables import prepare_rows
from jobsite.core.access.resources import load_project
from jobsite.core.web.http import Request
from jobsite.site.overview.figures import Overview


@vary_on_headers("HX-Target")
def overview_page(request: Request, project: str) -> HttpResponse:
    parent = load_project(request.user, project)
    template = "site/overview/live.html" if request.htmx.target == "overview" else "site/overview/overview.html"
    overview = Overview(request.user, parent, timezone.now())
    unfinished, failures = list(overview.unfinished), list(overview.failures)
    prepare_rows([*unfinished, *failures])
    context = {"project": parent, "overview": overview, "unfinished": unfinished, "failures": failures}
    return render(request, template, context)
