from datetime import datetime
from functools import partial
from typing import Any

from ninja import Query, Router, Schema, Status
from pydantic import Field

from jobsite.core.access.models import User
from jobsite.core.web.api import Identity, Listing, Window, identity, listing
from jobsite.core.web.http import Request
from jobsite.core.workers import pools
from jobsite.core.workers.models import NodePool
from jobsite.core.workers.pools import PoolDocument

router = Router(tags=["Node pools"])


class WorkerReply(Schema):
    host: str
    pid: int
    slots: int
    memory_mb: int
    confined: bool
    started_at: datetime
    seen_at: datetime


class PoolSummary(Identity):
    display_name: str
    description: str
    all_projects: bool
    projects: list[str] = Field(description="Those that you can see.")
    trusted: bool
    spark_master: str | None = Field(description="Null unless you are a site admin, like the settings.")
    spark_settings: dict[str, str] | None
    workers: list[WorkerReply] = Field(description="The live ones.")


class PoolReply(PoolSummary):
    waiting: int | None = Field(description="Tasks that wait for a free slot. Null unless you are a site admin.")


def _summarise(user: User, pool: NodePool) -> dict[str, Any]:
    hidden = {} if user.is_superuser else {"spark_master": None, "spark_settings": None}
    return identity(pool) | pools.document_of(pool) | hidden | {"workers": pool.live_workers}


def _describe(user: User, pool: NodePool) -> dict[str, Any]:
    return _summarise(user, pool) | {"waiting": pools.waiting_tasks(user, pool)}


@router.get("/node-pools", response=Listing[PoolSummary])
def list_pools(request: Request, window: Query[Window]) -> Any:
    """The pools that are granted to your projects."""
    return listing(pools.visible_pools(request.user), window, partial(_summarise, request.user))


@router.get("/node-pools/{name}", response=PoolReply)
def get_pool(request: Request, name: str) -> Any:
    """One pool, with its live workers."""
    return _describe(request.user, pools.load_pool(request.user, name))


@router.put("/node-pools/{name}", response=PoolReply)
def put_pool(request: Request, name: str, document: PoolDocument) -> Any:
    """Create or replace a pool. For site admins. `jobsite worker --pool NAME` then serves it."""
    return _describe(request.user, pools.put_pool(request.user, name, document))


@router.delete("/node-pools/{name}", response={204: None})
def delete_pool(request: Request, name: str) -> Status[None]:
    """Refused for `default`, and while a job names the pool or a worker serves it."""
    pools.delete_pool(request.user, name)
    return Status(204, None)
