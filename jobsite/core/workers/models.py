from datetime import timedelta
from typing import Self, TypeVar

from django.db import models
from django.db.models import Q
from django.db.models.functions import Now

from jobsite.core.access.encryption import EncryptedField
from jobsite.core.access.models import Project, Resource

DEFAULT_POOL = "default"
BEAT = timedelta(seconds=5)
# After this long without a beat, a worker or a clock counts as lost.
SILENCE = 3 * BEAT

P = TypeVar("P", bound="Part")


class NodePool(Resource):
    """A named set of workers. It belongs to the site, and admins grant it to projects."""

    rid_service = "workers"

    # Set by `pools.visible_pools`.
    live_workers: list["Worker"]
    visible_projects: list[Project]

    all_projects = models.BooleanField("open to all projects", default=False)
    projects = models.ManyToManyField(Project, blank=True, related_name="node_pools")
    trusted = models.BooleanField(
        default=False, help_text="Let everyone run code here even where it cannot be confined."
    )
    spark_master = models.CharField(max_length=500, blank=True)
    spark_settings = EncryptedField(default=dict)

    @classmethod
    def granted_to(cls, project: Project) -> models.QuerySet[Self]:
        return cls.objects.filter(Q(all_projects=True) | Q(pk__in=project.node_pools.values("pk"))).order_by("name")

    @property
    def queue(self) -> str:
        return f"pool:{self.name}"

    @property
    def background_queue(self) -> str:
        """Served only while a project has nothing in `queue`, because it sorts after it."""
        return f"{self.queue}:background"

    @property
    def shared_queues(self) -> list[str]:
        """Those of the slots for runs. Each of their tasks has a `Ticket`."""
        return [self.queue, self.background_queue]

    @classmethod
    def shares(cls, queue: str) -> bool:
        return queue in cls(name=queue.removeprefix("pool:").partition(":")[0]).shared_queues

    @property
    def stream_queue(self) -> str:
        return f"{self.queue}:streams"

    @property
    def live_slots(self) -> int:
        return sum(worker.slots for worker in self.live_workers)

    @property
    def live_memory_bytes(self) -> int:
        return sum(worker.memory_bytes for worker in self.live_workers)


class PartQuerySet(models.QuerySet[P]):
    def alive(self) -> Self:
        return self.filter(seen_at__gt=Now() - SILENCE)


class Part(models.Model):
    """A process that says every few seconds that it is there. It removes its row as it stops."""

    host = models.CharField(max_length=255)
    pid = models.PositiveIntegerField()
    started_at = models.DateTimeField(auto_now_add=True)
    seen_at = models.DateTimeField(db_default=Now())

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return f"{self.host}:{self.pid}"


class WorkerQuerySet(PartQuerySet["Worker"]):
    def live(self) -> Self:
        """Those that take work."""
        return self.alive().filter(draining=False)


class Worker(Part):
    """One `jobsite worker` process, with a slot for each run that it can hold at once."""

    pool = models.ForeignKey(NodePool, models.CASCADE, related_name="workers")
    boot_id = models.CharField(max_length=36, default="", help_text="Tells machines of one host name apart.")
    slots = models.PositiveSmallIntegerField()
    memory_mb = models.PositiveIntegerField()
    confined = models.BooleanField()
    draining = models.BooleanField(default=False, help_text="Told to stop, and waiting for its runs to finish.")

    objects = WorkerQuerySet.as_manager()

    @property
    def memory_bytes(self) -> int:
        return self.memory_mb * 1024 * 1024


class Ticket(models.Model):
    """Whose a task in a pool's queue is. It stays while a slot works on it, when the task itself has been removed."""

    task_id = models.BigIntegerField(primary_key=True)
    queue = models.CharField(max_length=100)
    project = models.BigIntegerField()
    job = models.BigIntegerField()
    priority = models.SmallIntegerField()
    run = models.BigIntegerField(null=True)
    # A worker whose row was swept during a long silence must still be able to take tasks.
    worker = models.ForeignKey(Worker, models.DO_NOTHING, null=True, related_name="+", db_constraint=False)
    slot = models.CharField(max_length=32, blank=True, db_default="")
    taken_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(fields=["queue", "project", "-priority", "job", "task_id"], name="tickets_in_line")]

    def __str__(self) -> str:
        return f"Ticket of task {self.pk}"


class Share(models.Model):
    """How much a project or a job has used a pool's slots of late."""

    pool = models.ForeignKey(NodePool, models.CASCADE, related_name="+", db_index=False, db_constraint=False)
    owner = models.BigIntegerField(help_text="The project or job.")
    # So two can be compared as they are stored, whenever each was last changed.
    used = models.FloatField(help_text="The logarithm of its slot time, in which later seconds count for ever more.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["pool", "owner"], name="one_share_per_owner")]

    def __str__(self) -> str:
        return f"Share of {self.owner}"
