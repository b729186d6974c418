from typing import Any

from ninja import Query, Router

from jobs.pipelines.catalog import StageTypeReply, stage_types
from jobs.pipelines.choices import Choice, ChoiceQuery, choices
from jobsite.core.access.resources import load_project
from jobsite.core.web.api import Listing, Window
from jobsite.core.web.requests import Request

router = Router(tags=["Pipelines"])


@router.get("/stages", response=Listing[StageTypeReply])
def list_stage_types(request: Request, window: Query[Window]) -> Any:
    """The stage types that are installed, each with the schema of its `config`."""
    types = stage_types()
    return {"count": len(types), "items": types[window.offset : window.offset + window.limit]}


@router.get("/projects/{project}/pipelines/choices", response=Listing[Choice])
def list_choices(request: Request, project: str, query: Query[ChoiceQuery]) -> Any:
    """The datasets, project files, connections or secrets that you could name in a stage's setting."""
    return choices(request.user, load_project(request.user, project), query)
