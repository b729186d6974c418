import itertools
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from pathlib import Path

import pytest

from jobs.runtime.code import CodeRun, StepFailed, run_code
from jobsite.core.launcher import Launch, Launcher
from tests.git_host import git_host


@dataclass
class Outcome:
    folder: Path
    error: str | None = None
    log: str = ""
    commits: list = field(default_factory=list)
    launches: list = field(default_factory=list)

    @property
    def last_line(self):
        assert self.error is None, self.log
        return self.log.splitlines()[-1]


@pytest.fixture(scope="session")
def launcher(tmp_path_factory):
    launcher = Launcher(tmp_path_factory.mktemp("launcher"))
    yield launcher
    launcher.shutdown()


@pytest.fixture
def job(launcher, tmp_path):
    """Runs a job as the worker does. The runs of one test share a project's cache."""
    numbers = itertools.count()

    def run(code="", *, type="python", outputs=(), memory_mb=None, through=None, **more):
        outcome = Outcome(tmp_path / f"run-{next(numbers)}")
        scratch, log, parent = (outcome.folder / name for name in ("scratch", "log", "outputs"))
        for folder in (scratch, parent, *(parent / name for name in outputs)):
            folder.mkdir(parents=True)
        log.touch()

        def execute(launch):
            outcome.launches.append(launch)
            return through(launch) if through else launcher.call(launch, 240)

        described = CodeRun(
            type=type,
            code=code,
            logical_time=datetime(2027, 1, 2, 3, tzinfo=UTC),
            logical_date=date(2027, 1, 2),
            outputs={name: parent / name for name in outputs},
            scratch=scratch,
            cache=tmp_path / "cache",
            base=Launch(cwd=scratch, write=[scratch, parent], log=log, memory_mb=memory_mb),
            **more,
        )
        try:
            run_code(described, execute, outcome.commits.append)
        except StepFailed as failure:
            outcome.error = str(failure)
        outcome.log = log.read_text()
        return outcome

    return run


@pytest.fixture
def host(tmp_path):
    with git_host(tmp_path / "served") as server:
        yield server


@pytest.fixture
def cached_files_with(tmp_path):
    def find(text):
        files = [path for path in (tmp_path / "cache").rglob("*") if path.is_file() and not path.is_symlink()]
        assert files
        return [path for path in files if text.encode() in path.read_bytes()]

    return find
