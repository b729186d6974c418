"""An attempt's report as one user may see it. A role on a job shows its runs, but not the data that it handles."""

from collections.abc import Sequence
from typing import Any

from jobs.definitions.wiring import wiring_of
from jobs.runs.models import Run
from jobsite.core.access.models import Project, Resource, User
from transformations.pipelines.wiring import Mention


def visible_report(user: User, run: Run, report: dict[str, Any]) -> dict[str, Any]:
    """Previews are for those who may see all that the job names. Others get those of the outputs that they may see."""
    if not (previews := report.get("previews")):
        return report
    assert run.version is not None
    wiring = wiring_of(run.version.workflow)
    named: dict[str, Sequence[Mention]] = {
        "dataset": [*wiring.reads, *wiring.writes],
        "logstore": wiring.logstores,
        "connection": wiring.connections,
        "secret": wiring.secrets,
    }
    projects = set(Project.objects.permitted(user).values_list("name", flat=True))

    def may_see(kind: str, reference: str) -> bool:
        """By name, as an output may not exist yet, and an input no longer."""
        project, _, name = reference.rpartition("/")
        project = project or run.project.name
        shared = Resource.objects.permitted(user).filter(kind=kind, project__name=project, name=name)
        return project in projects or shared.exists()

    sees_files = run.project.name in projects or not (wiring.files_read or wiring.files_written)
    sees_outside = run.project.name in projects or not wiring.outside_sinks
    if sees_files and sees_outside and all(may_see(kind, each.name) for kind in named for each in named[kind]):
        return report
    # Only a saved job's author has chosen to put these rows there.
    outputs = wiring.writes if run.version.number else []
    shown = {write.stage or write.name for write in outputs if may_see("dataset", write.name)}
    kept = {name: preview for name, preview in previews.items() if name in shown}
    return report | {"previews": kept, "previews_withheld": len(previews) - len(kept)}
