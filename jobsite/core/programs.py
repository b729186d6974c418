"""Programs from conda-forge, for a machine that lacks them. One user's homes share them."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from jobsite.core import conda


@dataclass(frozen=True)
class Package:
    name: str
    major: int

    @property
    def prefix(self) -> Path:
        return _shared_folder() / f"{self.name}-{self.major}"

    @property
    def is_fetched(self) -> bool:
        return os.path.exists(self.prefix / conda.COMPLETE)  # noqa: PTH110

    def fetch_command(self) -> list[str]:
        """It prints its progress. If it fails, its last line is the cause."""
        self.prefix.parent.mkdir(parents=True, exist_ok=True)
        return [sys.executable, "-P", "-m", conda.__name__, f"{self.name} {self.major}.*", str(self.prefix)]


def _shared_folder() -> Path:
    if chosen := os.environ.get("JOBSITE_PROGRAMS"):
        return Path(chosen).expanduser().resolve()
    if os.geteuid() == 0:
        # PostgreSQL runs as another user, who cannot enter root's own folder.
        return Path("/var/cache/jobsite")
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "jobsite"
