"""The description of a code job's run."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from jobsite.core.launcher import Exit, Launch

if TYPE_CHECKING:
    from transformations.engines import EngineSettings

Execute = Callable[[Launch], Exit]


class StepFailed(Exception):
    """Its text is the run's error: what failed, and the cure."""


class Skipped(Exception):
    """The job's code has ended its run as skipped."""


@dataclass(frozen=True, kw_only=True)
class GitSource:
    url: str
    ref: str = ""
    """A branch, tag or commit. Empty is the default branch."""
    path: str = ""
    """Empty if the run's own code is to run in the checkout."""
    credential: str = field(default="", repr=False)
    """A token, `user:password`, or an SSH private key."""


@dataclass(frozen=True, kw_only=True)
class CodeRun:
    type: Literal["python", "script", "pyspark"]
    code: str = ""
    git: GitSource | None = None
    interpreter: str = "bash"
    arguments: Sequence[str] = ()
    requirements: Sequence[str] = ()
    params: Mapping[str, Any] = field(default_factory=dict)
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    connections: Mapping[str, Mapping[str, Any]] = field(default_factory=dict, repr=False)
    logical_time: datetime
    logical_date: date
    interval_start: datetime | None = None
    inputs: Mapping[str, Path] = field(default_factory=dict)
    logstores: Mapping[str, Path] = field(default_factory=dict)
    outputs: Mapping[str, Path] = field(default_factory=dict)
    """All in one parent, which is in `base.write`."""
    restarted_inputs: Sequence[str] = ()
    about: Mapping[str, Any] = field(default_factory=dict)
    """What `ctx.run` holds."""
    scratch: Path
    """It has the files of `jobsite.core.handover`."""
    cache: Path
    """The project's clones and environments."""
    local_git_folders: Sequence[Path] = ()
    engine: "EngineSettings | None" = None
    base: Launch

    @property
    def folder(self) -> Path:
        """Where the code lies, and the job's working directory."""
        return self.scratch / "code"


def prepare(run: CodeRun, execute: Execute, what: str, **launch: Any) -> dict[str, Any]:
    """Launch a step that comes before the job's code. It gets none of the job's own files or variables."""
    return result_of(execute(replace(run.base, argv=(), preload="", cwd=run.folder, **launch)), what)


def result_of(ended: Exit, what: str) -> dict[str, Any]:
    result = ended.result if ended.ok and isinstance(ended.result, dict) else {"error": describe(ended)}
    if "error" in result:
        raise StepFailed(f"Could not {what}. {result['error']}")
    return result


def describe(ended: Exit) -> str:
    return ended.describe() + (". Give the job more memory in its resources." if ended.out_of_memory else "")
