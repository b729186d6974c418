from typing import Any

from ninja import Router

from jobsite.core.access.resources import load_project
from jobsite.core.documents import MAIN, Name
from jobsite.core.web.requests import Request
from schedules.lineage.graph import Lineage, lineage_of

router = Router(tags=["Data Lineage"])


@router.get("/projects/{project}/lineage", response=Lineage)
def get_lineage(request: Request, project: str, branch: Name = MAIN) -> Any:
    """The project's datasets and Logstores, and all that is connected with them, as far as you may see it."""
    return lineage_of(request.user, load_project(request.user, project), branch)
