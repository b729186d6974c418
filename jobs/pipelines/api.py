from typing import Any

from ninja import Query, Router

from jobs.definitions.models import Job
from jobs.edits.actions import head_of
from jobs.pipelines.catalog import StageTypeReply, stage_types
from jobs.pipelines.choices import Choice, ChoiceQuery, choices
from jobs.pipelines.file_readers import FileReaders, PathsDocument, file_readers
from jobs.pipelines.schemas import Schemas, schemas_of
from jobsite.core.access.resources import load, load_project
from jobsite.core.documents import MAIN, Name
from jobsite.core.web.api import Listing, Window
from jobsite.core.web.http import Request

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


@router.get("/projects/{project}/jobs/{name}/schemas", response=Schemas)
def get_schemas(request: Request, project: str, name: str, branch: Name = MAIN) -> Any:
    """The columns that each stage of the saved pipeline gives, as far as you may use what it reads."""
    job = load(Job, request.user, project, name)
    assert job.project is not None
    return schemas_of(request.user, job.project, head_of(job, branch), branch)


@router.post("/projects/{project}/file-readers", response=Listing[FileReaders], tags=["Files"])
def list_file_readers(request: Request, project: str, document: PathsDocument) -> Any:
    """Which of these files exist, each with the jobs that read it and that you may see. It changes nothing."""
    found = file_readers(request.user, load_project(request.user, project), document.paths)
    return {"count": len(found), "items": found}
