"""A dataset's SQL, Profile and Compare tabs. The last two come at once, and then ask for their figures."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone

from jobsite.core.documents import MAIN
from jobsite.core.faults import Refusal
from jobsite.core.web.http import Request, number_in, whole_number
from transformations.datasets.grid import grid
from transformations.datasets.models import Transaction
from transformations.datasets.views import chosen_view, tab_context
from transformations.workbench import calls, queries, studies
from transformations.workbench.forms import ComparisonForm, QueryForm
from transformations.workbench.views import GRID_ROWS, PAGES

# What one request profiles, so that the first columns show soon.
MOST_COLUMNS, MOST_CELLS = 25, 20_000_000
OFFERED_TRANSACTIONS = 200
SAMPLE_COLUMNS = 100


def sql_tab(request: Request, project: str, name: str) -> HttpResponse:
    context = tab_context(request, project, name)
    form = QueryForm.of(request, initial={"query": "select * from dataset limit 100"})
    view = chosen_view(request, context)
    calls.warm()
    if form.is_valid() and "keys_fault" not in context:
        with form.catching():
            document = queries.DatasetQuery.checked(form.cleaned_data | {"limit": GRID_ROWS})
            result = queries.query_dataset(request.user, context["dataset"], view, document)
            context |= {"result": result} | grid(map(dict, result.columns), result.rows)
    return render(request, f"{PAGES}/dataset_sql.html", context | {"form": form})


def profile_tab(request: Request, project: str, name: str) -> HttpResponse:
    context = tab_context(request, project, name)
    view = chosen_view(request, context)
    if (start := number_in(request, "start")) is None:
        return render(request, f"{PAGES}/profile.html", context)
    end = start + min(max(MOST_CELLS // max(view.row_count, 1), 1), MOST_COLUMNS)
    try:
        profiles = studies.profile(request.user, context["dataset"], view, start, end)
        context["profiles"] = [_shown_profile(each, view.row_count) for each in profiles]
    except Refusal as refusal:
        context |= {"refusal": str(refusal), "refused": view.schema[start:end]}
    return render(request, f"{PAGES}/profile_rows.html", context | {"next": end if end < len(view.schema) else None})


def _shown_profile(column: studies.ColumnProfile, rows: int) -> dict[str, Any]:
    def text(value: Any, type: str = column.type) -> str:
        return grid([{"name": "", "type": type}], [[value]])["grid"][0][1][0][1]

    def edge(value: Any) -> str:
        return f"{value:,.12g}" if isinstance(value, float) else text(value)

    counts = [(text(each.value), each.count) for each in column.values]
    counts += [(f"{edge(each.start)} to {edge(each.end)}", each.count) for each in column.bins]
    most = max((count for _, count in counts), default=1)
    return dict(column) | {
        "null_share": 100 * column.nulls / max(rows, 1),
        "range": None if column.min is None else (text(column.min), text(column.max)),
        "mean": f"{column.mean:,.6g}" if isinstance(column.mean, float) else column.mean,
        "counts": [(label, count, round(100 * count / most, 1)) for label, count in counts],
    }


def compare_tab(request: Request, project: str, name: str) -> HttpResponse:
    """`old` is `BRANCH` or `BRANCH:POSITION`. With `result` in the address, only the comparison itself."""
    context = tab_context(request, project, name)
    dataset, shown, given = context["dataset"], context["shown"], request.GET
    if "result" not in given:
        return render(request, f"{PAGES}/compare.html", context | {"form": _comparison_form(request, context)})
    old_branch, _, position = given.get("old", "").partition(":")
    try:
        number = whole_number(position, "old") if position else None
        earlier = studies.counterpart(dataset, context["branch"], shown, old_branch, number)
        found = studies.compare(request.user, dataset, earlier, shown, given.getlist("keys") or None)
    except Refusal as refusal:
        return render(request, f"{PAGES}/comparison.html", context | {"refusal": str(refusal)})
    context |= {"found": found, "samples": _samples(found), "changed_columns": found.changed_columns.items()}
    return render(request, f"{PAGES}/comparison.html", context)


def _comparison_form(request: Request, context: dict[str, Any]) -> ComparisonForm:
    form, shown = (
        ComparisonForm(initial={"old": request.GET.get("old"), "keys": request.GET.getlist("keys")}),
        context["shown"],
    )
    choices = [("", "The transaction before" if context["branch"] == MAIN else "What main holds now")]
    choices += [
        (each, f"What {each} holds now") for each in context["branches"] if each not in (MAIN, context["branch"])
    ]
    others = Transaction.objects.filter(dataset=context["dataset"], branch=shown and shown.branch, is_expired=False)
    for position, mode, at in others.order_by("-position").values_list("position", "mode", "created_at")[
        :OFFERED_TRANSACTIONS
    ]:
        if position != shown.position:
            choices.append(
                (f"{shown.branch}:{position}", f"#{position}, {mode}, {timezone.localtime(at):%Y-%m-%d %H:%M}")
            )
    form.fields["old"].widget.choices = choices
    form.fields["keys"].widget.choices = [(column["name"],) * 2 for column in context["schema"]]
    return form


def _samples(found: studies.Comparison) -> list[dict[str, Any]]:
    """A grid for each kind of difference. That of changed rows has the keys, and the columns that have changed."""

    def cells(rows: list[dict[str, Any]], names: list[str]) -> dict[str, Any]:
        # A column with two types has values of either.
        types = {each.name: each.type for each in found.shared_columns} | {e.name: "" for e in found.retyped_columns}
        return grid(({"name": name, "type": types[name]} for name in names), [[row[n] for n in names] for row in rows])

    every = [column.name for column in found.shared_columns][:SAMPLE_COLUMNS]
    changing = [*found.keys, *found.changed_columns][:SAMPLE_COLUMNS]
    old, new = (cells([getattr(pair, side) for pair in found.changed_rows], changing) for side in ("old", "new"))
    for (_, before), (_, after) in zip(old["grid"], new["grid"], strict=True):
        after[:] = [
            b if a == b else (f"{b[0]} cell-changed", f"{a[1]} → {b[1]}") for a, b in zip(before, after, strict=True)
        ]
    samples = [
        cells(found.added_rows, every) | {"title": "Added", "count": found.added},
        cells(found.removed_rows, every) | {"title": "Removed", "count": found.removed},
        new | {"title": "Changed", "count": found.changed},
    ]
    return [sample for sample in samples if sample["grid"]]
