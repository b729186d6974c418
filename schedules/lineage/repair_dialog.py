"""The Repair dialog: some days of a dataset, built through all that is made of it."""

from datetime import date, timedelta
from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone

from jobsite.core.access.models import Role, User
from jobsite.core.access.resources import load, load_project
from jobsite.core.documents import MAIN, check_name
from jobsite.core.faults import Conflict, Forbidden
from jobsite.core.web.forms import Form
from jobsite.core.web.http import Request, done
from schedules.builds.new_builds import BuildRequest, build_once, work_for
from schedules.builds.repairs import jobs_to_repair
from schedules.definitions.documents import BuildDocument
from schedules.lineage.forecast import Forecast
from schedules.lineage.partitions import Partitions
from schedules.planning.graph import Graph, load_graph
from schedules.planning.reasons import Names
from schedules.planning.selections import lacking
from transformations.datasets.models import Dataset
from transformations.datasets.snapshots import holdings_of


class DayField(forms.DateField):
    def __init__(self, **options: Any) -> None:
        super().__init__(widget=forms.DateInput({"type": "date"}, "%Y-%m-%d"), **options)


class RepairForm(Form):
    start = DayField(label="First day")
    end = DayField(label="Last day")
    parallel = forms.IntegerField(
        label="Periods at once",
        initial=BuildDocument.model_fields["parallel"].default,
        widget=forms.NumberInput({"min": 1}),
    )
    force = forms.BooleanField(label="Also build what is fresh", required=False)

    fault_fields = {"build.parallel": "parallel"}


def branch_of(request: Request) -> str:
    branch = request.GET.get("branch") or MAIN
    check_name(branch, "branch")
    return branch


def may_repair(user: User, graph: Graph, dataset: Dataset) -> bool:
    return bool(makers := graph.producers[dataset.pk]) and not lacking(user, makers, Role.OPERATOR)


class Repair:
    """It leaves out the jobs that the user may not run, so that another team's job cannot stand in its way."""

    def __init__(self, request: Request, project: str, name: str) -> None:
        self.user, self.dataset = request.user, load(Dataset, request.user, project, name)
        self.project, self.graph = load_project(request.user, project), load_graph(branch_of(request))
        if not self.graph.producers[self.dataset.pk]:
            raise Conflict(f"No job writes `{name}` on `{self.graph.branch}`, so nothing can repair it.")
        if not may_repair(self.user, self.graph, self.dataset):
            raise Forbidden("This needs the operator role on the job that writes the dataset.")
        jobs = jobs_to_repair(self.graph, self.dataset.pk)
        self._jobs = jobs - set(lacking(self.user, jobs, Role.OPERATOR))
        self.is_partial = self._jobs != jobs
        self.names = Names(self.user, self.project.pk, self._jobs)

    def days(self) -> dict[str, date]:
        """From the first to the last that is not fresh, or else yesterday."""
        days = [each.moment.period.day for each in Partitions(self.dataset, self.graph).slices if each.state != "fresh"]
        days = days or [timezone.localdate() - timedelta(days=1)]
        return {"start": min(days), "end": max(days)}

    def request(self, form: RepairForm) -> BuildRequest:
        typed = form.cleaned_data
        build = {"jobs": self.names.of(sorted(self._jobs)), "parallel": typed["parallel"], "force": typed["force"]}
        # A job with no schedule keeps the days that it has had.
        latest = holdings_of(self.dataset, self.graph.branch).order_by("-logical_time").first()
        when = {"start": typed["start"], "end": typed["end"], "timezone": latest.moment.zone if latest else "UTC"}
        return BuildRequest.checked({"branch": self.graph.branch, "build": build} | when)

    def forecast(self, asked: BuildRequest) -> Forecast:
        return Forecast(work_for(self.user, self.project, asked)[0], asked.build.force)


def dialog(request: Request, project: str, name: str) -> HttpResponse:
    repair = Repair(request, project, name)
    selected = {key: request.GET[key] for key in ("start", "end") if request.GET.get(key)}
    form = RepairForm.of(request, selected if len(selected) == 2 else repair.days() | selected)
    if form.is_valid():
        with form.catching():
            asked = repair.request(form)
            if not repair.forecast(asked).runs:
                raise Conflict("Nothing would run for these days.")
            build = build_once(request.user, repair.project, asked)
            return done(request, build, f"Started build #{build.pk}.")
    context = {"dataset": repair.dataset, "branch": repair.graph.branch, "form": form}
    return render(request, "schedules/lineage/repair_dialog.html", context)


def plan(request: Request, project: str, name: str) -> HttpResponse:
    repair, form = Repair(request, project, name), RepairForm(request.GET)
    context: dict[str, Any] = {"form": form, "is_partial": repair.is_partial}
    if form.is_valid():
        with form.catching():
            forecast = repair.forecast(repair.request(form))
            context |= {"runs": forecast.runs, "jobs": [(repair.names[each.job], each) for each in forecast.prospects]}
    return render(request, "schedules/lineage/repair_plan.html", context)
