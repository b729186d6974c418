"""Node pools: site admins manage them, and members see those granted to their projects."""

import re

from django.db import transaction
from django.db.models import Exists, Prefetch, Q, QuerySet
from django.db.models.functions import Now
from django_q.models import OrmQ
from pydantic import Field, field_validator

from jobsite.core.access.models import Project, Resource, User
from jobsite.core.access.resources import lock_name, name_some, require_admin, save_changes
from jobsite.core.audit import entries as audit
from jobsite.core.documents import Description, DisplayName, Document, check_name
from jobsite.core.faults import Conflict, Fault, Invalid, NotFound, did_you_mean
from jobsite.core.teams.deletion import delete_resource
from jobsite.core.workers.models import DEFAULT_POOL, NodePool, Worker


class PoolDocument(Document):
    read_only = Document.read_only | {"workers", "waiting"}

    display_name: DisplayName = ""
    description: Description = ""
    all_projects: bool = False
    projects: list[str] = Field([], max_length=10_000, description="The projects whose jobs may run here.")
    trusted: bool = Field(False, description="Let everyone run code here even where it cannot be confined.")
    spark_master: str = Field("", max_length=500, description="Empty runs Apache Spark on the worker itself.")
    spark_settings: dict[str, str] = Field({}, max_length=1000, repr=False)

    @field_validator("spark_master")
    @classmethod
    def _is_a_master(cls, master: str) -> str:
        if master and not re.fullmatch(r"(spark|k8s)://\S+|yarn|local(-cluster)?(\[[\d*, ]+\])?", master):
            raise ValueError("Write a Spark master as `spark://host:7077`, `k8s://…`, `yarn` or `local[4]`.")
        return master

    @field_validator("spark_settings", mode="before")
    @classmethod
    def _as_spark_spells_them(cls, settings: object) -> object:
        if not isinstance(settings, dict):
            return settings
        for key in settings:
            if not re.fullmatch(r"spark\.[^\s=]+", str(key)):
                raise ValueError(f"`{str(key)[:80]}` is not a Spark setting; their names start with `spark.`.")
        return {key: str(value).lower() if isinstance(value, int | float) else value for key, value in settings.items()}


def visible_pools(user: User) -> QuerySet[NodePool]:
    """Each with its `live_workers`, and with those of its projects that the user can see as `visible_projects`."""
    projects = Project.visible_to(user)
    pools = NodePool.objects.order_by("name").prefetch_related(  # type: ignore[no-redef]
        Prefetch("workers", Worker.objects.live().order_by("host", "pid"), to_attr="live_workers"),
        Prefetch("projects", projects, to_attr="visible_projects"),
    )
    if user.is_superuser:
        return pools
    granted = NodePool.projects.through.objects.filter(project__in=projects.values("pk"))
    return pools.filter(Q(Exists(projects), all_projects=True) | Q(pk__in=granted.values("nodepool")))


def load_pool(user: User, name: str) -> NodePool:
    if pool := visible_pools(user).filter(name=name).first():
        return pool
    raise NotFound(f"There is no node pool `{name}`.")


def granted_pool(project: Project, name: str) -> NodePool:
    pools = {pool.name: pool for pool in NodePool.granted_to(project)}
    if name not in pools:
        hint = did_you_mean(name, pools) or "A site admin can grant it to the project."
        raise Invalid(f"This project has no node pool `{name}`.", "node_pool", hint=hint)
    return pools[name]


def load_to_manage(user: User, name: str) -> NodePool:
    pool = load_pool(user, name)
    require_admin(user)
    return pool


def waiting_tasks(user: User, pool: NodePool) -> int | None:
    """How many tasks are due and wait for a free slot. They are of all projects, so only admins are told."""
    if not user.is_superuser:
        return None
    return OrmQ.objects.filter(key__in=pool.shared_queues, lock__lte=Now()).count()


def document_of(pool: NodePool) -> dict[str, object]:
    fields = {key: getattr(pool, key) for key in PoolDocument.model_fields}
    return fields | {"projects": [project.name for project in pool.visible_projects]}


@audit.state_of.register
def _audited(pool: NodePool) -> audit.State:
    """Spark settings often hold passwords."""
    plain = {key: getattr(pool, key) for key in PoolDocument.model_fields if key != "spark_settings"}
    hidden = {f"spark_settings.{key}": audit.Hidden(value) for key, value in pool.spark_settings.items()}
    return plain | hidden | {"projects": sorted(pool.projects.values_list("name", flat=True))}


@transaction.atomic
def put_pool(user: User, name: str, document: PoolDocument, *, new: bool = False) -> NodePool:
    require_admin(user)
    check_name(name)
    lock_name(f"nodepool/{name}")
    pool = NodePool.objects.select_for_update().filter(name=name).first() or NodePool(name=name)
    if new and pool.pk:
        raise Invalid(f"There is already a node pool `{name}`.", "name", hint="Choose another name.")
    projects = {project.name: project for project in Project.objects.filter(name__in=document.projects)}
    if unknown := sorted(set(document.projects) - projects.keys()):
        raise Invalid.of(Fault(f"There is no project `{project}`.", "projects") for project in unknown)
    before = audit.snapshot(pool)
    save_changes(pool, document.model_dump(exclude={"projects"}))
    stranded = Resource.objects.filter(uses__resource=pool).exclude(project__in=projects.values())
    if not pool.all_projects and (names := name_some(user, stranded, None)):
        hint = "Keep their projects on the list, or move them to another pool first."
        raise Conflict(f"This would take the pool away from {names}.", "projects", hint=hint)
    pool.projects.set(projects.values())
    audit.saved(user, pool, before)
    return load_pool(user, name)


@transaction.atomic
def delete_pool(user: User, name: str) -> None:
    pool = load_to_manage(user, name)
    if name == DEFAULT_POOL:
        raise Conflict(f"The node pool `{name}` cannot be deleted, because `jobsite up` serves it.")
    if pool.workers.alive().exists():
        raise Conflict(f"The node pool `{name}` has live workers.", hint="Stop them first.")
    delete_resource(user, pool)
