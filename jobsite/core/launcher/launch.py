"""What to start, and how it ended."""

import signal
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

MB = 1024 * 1024
RESULT_LIMIT = 32 * MB


class LaunchError(Exception):
    """The launcher itself failed. Nothing of the launch is still running."""


@dataclass(frozen=True, kw_only=True)
class Launch:
    cwd: Path
    argv: Sequence[str] = ()
    """The program to run, or else..."""
    entry: str = ""
    """...a `module:function` to call with `payload`. What it returns, as JSON, is `Exit.result`.

    A return ends the process at once. SystemExit ends it as Python does, after threads and exit handlers.
    """
    payload: Any = field(default=None, repr=False)
    """Anything that pickle takes."""
    preload: str = ""
    """A module to have imported ahead of need. Each value has a fork server of its own."""
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    read: Sequence[Path] = ()
    """Paths besides `readable_roots()`. Missing ones are left out, and one inside `write` is writable."""
    write: Sequence[Path] = ()
    """Paths that exist. Each may be a mount of its own, so a file cannot be renamed from one to another."""
    log: Path | None = None
    log_limit: int = 100 * MB
    masks: Sequence[str] = field(default=(), repr=False)
    memory_mb: int | None = None
    cores: int | None = None
    grace_seconds: float = 10
    linger_seconds: float = 0.25
    """For what outlives the main process: enough for a filter such as `tee` to pass on its last lines."""

    def __post_init__(self) -> None:
        if self.argv and self.entry:
            raise ValueError("A launch takes `argv` or `entry`, not both.")


@dataclass(frozen=True)
class Standby:
    """How a process that was started ahead waits."""

    socket: Path
    token: bytes = field(repr=False)
    folder: Path
    """Removed when the process ends, unless it has been taken for good."""
    idle_seconds: float
    owner_pid: int | None
    reusable: bool
    """It waits again after each launch that returns."""


@dataclass(frozen=True)
class Exit:
    code: int | None
    signal: int | None = None
    out_of_memory: bool = False
    peak_memory_mb: int = 0
    result: Any = None
    tail: str = ""
    memory_mb: int | None = None
    """The limit that applied."""
    began: bool = True
    """False if a process that was started ahead ended before it got the launch."""

    @property
    def ok(self) -> bool:
        return self.began and self.code == 0 and not self.out_of_memory

    def describe(self) -> str:
        if self.out_of_memory:
            return f"Used more than its {self.memory_mb} MB of memory"
        if self.signal is None:
            return f"Exited with code {self.code}"
        name = f" ({signal.Signals(self.signal).name})" if self.signal in set(signal.Signals) else ""
        return f"Killed by signal {self.signal}{name}"
