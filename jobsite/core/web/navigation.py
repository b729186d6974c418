"""The sidebar. It names the pages of higher layers by their URL names only."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.db.models import QuerySet
from django.urls import reverse

from jobsite.core.access.models import Project
from jobsite.core.web.http import Request

PROJECTS_IN_SWITCHER = 15

# A heading -> its entries: URL name, label, icon, page of the manual.
_PROJECT_PAGES = {
    "": [("project", "Overview", "layout-dashboard", "how-to/runs.md#the-overview")],
    "Data Engineering": [
        ("jobs", "Jobs", "stack-2", "how-to/jobs.md"),
        ("runs", "Runs", "player-play", "how-to/runs.md"),
        ("datasets", "Datasets", "table", "how-to/datasets.md"),
        ("sql", "SQL", "sql", "how-to/sql.md"),
        ("files", "Files", "folder", "how-to/datasets.md#project-files"),
        ("lineage", "Data Lineage", "sitemap", "how-to/lineage.md"),
        ("schedules", "Schedules", "calendar-time", "how-to/schedules.md"),
    ],
    "Job Management": [
        ("transformations", "Data Transformation", "transform", "how-to/transformations.md"),
        ("logstores", "Logstores", "logs", "how-to/logstores.md"),
    ],
    "Settings": [
        ("members", "Members", "users", "how-to/access.md"),
        ("secrets", "Secrets", "lock", "how-to/access.md#secrets"),
        ("connections", "Connections", "plug", "how-to/connections.md"),
        ("channels", "Alert Channels", "bell", "how-to/alerts.md"),
        ("audit", "Audit Log", "history", "operations/audit.md"),
        ("project-settings", "Project", "settings", "how-to/access.md"),
    ],
}
_SITE_PAGES = [
    ("home", "Projects", "layout-grid", "tutorial.md"),
    ("nodepools", "Node Pools", "server-2", "operations/node-pools.md"),
    ("system", "System", "activity", "operations/monitoring.md"),
    ("users", "Users", "user-cog", "operations/sign-in.md"),
    ("tokens", "API Tokens", "key", "how-to/access.md#api-tokens"),
    ("site-audit", "Site Audit Log", "history", "operations/audit.md"),
    ("api:openapi-view", "API reference", "book", "reference/api.md"),
    ("admin:index", "Django admin", "tool", "operations/audit.md#django-admin"),
]
_FOR_ADMINS = {"system", "users", "site-audit", "admin:index"}
# In a project these are closed until needed, so that the menu fits a laptop's screen.
_SELDOM_NEEDED = {"Settings", "Site"}


@dataclass(frozen=True)
class Entry:
    name: str
    label: str
    icon: str
    url: str
    help: str


class Navigation:
    def __init__(self, request: Request, project: Project | None, section: str | None) -> None:
        self.user = request.user
        self.groups = (
            {heading: _entries(pages, project.name) for heading, pages in _PROJECT_PAGES.items()} if project else {}
        )
        self.groups["Site"] = _entries(
            page for page in _SITE_PAGES if self.user.is_superuser or page[0] not in _FOR_ADMINS
        )
        matching = [
            entry
            for entries in self.groups.values()
            for entry in entries
            if (entry.name == section if section else f"{request.path}/".startswith(f"{entry.url}/"))
        ]
        self.current = max(matching, key=lambda entry: len(entry.url), default=None)
        self.open_groups = [
            heading
            for heading, entries in self.groups.items()
            if not project or heading not in _SELDOM_NEEDED or self.current in entries
        ]

    @property
    def projects(self) -> QuerySet[Project]:
        return Project.visible_to(self.user)[:PROJECTS_IN_SWITCHER]


def _entries(pages: Iterable[tuple[str, str, str, str]], *args: str) -> list[Entry]:
    return [Entry(name, label, icon, reverse(name, args=args), page) for name, label, icon, page in pages]
