"""The Periods tab of a dataset: a calendar, and below it the partitions of the selected days."""

from typing import Any

from django import forms
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.vary import vary_on_headers

from jobsite.core.access.resources import load
from jobsite.core.web.forms import Form
from jobsite.core.web.http import Request
from schedules.lineage.months import LOOKS, Months, Tally
from schedules.lineage.partitions import Partitions
from schedules.lineage.repair_dialog import DayField, branch_of, may_repair
from schedules.planning.graph import load_graph
from schedules.planning.periodic import Slice
from transformations.datasets.models import Dataset, WriteMode
from transformations.datasets.snapshots import holdings_of

PAGE_ROWS = 50
NOT_FRESH = "not-fresh"


class ChoiceForm(Form):
    """What is not valid is left out."""

    start = DayField(label="From", required=False)
    end = DayField(label="to", required=False)
    state = forms.ChoiceField(
        required=False,
        choices=[("", "Any state"), (NOT_FRESH, "Not fresh"), *((look.state, look.state.title()) for look in LOOKS)],
    )
    q = forms.CharField(
        label="Search the keys",
        required=False,
        widget=forms.SearchInput({"placeholder": "Key…", "autocomplete": "off"}),
    )
    month = DayField(required=False)
    page = forms.IntegerField(required=False)


@vary_on_headers("HX-Target")
def panel(request: Request, project: str, name: str) -> HttpResponse:
    dataset, graph = load(Dataset, request.user, project, name), load_graph(branch_of(request))
    found, form = Partitions(dataset, graph), ChoiceForm(request.GET, auto_id="periods-%s")
    form.is_valid()
    chosen = form.cleaned_data
    wanted = [each for each in found.slices if _matches(each, chosen)]
    page = Paginator(wanted[::-1] if found.by_period else wanted, PAGE_ROWS).get_page(chosen.get("page"))
    looks = {look.state: look for look in LOOKS}
    context = {
        "dataset": dataset,
        "branch": graph.branch,
        "form": form,
        "page": page,
        "rows": [(each, looks[each.state]) for each in found.shown_to(request.user, list(page))],
        "by_period": found.by_period,
        "can_be_read": holdings_of(dataset, graph.branch).filter(mode=WriteMode.PARTITION).exists(),
    }
    if request.htmx.target == "period-rows":
        return render(request, "schedules/lineage/period_rows.html", context)
    context["tally"] = Tally(each.state for each in found.slices).parts
    if found.by_period and found.slices:
        context["months"] = Months(found.slices, chosen.get("month") or chosen.get("end"))
    context["may_repair"] = found.by_period and may_repair(request.user, graph, dataset)
    return render(request, "schedules/lineage/calendar.html", context)


def _matches(each: Slice, chosen: dict[str, Any]) -> bool:
    day, state = each.moment.period.day, chosen.get("state")
    is_in_state = each.state != "fresh" if state == NOT_FRESH else state in (None, "", each.state)
    is_in_range = (chosen.get("start") or day) <= day <= (chosen.get("end") or day)
    return is_in_state and is_in_range and chosen.get("q", "") in each.key
