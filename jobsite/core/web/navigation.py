"""The sidebar. It names the pages of higher layers by their URL names only."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.db.models import QuerySet
from django.urls import reverse

from jobsite.core.access.models import Project
from jobsite.core.web.http import Request

PROJECTS_IN_SWITCHER = 15

# A heading -> its entries: URL name, label, icon.
_PROJECT_PAGES = {
    "": [("project", "Overview", "layout-dashboard")],
    "Data Engineering": [
        ("jobs", "Jobs", "stack-2"),
        ("runs", "Runs", "player-play"),
        ("datasets", "Datasets", "table"),
        ("files", "Files", "folder"),
        ("lineage", "Data Lineage", "sitemap"),
        ("schedules", "Schedules", "calendar-time"),
    ],
    "Job Management": [
        ("transformations", "Data Transformation", "transform"),
        ("logstores", "Logstores", "logs"),
    ],
    "Settings": [
        ("members", "Members", "users"),
        ("secrets", "Secrets", "lock"),
        ("connections", "Connections", "plug"),
        ("channels", "Alert Channels", "bell"),
        ("audit", "Audit Log", "history"),
        ("project-settings", "Project", "settings"),
    ],
}
_SITE_PAGES = [
    ("home", "Projects", "layout-grid"),
    ("nodepools", "Node Pools", "server-2"),
    ("system", "System", "activity"),
    ("users", "Users", "user-cog"),
    ("tokens", "API Tokens", "key"),
    ("site-audit", "Site Audit Log", "history"),
    ("api:openapi-view", "API reference", "book"),
    ("admin:index", "Django admin", "tool"),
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


def _entries(pages: Iterable[tuple[str, str, str]], *args: str) -> list[Entry]:
    return [Entry(name, label, icon, reverse(name, args=args)) for name, label, icon in pages]
