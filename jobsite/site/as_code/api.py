from typing import Any

from django.http import HttpResponse
from ninja import Query, Router

from jobsite.core.faults import Invalid, TooLarge
from jobsite.core.web.bodies import parse_json
from jobsite.core.web.http import Request
from jobsite.site.as_code import one_change
from jobsite.site.as_code.batch import Options
from jobsite.site.as_code.changes import Applied
from jobsite.site.as_code.export import export_project
from jobsite.site.as_code.schema import file_schema
from jobsite.site.as_code.sections import SECTIONS
from jobsite.site.client.projects import SCHEMA_FILE

router = Router(tags=["Jobs as code"])

# More than other calls take, as this one holds a whole project.
MAX_BODY_BYTES = 64 * 2**20
MOST_VALUES = 1_000_000
_BODY = {
    "type": "object",
    "properties": {"project": {"type": "object", "description": "The project's own document."}}
    | {"git": {"type": "object", "description": "`url`, `ref` and `secret` for the jobs whose `git` lacks them."}}
    | {
        section.key: {"type": "object", "description": f"By name, what the PUT of a {section.label} takes."}
        for section in SECTIONS
    },
    "example": {"jobs": {"hello": {"type": "script", "code": "echo hello"}}},
}


@router.get("/projects/{project}/export", openapi_extra={"responses": {200: {"content": {"application/yaml": {}}}}})
def export(request: Request, project: str) -> HttpResponse:
    """What you may see of the project, as YAML. It holds no data, ids, times or secret values."""
    text = export_project(request.user, project)
    headers = {"Content-Disposition": f'attachment; filename="{project}.yaml"'}
    return HttpResponse(text, "application/yaml; charset=utf-8", headers=headers)


@router.post(
    "/projects/{project}/apply",
    response=Applied,
    openapi_extra={"requestBody": {"required": True, "content": {"application/json": {"schema": _BODY}}}},
)
def apply(request: Request, project: str, options: Query[Options]) -> Any:
    """Save many documents as one transaction, each with the rights of its PUT. A project that is absent is created.

    Errors come all at once, with fields such as `jobs.load.schedule.cron`. A project that is not the one that the
    documents are written for keeps its own display name, and does not write to that one.
    """
    if len(content := request.read(MAX_BODY_BYTES + 1)) > MAX_BODY_BYTES:
        raise TooLarge(f"One apply may hold {MAX_BODY_BYTES >> 20} MB.", hint="Keep long code in Git.")
    if not isinstance(body := parse_json(content, MOST_VALUES), dict):
        raise Invalid("The body must be an object, with keys such as `jobs`.")
    return one_change.apply(request.user, project, body, options)


@router.get(f"/{SCHEMA_FILE}", auth=None, openapi_extra={"responses": {200: {"content": {"application/json": {}}}}})
def get_file_schema(request: Request) -> HttpResponse:
    """The JSON Schema of the files that `jobsite apply` takes. It needs no login, so that an editor can fetch it."""
    return HttpResponse(file_schema(), "application/json")
