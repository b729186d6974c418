"""Where a site keeps its state. Reading these paths creates nothing."""

import os
import secrets
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from jobsite.core.storage import sync


@dataclass(frozen=True)
class Home:
    path: Path
    # The process that read its settings; those forked from it share its launcher.
    owner: int = field(default_factory=os.getpid)

    @classmethod
    def from_environment(cls) -> Self:
        if chosen := os.environ.get("JOBSITE_HOME"):
            return cls(Path(chosen).expanduser().resolve())
        if os.geteuid() == 0:
            return cls(Path("/var/lib/jobsite"))
        return cls(Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "jobsite")

    @property
    def data(self) -> Path:
        """Datasets, files and logs; shared between machines when there are several."""
        shared = os.environ.get("JOBSITE_DATA")
        return Path(shared).expanduser().resolve() if shared else self.path / "data"

    @property
    def cache(self) -> Path:
        """This machine's clones and environments; safe to delete while nothing runs."""
        return self.path / "cache"

    @property
    def launcher(self) -> Path:
        """One for each command, so that a worker that stops takes no other's jobs with it."""
        return self.path / "launcher" / str(self.owner)

    @property
    def standby(self) -> Path:
        """Where processes that were started ahead of need wait, whichever command started them."""
        return self.path / "standby"

    @property
    def lock_file(self) -> Path:
        return self.path / "lock"

    @property
    def format_file(self) -> Path:
        return self.path / "format"

    @property
    def restoring_file(self) -> Path:
        """There from a restore's first write to its last."""
        return self.path / "restoring"

    @property
    def on_hold_file(self) -> Path:
        """While it is there, this home runs no clock and no worker."""
        return self.path / "on_hold"

    @property
    def is_on_hold(self) -> bool:
        return self.on_hold_file.exists()

    @property
    def demo_due_file(self) -> Path:
        """There from a first start that asked for the demo until all of it is loaded."""
        return self.path / "demo_due"

    @property
    def admin_password_file(self) -> Path:
        return self.path / "admin_password"

    @property
    def postgres(self) -> Path:
        return self.path / "postgres"

    @property
    def database_password_file(self) -> Path:
        return self.path / "database_password"

    @property
    def secret_key_file(self) -> Path:
        return self.path / "secret_key"

    @property
    def old_secret_keys_file(self) -> Path:
        return self.path / "old_secret_keys"

    @property
    def database_url_file(self) -> Path:
        return self.path / "database_url"

    def secret_key(self) -> str:
        return _from_environment_or("JOBSITE_SECRET_KEY", self.secret_key_file)

    def old_secret_keys(self) -> list[str]:
        listed = os.environ.get("JOBSITE_OLD_SECRET_KEYS", "").split(",")
        return [key.strip() for key in listed if key.strip()] + _read(self.old_secret_keys_file).splitlines()

    def database_url(self) -> str:
        return _from_environment_or("DATABASE_URL", self.database_url_file)


def keep_secret(file: Path) -> str:
    """The random secret in that file, which is made on first use."""
    if not file.exists():
        # A link fails if the name is taken, so parts that start together agree on one secret.
        with suppress(FileExistsError):
            write_private(file, secrets.token_urlsafe(48), os.link)
    return file.read_text().strip()


def write_private(file: Path, text: str, publish: Callable[[Path, Path], None] = os.replace) -> None:
    """Durably, all at once, and for this user's eyes only."""
    with tempfile.TemporaryDirectory(dir=file.parent, prefix=".draft-") as folder:
        draft = Path(folder, file.name)
        draft.touch(mode=0o600)
        draft.write_text(f"{text}\n")
        sync(draft)
        publish(draft, file)
    sync(file.parent)


def _from_environment_or(variable: str, file: Path) -> str:
    return os.environ.get(variable) or _read(file)


def _read(file: Path) -> str:
    return file.read_text().strip() if file.exists() else ""
