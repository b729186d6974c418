"""A job's workflow on other branches than main. Data never moves with it."""

from copy import copy
from typing import Any, Literal

from django.db import transaction
from django.db.models import Q, QuerySet

from jobs.definitions import graph, versions
from jobs.definitions.columns import broken_by
from jobs.definitions.documents import JobDocument
from jobs.definitions.models import Job, Version
from jobs.edits.actions import head_of
from jobs.edits.save import save_job
from jobsite.core.access.models import Resource, Role, User
from jobsite.core.access.resources import require
from jobsite.core.audit import entries as audit
from jobsite.core.changes import Change, Merge
from jobsite.core.documents import MAIN
from jobsite.core.events.delivery import emit
from jobsite.core.events.models import Kind
from jobsite.core.faults import Conflict, Invalid, NotFound, Refusal
from jobsite.core.web.conflicts import document_changes
from transformations.datasets.models import Dataset

OnConflict = Literal["refuse", "merge", "replace"]
MOST_NAMED_CHANGES = 10


def copy_to_branch(user: User, job: Job, branch: str) -> Job:
    """Save main's workflow on a new branch, though nothing differs yet."""
    return start_branch(user, job, branch, head_of(job).workflow_json, "Copied from main")


def start_branch(user: User, job: Job, branch: str, workflow: dict[str, Any], note: str) -> Job:
    """Save a workflow on a branch where the job has none of its own."""
    assert job.project is not None
    require(job, Role.EDITOR)
    # Whoever saves on that branch meanwhile makes this a conflict.
    document = JobDocument.checked(workflow | {"version": head_of(job).number})
    if branch == MAIN or job.versions.filter(is_head=True, branch=branch).exists():
        raise Conflict(f"The job `{job.name}` already has a workflow on `{branch}`.", "branch")
    return save_job(user, job.project.name, job.name, document, branch=branch, note=note, always=True)


class Promotion:
    """What it would do to save a branch's workflow on main, which may have changed since the two parted."""

    def __init__(self, job: Job, branch: str) -> None:
        self.job, self.source, self.target = job, _own_head(job, branch), head_of(job)
        if self.source.is_draft:
            raise Conflict(f"The workflow on `{branch}` is a draft.", hint="Finish it in the Job Editor and save it.")
        # Through the document, which spells out the keys that an earlier release did not store.
        self.mine = self.source.workflow.workflow_json()
        self.theirs = self.target.workflow.workflow_json() if self.target.branch == MAIN else {}
        base = versions.common_base(self.source)
        self.base = base.workflow.workflow_json() if base and self.theirs else {}
        self.merge = Merge(self.base, self.theirs, self.mine)
        # What is promoted gets checked, even if main has become a draft.
        self.merged = self.merge.result | {"draft": False}

    @property
    def seen(self) -> str:
        return f"{self.target.number} {self.source.number}"

    @property
    def is_behind(self) -> bool:
        return bool(self.merge.contested or document_changes(self.mine, self.merged))

    @property
    def their_changes(self) -> list[Change]:
        return document_changes(self.base, self.theirs)

    @property
    def own_changes(self) -> list[Change]:
        return document_changes(self.base if self.is_behind else self.theirs, self.mine)

    def outputs(self, user: User) -> QuerySet[Dataset]:
        """The datasets that the branch's workflow writes, and whose rows the user may compare."""
        written = self.source.ports.filter(is_output=True).values("dataset")
        return (
            Dataset.objects.permitted(user).filter(pk__in=written, table="").select_related("project").order_by("name")
        )

    def warnings(self, user: User) -> list[str]:
        """What saving it on main would answer, for each way to promote it. This may start an engine."""
        ways = {"": self.mine if self.merge.contested else self.merged}
        if self.is_behind and not self.merge.contested:
            ways = {"If you keep both: ": self.merged, "If you drop main's changes: ": self.mine}
        found = {way: self._warnings_of(user, workflow) for way, workflow in ways.items()}
        said = (
            each if all(each in some for some in found.values()) else way + each for way in found for each in found[way]
        )
        return list(dict.fromkeys(said))

    def _warnings_of(self, user: User, workflow: dict[str, Any]) -> list[str]:
        if not workflow["stages"]:
            return []
        try:
            document = JobDocument.checked(self.job.settings_json | workflow)
            versions.check_workflow(user, self.job, MAIN, document)
        except Refusal as refusal:
            return [f"It does not pass its check on `main`. {fault}" for fault in refusal.faults]
        on_main = copy(self.source)
        on_main.branch = MAIN
        return [fault.message for fault in broken_by(user, on_main, document)]

    def carry_out(self, user: User, on_conflict: OnConflict = "refuse") -> Job:
        """The branch stays."""
        job = self.job
        assert job.project is not None
        if self.is_behind and on_conflict != "replace" and (on_conflict != "merge" or self.merge.contested):
            raise self._conflict()
        workflow = self.mine if on_conflict == "replace" else self.merged
        # Read after the version's number, so that settings saved meanwhile are either kept or a conflict.
        job.refresh_from_db(fields=["settings_json"])
        document = JobDocument.checked(job.settings_json | workflow | {"version": self.target.number})
        note, origin = f"Promoted from {self.source.branch}", self.source.number
        return save_job(
            user, job.project.name, job.name, document, note=note, origin=origin, action=audit.Action.PROMOTED
        )

    def _conflict(self) -> Conflict:
        paths = self.merge.contested or [change.path for change in self.their_changes]
        named = ", ".join(f"`{path}`" for path in paths[:MOST_NAMED_CHANGES]) + "…" * (len(paths) > MOST_NAMED_CHANGES)
        hint = "Pass `on_conflict=replace` to drop those changes"
        return Conflict(
            f"Version {self.target.number} on `main` has changes that `{self.source.branch}` lacks, in {named}.",
            "on_conflict",
            hint=f"The branch has changed that too. {hint}."
            if self.merge.contested
            else f"{hint}, or `merge` to keep them.",
        )


