import json
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Self

from django.db import models
from django.db.models import Exists, OuterRef, Q

from jobs.definitions.documents import Settings, Workflow
from jobsite.core.access.models import PermittedQuerySet, Resource, User
from jobsite.core.compiled import Argument, Compiled
from jobsite.core.cron import AS_STORED
from jobsite.core.database import fetch
from jobsite.core.documents import MAIN
from jobsite.core.faults import Fault, NotFound
from jobsite.core.workers.models import NodePool
from transformations.datasets.models import Dataset

_TRIGGERS_ABOVE = """
    WITH RECURSIVE above (job, upstream) AS (
        SELECT job_id, upstream_id FROM definitions_jobtrigger WHERE job_id = %s
        UNION SELECT job_id, upstream_id FROM definitions_jobtrigger JOIN above ON job_id = above.upstream
    )
    SELECT job, upstream, settings_json FROM above JOIN definitions_job ON resource_ptr_id = upstream ORDER BY upstream
"""


class JobType(models.TextChoices):
    SPARK = "spark", "Spark Job"
    PYSPARK = "pyspark", "PySpark Job"
    PYTHON = "python", "Python Job"
    SCRIPT = "script", "Script Executor"


class Job(Resource):
    """Its row is the lock under which its runs are created, admitted and ended."""

    rid_service = "jobs"

    type = models.CharField(max_length=16, choices=JobType, help_text="That of its workflow on main.")
    pool = models.ForeignKey(NodePool, models.PROTECT, related_name="jobs")
    settings_json = models.JSONField()
    active = models.BooleanField(default=False, help_text="Only an active job starts by itself.")
    next_tick = models.DateTimeField(null=True, blank=True, db_index=True)
    schedule_error = models.TextField(blank=True, help_text="Why the clock gave up on its schedule.")
    keeps_state = models.BooleanField(db_default=False, default=False, help_text="A run has left a state.")

    # Not stored: what the save that gave this instance may break.
    warnings: Sequence[Fault] = ()

    @cached_property
    def settings(self) -> Settings:
        return Settings.model_validate(self.settings_json, context=AS_STORED)

    @property
    def priority(self) -> int:
        """Without checking all its settings, as a thousand jobs may be queued at once."""
        return self.settings_json.get("priority", 0)

    def timetable(self) -> list[tuple[str, str]]:
        schedule = self.settings.schedule
        return [(schedule.cron, schedule.timezone)] if schedule else []

    def cadence(self) -> list[tuple[str, str]]:
        """Its timetable, or else that of the nearest job that sets it off through Trigger By."""
        if (timetable := self.timetable()) or not self.can_start_itself:
            return timetable
        above: dict[int, list[Job]] = defaultdict(list)
        for job, upstream, settings in fetch(_TRIGGERS_ABOVE, self.pk):
            above[job].append(Job(pk=upstream, settings_json=json.loads(settings)))
        jobs, seen = [self], {self.pk}
        for each in jobs:
            if timetable := each.timetable():
                return timetable
            if each.can_start_itself:
                jobs += [upstream for upstream in above[each.pk] if upstream.pk not in seen]
                seen |= {upstream.pk for upstream in above[each.pk]}
        return []

    @property
    def can_start_itself(self) -> bool:
        triggers = self.settings.trigger_by
        return bool(self.settings.schedule or triggers.success or triggers.failure or triggers.all)

    def head(self, branch: str = MAIN) -> "Version | None":
        """The current version on that branch, or else main's."""
        heads = {head.branch: head for head in _heads(self.pk, branch)}
        if head := heads.get(branch) or heads.get(MAIN):
            head.job = self
        return head

    def lock(self) -> None:
        """Until the transaction ends, and bring this instance up to date."""
        if not (found := lock_jobs([self.pk])):
            raise NotFound(f"The job `{self.name}` has been deleted.")
        for field in Job._meta.local_concrete_fields:
            setattr(self, field.attname, getattr(found[0], field.attname))
        self._state.fields_cache.pop("pool", None)
        self.__dict__.pop("settings", None)

    @classmethod
    def locked(cls) -> models.QuerySet[Self]:
        """Always in one order, so that two transactions cannot each hold what the other needs.

        Join nothing that can change, such as the pool: after a wait, PostgreSQL would leave the job out.
        """
        return cls.objects.select_for_update(of=["self"], no_key=True).order_by("pk")


@Compiled
def lock_jobs(ids: Argument) -> models.QuerySet[Job]:
    return Job.locked().filter(pk__in=ids.each)


