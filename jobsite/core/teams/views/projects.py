import django_tables2 as tables
from django import forms
from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh

from jobsite.core.access.models import Project, Role
from jobsite.core.access.resources import derive_name, load_project, require
from jobsite.core.teams import grants, projects
from jobsite.core.web.forms import Form, TextField
from jobsite.core.web.http import Request, done
from jobsite.core.web.tables import Filters, NameColumn, PagedList, Table, TimeColumn


class ProjectTable(Table):
    name = NameColumn("Project")
    user_role = tables.Column("Your role", empty_values=())
    created_at = TimeColumn("Created")

    def render_user_role(self, value: int | None) -> str:
        return Role(value or Role.GUEST).label


class SharedTable(ProjectTable):
    name = tables.TemplateColumn(template_name="core/teams/shared.html", verbose_name="Object")

    class Meta:
        exclude = ["created_at"]


class ProjectForm(Form):
    display_name = forms.CharField(label="Project name")
    description = TextField(label="Description (optional)", required=False)

    fault_fields = {"name": "display_name"}


def project_list(request: Request) -> HttpResponse:
    is_loading_demo = settings.HOME.demo_due_file.exists()
    if request.htmx.target == "demo-loading":
        return HttpResponse(status=204) if is_loading_demo else HttpResponseClientRefresh()
    shared = PagedList(request, grants.shared_with(request.user), SharedTable, name="shared")
    rows = PagedList(request, Project.visible_to(request.user), ProjectTable, Filters)
    return (shared if request.htmx.target == "shared-rows" else rows).respond(
        "core/teams/home.html", {"shared": shared, "is_loading_demo": is_loading_demo}
    )


def new_project(request: Request) -> HttpResponse:
    projects.require_creator(request.user)
    form = ProjectForm.of(request)
    if form.is_valid():
        with form.catching():
            document = projects.ProjectDocument.checked(form.nested_data)
            project = projects.put_project(request.user, derive_name(document.display_name), document, new=True)
            return done(request, project, f"Created the project `{project.name}`.")
    return render(request, "core/teams/project_new.html", {"form": form, "cancel_url": "/", "section": "home"})


def project_settings(request: Request, name: str) -> HttpResponse:
    project = load_project(request.user, name)
    if request.method == "POST":
        require(project, Role.OWNER)
    form = ProjectForm.of(request, {"display_name": str(project), "description": project.description}, editing=project)
    if form.is_valid():
        with form.catching():
            projects.put_project(request.user, name, projects.ProjectDocument.checked(form.nested_data))
            return done(request, request.path, "Saved the project's settings.")
    return render(request, "core/teams/project_settings.html", {"form": form, "project": project})


@require_POST
def delete_project(request: Request, name: str) -> HttpResponse:
    projects.delete_project(request.user, name)
    return done(request, "home", f"Deleted the project `{name}`.")