def promote(user: User, job: Job, branch: str, on_conflict: OnConflict = "refuse") -> Job:
    require(job, Role.EDITOR)
    return Promotion(job, branch).carry_out(user, on_conflict)


@transaction.atomic
def delete_branch(user: User, job: Job, branch: str) -> None:
    """Main's workflow applies on that branch again. Its versions stay in the history."""
    assert job.project is not None
    require(job, Role.EDITOR)
    graph.lock_graph()
    job.lock()
    head = _own_head(job, branch)
    if (main := job.head()) is None:
        raise Conflict(f"The job `{job.name}` has no workflow on `main`.", hint="Promote a branch, or delete the job.")
    job.versions.filter(pk=head.pk).update(is_head=False)
    audit.record(user, audit.Action.CHANGED, job, f"Deleted its workflow on `{branch}`")
    if head.logic != main.logic and not main.is_draft:
        emit(Kind.LOGIC_CHANGED, job.pk, branch)
    # On that branch, another job may since have taken over one of main's outputs.
    graph.check_ports(job, versions.bind_checked(user, job.project, branch, main.workflow))
    job.uses.filter(resource__in=head.named.all()).exclude(resource__in=_still_named(job)).delete()


def _still_named(job: Job) -> QuerySet[Resource]:
    """By its workflows, and those things in its settings that a workflow can name too."""
    awaited = job.settings.wait_for and job.settings.wait_for.connection
    return Resource.objects.filter(
        Q(pk__in=job.versions.filter(is_head=True).values("named"))
        | Q(pk__in=job.triggers.values("upstream"))
        | Q(kind="connection", project=job.project_id, name=awaited or "")
    )


def _own_head(job: Job, branch: str) -> Version:
    if branch == MAIN:
        raise Invalid("Name another branch than `main`.", "branch")
    if head := job.versions.filter(is_head=True, branch=branch).first():
        return head
    raise NotFound(f"The job `{job.name}` has no workflow of its own on `{branch[:80]}`.")
