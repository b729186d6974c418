"""The demo's saved graph and its schedule."""

from jobsite.core.access.models import Project, User
from jobsite.core.documents import MAIN
from schedules.definitions.documents import ScheduleDocument
from schedules.lineage.graph import lineage_of
from schedules.lineage.saved import ENDING, SavedGraph, save_graph
from schedules.scheduler.actions import save_schedule

_SCHEDULE = {
    "display_name": "Airport report",
    "description": "Ranks the airports once both the alerts and the list of airports are new.",
    "build": {"type": "connecting", "inputs": ["flight-alerts", "airports"], "targets": ["airport-ranking"]},
    "trigger": {"all": [{"dataset_updated": "flight-alerts"}, {"dataset_updated": "airports"}]},
}


def load_lineage(admin: User, project: Project) -> None:
    graph = SavedGraph(nodes=[node.uuid for node in lineage_of(admin, project, MAIN).nodes])
    save_graph(admin, project, f"documentation/Flight Alerts Pipeline{ENDING}", graph)
    save_schedule(admin, project.name, "airport-report", ScheduleDocument.checked(_SCHEDULE))
