from typing import Any

from ninja import Query, Router

from jobsite.core.access.resources import load, load_project
from jobsite.core.documents import MAIN, Name
from jobsite.core.web.api import Listing, Window
from jobsite.core.web.http import Request
from schedules.lineage.graph import Lineage, lineage_of
from schedules.lineage.partitions import Partition, partitions_of
from schedules.planning.graph import load_graph
from transformations.datasets.models import Dataset

router = Router(tags=["Data Lineage"])


@router.get("/projects/{project}/lineage", response=Lineage)
def get_lineage(request: Request, project: str, branch: Name = MAIN) -> Any:
    """The project's datasets and Logstores, and all that is connected with them, as far as you may see it."""
    return lineage_of(request.user, load_project(request.user, project), branch)


@router.get("/projects/{project}/datasets/{name}/partitions", response=Listing[Partition], tags=["Datasets"])
def list_partitions(request: Request, project: str, name: str, window: Query[Window], branch: Name = MAIN) -> Any:
    """The dataset's partitions, or the periods appended to it, with those that it lacks. In the order of their keys."""
    found = partitions_of(request.user, load(Dataset, request.user, project, name), load_graph(branch))
    return {"count": len(found), "items": found[window.offset : window.offset + window.limit]}
