from typing import Any

import django_tables2 as tables
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import NoReverseMatch, reverse
from django.utils.http import urlencode
from django.views.decorators.http import require_POST

from jobsite.core.access.models import Role
from jobsite.core.access.resources import derive_name, load, load_project
from jobsite.core.documents import MAIN
from jobsite.core.faults import Invalid, NotFound, Refusal
from jobsite.core.web.http import Request, deleted, done
from jobsite.core.web.job_forms import offer
from jobsite.core.web.tables import (
    ActionsColumn,
    BytesColumn,
    Filters,
    NameColumn,
    NumberColumn,
    PagedList,
    Table,
    TimeColumn,
)
from transformations.connections.models import Connection
from transformations.datasets import actions, check_results, commits, outside, snapshots
from transformations.datasets.downloads import excess_for_excel
from transformations.datasets.forms import ChecksForm, DatasetForm, TableForm
from transformations.datasets.grid import grid
from transformations.datasets.models import Dataset
from transformations.datasets.partition_ranges import has_partitions, view_within
from transformations.pipelines.partitions import Keys

PAGES = "transformations/datasets"
PAGE_ROWS = 50
PAGE_COLUMNS = 100


class DatasetTable(Table):
    name = NameColumn()
    row_count = NumberColumn("Rows", accessor="stored__row_count", order_by="head__row_count")
    size = BytesColumn("Size", accessor="stored__size", order_by="head__size")
    written_at = TimeColumn("Last updated", accessor="head__created_at")


class TransactionTable(Table):
    position = tables.TemplateColumn(template_name=f"{PAGES}/transaction_link.html", verbose_name="Transaction")
    made_by = tables.TemplateColumn(template_name=f"{PAGES}/made_by.html", verbose_name="Made by", orderable=False)
    rows_written = NumberColumn()
    row_count = NumberColumn("Rows after")
    created_at = TimeColumn("Committed")
    actions = ActionsColumn(f"{PAGES}/transaction_actions.html")


class LoadTable(TransactionTable):
    position = tables.Column("Load")

    class Meta:
        exclude = ("row_count", "actions")
        sequence = ("position", "...")


def dataset_list(request: Request, project: str) -> HttpResponse:
    parent = load_project(request.user, project)
    rows = PagedList(request, actions.datasets_of(request.user, parent), DatasetTable, Filters)
    return rows.respond(f"{PAGES}/list.html", {"project": parent})


def dataset_page(request: Request, project: str, name: str) -> HttpResponse:
    from transformations.datasets.contents import batches
    from transformations.schema import rows_of

    context = tab_context(request, project, name)
    if context["dataset"].is_outside:
        return _table_page(request, context)
    view = chosen_view(request, context)
    rows = Paginator(range(view.row_count), PAGE_ROWS).get_page(request.GET.get("page"))
    columns = Paginator(view.schema, PAGE_COLUMNS).get_page(request.GET.get("columns"))
    found = batches(view, (rows.number - 1) * PAGE_ROWS, PAGE_ROWS, [column["name"] for column in columns])
    cells = [row for batch in found for row in rows_of(batch)]
    context |= {"row_page": rows, "column_page": columns} | grid(columns.object_list, cells, rows.start_index())
    return render(request, f"{PAGES}/preview.html", context)


def _table_page(request: Request, context: dict[str, Any]) -> HttpResponse:
    """The page comes first, and then asks for the rows, as the database may be slow."""
    if "rows" not in request.GET:
        return render(request, f"{PAGES}/table.html", context)
    try:
        look = outside.preview(request.user, context["dataset"], 0, PAGE_ROWS)
    except Refusal as refusal:
        return render(request, f"{PAGES}/table_rows.html", {"refusal": str(refusal)})
    # The database's names for types mean nothing to the grid.
    columns = [column | {"type": f"{column['type']} "} for column in look.columns[:PAGE_COLUMNS]]
    return render(request, f"{PAGES}/table_rows.html", grid(columns, look.rows))


def new_table(request: Request, project: str) -> HttpResponse:
    parent = load_project(request.user, project, Role.EDITOR)
    form = TableForm.of(request)
    usable = Connection.objects.permitted(request.user, Role.EDITOR).filter(
        project=parent, service__in=outside.DATABASES
    )
    offer(form["external__connection"], usable.order_by("name").values_list("name", flat=True))
    if form.is_valid():
        with form.catching():
            typed = form.nested_data
            typed["display_name"] = typed["display_name"] or typed["external"]["table"]
            if Dataset.objects.filter(project=parent, name=(name := derive_name(typed["display_name"]))).exists():
                raise Invalid(f"This project already has a dataset named `{name}`.", "display_name")
            made = actions.put_dataset(request.user, project, name, actions.DatasetDocument.checked(typed))
            return done(request, made, f"Added the table `{name}`.")
    return render(request, f"{PAGES}/new_table.html", {"form": form})


def checks_page(request: Request, project: str, name: str) -> HttpResponse:
    """With `history` in the address, of one check. A POST has them asked now."""
    context = tab_context(request, project, name)
    dataset, branch, chosen = context["dataset"], context["branch"], request.GET.get("history", "")
    if request.method == "POST":
        actions.check_now(request.user, dataset)
        return done(request, request.path, "A worker is checking it. Reload for the results.")
    found = check_results.history(dataset, branch, chosen) if chosen else check_results.latest(dataset, branch)
    results = Paginator(found, PAGE_ROWS).get_page(request.GET.get("page"))
    known = set(found.values_list("name", flat=True))
    context |= {"results": results, "history": chosen, "shows_rows": outside.may_see_rows(request.user, dataset)}
    context["unasked"] = [] if chosen else [check["name"] for check in dataset.checks if check["name"] not in known]
    return render(request, f"{PAGES}/checks.html", context)


