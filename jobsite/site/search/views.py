from django.http import HttpResponse
from django.shortcuts import render

from jobsite.core.web.http import Request
from jobsite.site.search.hits import find

SHOWN = 12


def search_results(request: Request) -> HttpResponse:
    query = request.GET.get("find", "").strip()
    hits = find(request.user, query, SHOWN, near=request.GET.get("near", ""))
    return render(request, "site/search/results.html", {"query": query, "hits": hits})
