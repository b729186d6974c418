"""Finding schedules: in a project, across projects, and from a dataset."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import django_filters
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import render

from jobsite.core.access.models import Project, User
from jobsite.core.access.resources import load, load_project
from jobsite.core.web.forms import SearchSelect
from jobsite.core.web.http import Request
from jobsite.core.web.tables import Filters, PagedList
from schedules.builds.models import BuildStatus
from schedules.definitions.models import Outcome, Schedule
from schedules.scheduler import summaries
from schedules.scheduler.tables import PAGES, ScheduleTable, SiteScheduleTable
from transformations.datasets.models import Dataset

POLL_SECONDS = 3
Choices = Iterator[tuple[str, str]]


def _datasets(user: User) -> Choices:
    yield "", "Any dataset"
    datasets = Dataset.objects.permitted(user).order_by("project__name", "name")
    for project, name, display_name in datasets.values_list("project__name", "name", "display_name"):
        yield f"{project}/{name}", f"{project}/{name}" + (f" ({display_name})" if display_name else "")


def _savers(user: User) -> Choices:
    yield "", "Saved by anyone"
    savers = User.objects.filter(pk__in=Schedule.objects.permitted(user).values("saved_by"))
    yield from savers.order_by("username").values_list("username", "username")


def _projects(user: User) -> Choices:
    yield "", "Any project"
    yield from ((project.name, str(project)) for project in Project.visible_to(user))


class ScheduleFilters(Filters):
    dataset = django_filters.CharFilter(method="of_dataset", label="Builds or waits for", widget=SearchSelect)
    user = django_filters.CharFilter("saved_by__username", "iexact", label="Saved by", widget=SearchSelect)
    paused = django_filters.ChoiceFilter(choices=[(False, "Active"), (True, "Paused")], empty_label="Active or paused")
    last_outcome = django_filters.ChoiceFilter(label="Last outcome", choices=Outcome.choices, empty_label="Any outcome")
    last_build_status = django_filters.ChoiceFilter(
        label="Last build", choices=BuildStatus.choices, empty_label="Any last build"
    )

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.form.order_fields(["q", "project"])
        # They are read only when the form is shown, and not each time that the rows are.
        for name, choices in (("dataset", _datasets), ("user", _savers), ("project", _projects)):
            if name in self.form.fields:
                self.form.fields[name].widget.choices = partial(self._offered, name, choices)

    def _offered(self, name: str, choices: Callable[[User], Choices]) -> Choices:
        """An address may hold a value that is no choice, such as a bare name. It filters, so it has to show."""
        offered, chosen = dict(choices(self.request.user)), self.data.get(name, "")
        offered.setdefault(chosen, chosen)
        return iter(offered.items())

    def of_dataset(self, schedules: QuerySet[Schedule], _: str, reference: str) -> QuerySet[Schedule]:
        return summaries.of_dataset(self.request.user, schedules, reference)


class SiteScheduleFilters(ScheduleFilters):
    project = django_filters.CharFilter("project__name", label="Project", widget=SearchSelect)


def project_list(request: Request, project: str) -> HttpResponse:
    parent = load_project(request.user, project)
    schedules = summaries.visible_schedules(request.user).filter(project=parent).order_by("name")
    return _respond(PagedList(request, schedules, ScheduleTable, ScheduleFilters, live=POLL_SECONDS), parent)


def site_list(request: Request) -> HttpResponse:
    schedules = summaries.visible_schedules(request.user)
    return _respond(PagedList(request, schedules, SiteScheduleTable, SiteScheduleFilters, live=POLL_SECONDS))


def _respond(rows: PagedList, project: Project | None = None) -> HttpResponse:
    documents = summaries.visible_documents(rows.request.user, rows.records)
    for schedule, document in zip(rows.records, documents, strict=True):
        schedule.words = document["trigger"] and summaries.in_words(document["trigger"])
    return rows.respond(f"{PAGES}/list.html", {"project": project})


def dataset_panel(request: Request, project: str, name: str) -> HttpResponse:
    dataset = load(Dataset, request.user, project, name)
    schedules = Schedule.objects.permitted(request.user).select_related("project").order_by("name", "project__name")
    building, waiting = summaries.building_and_waiting(request.user, [dataset.pk])
    context = {
        "dataset": dataset,
        "building": schedules.filter(pk__in=building),
        "waiting": schedules.filter(pk__in=waiting),
    }
    return render(request, f"{PAGES}/of_dataset.html", context)