def edit_checks(request: Request, project: str, name: str) -> HttpResponse:
    dataset = load(Dataset, request.user, project, name, Role.EDITOR)
    form = ChecksForm.of(
        request, {"checks": dataset.checks, "fresh_within": dataset.fresh_within or {}}, editing=dataset
    )
    if form.is_valid():
        with form.catching():
            _save(request, dataset, form.document())
            return done(request, reverse("dataset-checks", args=[project, name]), "Saved the checks.")
    return render(request, f"{PAGES}/edit_checks.html", tab_context(request, project, name) | {"form": form})


def _save(request: Request, dataset: Dataset, changes: dict[str, Any]) -> None:
    assert dataset.project is not None
    document = actions.DatasetDocument.checked(actions.document_of(dataset) | changes)
    actions.put_dataset(request.user, dataset.project.name, dataset.name, document)


def schema_page(request: Request, project: str, name: str) -> HttpResponse:
    return render(request, f"{PAGES}/schema.html", tab_context(request, project, name))


def periods_page(request: Request, project: str, name: str) -> HttpResponse:
    context = tab_context(request, project, name) | {"calendar_url": _panel("dataset-calendar", project, name)}
    return render(request, f"{PAGES}/periods.html", context)


def audit_page(request: Request, project: str, name: str) -> HttpResponse:
    return render(request, f"{PAGES}/audit.html", tab_context(request, project, name))


def transactions_page(request: Request, project: str, name: str) -> HttpResponse:
    context = tab_context(request, project, name)
    head = context["head"]
    is_outside = context["dataset"].is_outside
    history = actions.history_of(context["dataset"], context["branch"])
    rows = PagedList(request, history, LoadTable if is_outside else TransactionTable)
    for change in () if is_outside else rows.records:
        change.can_restore = context["dataset"].can.edit and change.branch == context["branch"] and change != head
    if rows.records and (url := _panel("transaction-runs", project, name)):
        rows.records[-1].runs_url = f"{url}?{urlencode({'id': [change.pk for change in rows.records]}, doseq=True)}"
    return rows.respond(f"{PAGES}/transactions.html", context)


def edit_dataset(request: Request, project: str, name: str) -> HttpResponse:
    dataset = load(Dataset, request.user, project, name, Role.EDITOR)
    initial = {"display_name": dataset.display_name, "description": dataset.description}
    form = DatasetForm.of(request, initial, editing=dataset)
    if form.is_valid():
        with form.catching():
            _save(request, dataset, form.cleaned_data)
            return done(request, dataset, f"Saved the dataset `{name}`.")
    return render(request, f"{PAGES}/edit.html", {"form": form})


@require_POST
def roll_back(request: Request, project: str, name: str, position: int) -> HttpResponse:
    dataset, branch = load(Dataset, request.user, project, name), request.GET.get("branch", MAIN)
    commits.roll_back(request.user, dataset, branch, position)
    url = reverse("dataset-transactions", args=[project, name], query={"branch": branch})
    return done(request, url, f"Rolled `{name}` back to transaction {position}.")


@require_POST
def delete_dataset(request: Request, project: str, name: str) -> HttpResponse:
    actions.delete_dataset(request.user, project, name)
    return deleted(request, project, "datasets", f"the dataset `{name}`")


def tab_context(request: Request, project: str, name: str) -> dict[str, Any]:
    dataset, branch = load(Dataset, request.user, project, name), request.GET.get("branch") or MAIN
    try:
        position = int(text) if (text := request.GET.get("transaction")) else None
    except ValueError:
        raise NotFound(f"`{text}` is not the number of a transaction.") from None
    head = snapshots.newest(dataset, branch)
    branches = dataset.transactions.filter(position=1).values_list("branch", flat=True)
    shown = head if position is None else snapshots.transaction_at(dataset, branch, position)
    place = ({} if branch == MAIN else {"branch": branch}) | ({"transaction": str(position)} if position else {})
    return {
        "project": dataset.project,
        "dataset": dataset,
        "branch": branch,
        "branches": [MAIN, *sorted({branch, *branches} - {MAIN})],
        "head": head,
        "schema": dataset.table_columns if dataset.is_outside else shown.schema if shown else [],
        "failing": check_results.latest(dataset, branch).exclude(status="passed").count(),
        "shown": shown,
        "is_stored": shown and not dataset.is_outside,
        "excess_for_excel": shown and excess_for_excel(shown.row_count, len(shown.schema)),
        "place": f"?{urlencode(place)}" if place else "",
        "jobs_url": _panel("dataset-jobs", project, name),
    }


def chosen_view(request: Request, context: dict[str, Any]) -> snapshots.View:
    """The partitions that the address or the form names. What the page says of them is added to the context."""
    shown, given = context["shown"], request.POST or request.GET
    first, last = (given.get(key, "").strip() for key in ("from", "to"))
    keys = Keys(first or last, last or first) if first or last else None
    context |= {"has_partitions": shown and has_partitions(shown), "first_key": first, "last_key": last}
    try:
        view = view_within(shown, keys)
    except Invalid as refusal:
        context["keys_fault"] = str(refusal)
        return snapshots.View(shown, shown.schema, 0, ())
    if keys:
        query = urlencode({"from": keys.first, "to": keys.last})
        context |= {"keys": keys, "excess_for_excel": excess_for_excel(view.row_count, len(view.schema))}
        context["place"] = f"{context['place'] + '&' if context['place'] else '?'}{query}"
    return view


def _panel(url_name: str, project: str, name: str) -> str | None:
    """A higher layer's part of the page."""
    try:
        return reverse(url_name, args=[project, name])
    except NoReverseMatch:
        return None