class JobTrigger(models.Model):
    """Trigger By: `job` starts when `upstream` ends with that result."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="triggers")
    upstream = models.ForeignKey(Job, models.CASCADE, related_name="downstream_triggers")
    on_success = models.BooleanField()
    joins = models.BooleanField(db_default=False, default=False, help_text="Only once all such have succeeded.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["job", "upstream", "on_success"], name="one_trigger_per_result")]

    def __str__(self) -> str:
        return f"{self.job} when {self.upstream} {'succeeds' if self.on_success else 'fails'}"

    @property
    def key(self) -> str:
        """Of `trigger_by`."""
        return "all" if self.joins else "success" if self.on_success else "failure"


class VersionQuerySet(PermittedQuerySet["Version"]):
    def in_force(self, branch: str) -> Self:
        """Each job's current version on that branch, or else main's."""
        heads = self.filter(is_head=True)
        if branch == MAIN:
            return heads.filter(branch=MAIN)
        overridden = Version.objects.filter(is_head=True, branch=branch, job=OuterRef("job"))
        return heads.filter(Q(branch=branch) | Q(~Exists(overridden), branch=MAIN))


class Version(models.Model):
    """One save of a job. It never changes, but for `is_head` and `runs_as`."""

    access_paths = ("job", "job__project")

    job = models.ForeignKey(Job, models.CASCADE, related_name="versions")
    number = models.PositiveIntegerField(null=True, help_text="Empty for unsaved work that was run in development.")
    branch = models.CharField(max_length=64, default=MAIN)
    is_head = models.BooleanField(default=False)
    origin = models.PositiveIntegerField(
        null=True, help_text="For a branch's first version, or a promotion: the number of the version it came from."
    )
    workflow_json = models.JSONField()
    settings_json = models.JSONField(help_text="The job's settings at the time, for its history.")
    is_draft = models.BooleanField()
    logic = models.CharField(max_length=64, help_text="A digest of all in the workflow that can change a result.")
    incremental = models.BooleanField(default=False, help_text="It keeps a position, so runs one at a time.")
    sequential = models.BooleanField(
        db_default=False, default=False, help_text="It uses its state or its own output, so runs one at a time."
    )
    pure = models.BooleanField(default=False, help_text="The same inputs and parameters give the same result.")
    uses_logical_time = models.BooleanField(default=False)
    by_period = models.BooleanField(db_default=False, default=False, help_text="Each period needs a run of its own.")
    shown_types = models.JSONField(db_default={}, default=dict, help_text="By source and column, as its check found.")
    named = models.ManyToManyField(Resource, related_name="+", help_text="Its datasets, secrets and connections.")
    note = models.CharField(max_length=200, blank=True)
    saved_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    saved_at = models.DateTimeField(auto_now_add=True)
    # Whose rights it has in other projects: whoever last saved it, changed or not, or was handed it.
    runs_as = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")

    objects = VersionQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["job", "number"], name="version_number_unique"),
            models.UniqueConstraint(fields=["job", "branch"], condition=Q(is_head=True), name="one_head_per_branch"),
        ]

    def __str__(self) -> str:
        return f"Version {self.number}" if self.number else "Unsaved changes"

    @cached_property
    def workflow(self) -> Workflow:
        return Workflow.model_validate(self.workflow_json, context=AS_STORED)

    @property
    def item_param(self) -> str:
        """The parameter that gets a child's item. Empty unless it has `for_each`."""
        return (self.workflow_json.get("for_each") or {}).get("param", "")

    @property
    def is_dbt(self) -> bool:
        return bool(self.workflow_json.get("dbt"))


@Compiled
def _heads(job: Argument, branch: Argument) -> models.QuerySet[Version]:
    return Version.objects.filter(Q(branch=branch) | Q(branch=MAIN), job=job, is_head=True)


class Port(models.Model):
    """A dataset that a version reads or writes. A version's ports are its job spec."""

    version = models.ForeignKey(Version, models.CASCADE, related_name="ports")
    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="ports")
    reference = models.CharField(max_length=129, help_text="The dataset as the workflow names it.")
    is_output = models.BooleanField()
    is_found = models.BooleanField(db_default=False, default=False, help_text="An outside table that it does not name.")
    stages = models.JSONField(db_default=[], default=list, help_text="Those that use that table.")
    node = models.TextField(blank=True, db_default="", default="", help_text="dbt's id for it.")
    made_from = models.JSONField(null=True, help_text="The ids of a dbt model's parents.")
    query = models.TextField(blank=True, db_default="", default="", help_text="A dbt model's, as it last ran.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["version", "dataset", "is_output"], name="one_port_per_dataset")]

    def __str__(self) -> str:
        return f"{self.version} {'writes' if self.is_output else 'reads'} {self.reference}"
