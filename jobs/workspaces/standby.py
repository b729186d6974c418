"""Apache Spark started ahead of need, confined to an empty workspace of its own: for runs, and for checks."""

import hashlib
import json
import os
import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from django.conf import settings
from django.utils.crypto import salted_hmac

from jobs.workspaces.folders import Workspace
from jobsite.core.launcher import Launch, Shelf, Waiting
from jobsite.core.workers.site_launcher import launcher
from transformations.engines import EngineSettings

GET_READY = "jobs.runtime.spark_steps:get_ready"
SPARES, CHECKERS = "spares", "checkers"


def shelf(kind: str) -> Shelf:
    return Shelf(settings.HOME.standby / kind, Workspace.named("any").root.parent, _token)


def tidy() -> None:
    for kind in (SPARES, CHECKERS):
        shelf(kind).tidy()


def shape_of(launch: Launch, workspace: Workspace, engine: EngineSettings, *whose: object) -> str:
    """Equal for launches that one process can serve: the same Spark, with the same rights outside the workspace."""
    rights = [sorted({_identity(path) for path in _outside(paths, workspace)}) for paths in (launch.read, launch.write)]
    facts = [rights, launch.env["JAVA_HOME"], launch.memory_mb, launch.cores, engine.model_dump(exclude={"app_name"})]
    return hashlib.sha256(json.dumps([facts, whose], sort_keys=True).encode()).hexdigest()[:32]


def add(
    kind: str, shape: str, like: Launch, used: Workspace, engine: EngineSettings, owner_pid: int | None = None
) -> Waiting:
    """Start a process that can serve a launch like that one, which was made for the workspace `used`."""
    workspace = Workspace.named(uuid.uuid4().hex)
    waiting = Waiting(shape, like.memory_mb or 0, workspace.root.name)
    launch = Launch(
        cwd=workspace.scratch,
        entry=GET_READY,
        payload={"engine": engine.model_dump(exclude={"app_name"}), "scratch": workspace.scratch},
        env={"JAVA_HOME": like.env["JAVA_HOME"]},
        read=[workspace.inputs, *_outside(like.read, used)],
        write=[workspace.scratch, *_outside(like.write, used)],
        memory_mb=like.memory_mb,
        cores=like.cores,
    )
    if kind == SPARES:
        launch = replace(launch, write=[*launch.write, workspace.outputs])
    try:
        for folder in (workspace.inputs, workspace.outputs, workspace.scratch):
            folder.mkdir(parents=True)
        workspace.reserve()
        idle_seconds = settings.ENGINE_IDLE_SECONDS or 1
        shelf(kind).add(launcher(), launch, waiting, idle_seconds, owner_pid=owner_pid, reusable=kind == CHECKERS)
    except BaseException:
        workspace.remove()
        raise
    return waiting


def _outside(paths: Sequence[Path], workspace: Workspace) -> list[Path]:
    return [path for path in paths if not path.is_relative_to(workspace.root)]


def _identity(path: Path) -> str:
    """Rights hold for a folder, not for its name, which another may have taken since."""
    with suppress(OSError):
        found = os.stat(path)  # noqa: PTH116
        return f"{path} {found.st_dev} {found.st_ino}"
    return str(path)


def _token() -> bytes:
    return salted_hmac(__name__, "", algorithm="sha256").digest()
