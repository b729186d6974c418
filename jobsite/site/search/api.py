from typing import Any

from ninja import Query, Router
from pydantic import BaseModel, Field

from jobsite.core.web.http import Request
from jobsite.site.search.hits import LONGEST_QUERY, Finding, find

router = Router(tags=["Projects"])


class SiteSearch(BaseModel):
    q: str = Field(max_length=LONGEST_QUERY, description="Words, `project/name`, a RID, or a run's or build's number.")
    limit: int = Field(20, ge=1, le=200)


class Findings(BaseModel):
    items: list[Finding]


@router.get("/search", response=Findings)
def search(request: Request, query: Query[SiteSearch]) -> Any:
    """Objects of any kind and project whose name or description holds every word, best first."""
    return {"items": find(request.user, query.q, query.limit)}
