from typing import Any

from ninja import Query, Router, Status
from pydantic import Field

from jobsite.core.access.models import Project, Role
from jobsite.core.access.resources import load_project
from jobsite.core.teams import projects
from jobsite.core.teams.projects import ProjectDocument
from jobsite.core.web.api import Identity, Listing, Window, identity, listing
from jobsite.core.web.http import Request

router = Router(tags=["Projects"])


class ProjectReply(Identity):
    display_name: str
    description: str
    role: str = Field(description="Yours: `guest` if only some of its objects are shared with you.")


def _describe(project: Project) -> dict[str, Any]:
    role = Role(project.user_role or Role.GUEST).word
    return identity(project) | {"display_name": project.display_name, "description": project.description, "role": role}


@router.get("/projects", response=Listing[ProjectReply])
def list_projects(request: Request, window: Query[Window]) -> Any:
    """The projects of which you are a member, or in which something is shared with you."""
    return listing(Project.visible_to(request.user), window, _describe)


@router.get("/projects/{project}", response=ProjectReply)
def get_project(request: Request, project: str) -> Any:
    """One project, with your role in it."""
    return _describe(load_project(request.user, project))


@router.put("/projects/{project}", response=ProjectReply)
def put_project(request: Request, project: str, document: ProjectDocument = ProjectDocument()) -> Any:  # noqa: B008
    """Create a project and become its owner, or change one that you own."""
    return _describe(projects.put_project(request.user, project, document))


@router.delete("/projects/{project}", response={204: None})
def delete_project(request: Request, project: str) -> Status[None]:
    """Refused while the project holds anything."""
    projects.delete_project(request.user, project)
    return Status(204, None)
