"""A dataset's Connect tab, and the profile file that its lines use."""

import json

from django.http import HttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from jobsite.core.documents import MAIN
from jobsite.core.faults import Invalid
from jobsite.core.teams.tokens import TokenDocument, issue_token
from jobsite.core.teams.views.tokens import ExpiryForm
from jobsite.core.web.http import Request
from transformations.datasets.views import tab_context
from transformations.sharing.files import site_address

PAGES = "transformations/sharing"
PROFILE_FILE = "jobsite.share"
# The template of its lines, its name, and what has to be installed.
TOOLS = [
    ("pandas", "pandas", "`pip install delta-sharing`. It reads all rows, or as many as `limit=`."),
    ("polars", "Polars", "`pip install delta-sharing polars`. Only the columns that you use are fetched."),
    ("duckdb", "DuckDB", "`pip install delta-sharing duckdb`. Only the columns that you use are fetched."),
    ("spark", "Spark", "For PySpark 4.0. Take the connector's version that suits your Spark."),
]


def connect_page(request: Request, project: str, name: str) -> HttpResponse:
    context = tab_context(request, project, name)
    shown = context["shown"]
    table = {"share": project, "schema": shown.branch if shown else MAIN, "table": name, "file": PROFILE_FILE}
    table["version"] = shown.position if shown != context["head"] else None
    tools = [(label, note, render_to_string(f"{PAGES}/{key}.txt", table).strip()) for key, label, note in TOOLS]
    context |= {"tools": tools, "form": ExpiryForm(), "endpoint": _endpoint(request), "table": table}
    return render(request, f"{PAGES}/connect.html", context)


@require_POST
@never_cache
def profile_file(request: Request) -> HttpResponse:
    """With a new token that only reads."""
    if not (form := ExpiryForm.of(request)).is_valid():
        raise Invalid("Choose when it expires.")
    document = TokenDocument.checked(form.cleaned_data | {"name": "Delta Sharing", "only_reads": True})
    token, text = issue_token(request.user, request.user, document)
    profile = {"shareCredentialsVersion": 1, "endpoint": _endpoint(request), "bearerToken": text}
    if token.expires_at:
        profile["expirationTime"] = f"{token.expires_at:%Y-%m-%dT%H:%M:%S.000Z}"
    headers = {"Content-Disposition": f'attachment; filename="{PROFILE_FILE}"'}
    return HttpResponse(json.dumps(profile, indent=2), "application/octet-stream", headers=headers)


def _endpoint(request: Request) -> str:
    return f"{site_address(request)}/sharing"
