"""`jobsite run` and `jobsite build`. A log goes to standard output, and all else to standard error."""

import json
import sys
import time
import uuid
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar
from urllib.parse import quote

from jobsite.core.faults import did_you_mean
from jobsite.site.client import CommandFailed
from jobsite.site.client.calls import Outage, Refused, Site, project_path

T = TypeVar("T")

POLL_SECONDS, _SHORTEST_PAUSE = 0.25, 0.01
PATIENCE_SECONDS = 300
_BLOCK = 256 * 1024
_ENDED = ("succeeded", "failed", "skipped", "cancelled")


class ResultUnknown(CommandFailed):
    exit_code = 3


def run(
    job: str, wait: bool, params: Sequence[str], development: bool, branch: str, logical_time: str | None, confirm: bool
) -> int:
    path, site = _path_of(job, "jobs", "PROJECT/JOB, such as `sales/load-orders`"), Site()
    defaults = site.json(path, query={"branch": branch})["params"]
    _warn_if_empty(site, job, branch)
    document = {
        "params": dict(_param(text, defaults) for text in params),
        "mode": "development" if development else "production",
        "branch": branch,
        "logical_time": logical_time,
        "confirm": confirm,
    }
    started = _start(site, path, document)
    address = f"{site.url}/runs/{started['id']}"
    _say(f"Run #{started['id']} of {job}: {address}")
    if not wait:
        print(started["id"])
        return 0 if started["status"] in ("queued", "running", "succeeded") else _conclude(started)
    try:
        return _conclude(_Follower(site, started["id"]).follow())
    except KeyboardInterrupt:
        _say(f"\nStopped waiting. The run goes on; cancel it at {address}")
        raise


def build(schedule: str, wait: bool, branch: str | None) -> int:
    path, site = _path_of(schedule, "schedules", "PROJECT/SCHEDULE, such as `sales/nightly`"), Site()
    if branch:
        asked = {"branch": branch, "build": site.json(path)["build"]}
        _warn_if_empty(site, schedule, branch)
        number = site.json(f"{project_path(schedule.partition('/')[0])}/builds", body=asked)["id"]
    elif not (number := (firing := site.json(f"{path}/runs", body={}))["build_id"]):
        _say(f"No build was started. {firing['message']}")
        return 0 if firing["outcome"] == "ignored" else 1
    address = f"{site.url}/builds/{number}"
    _say(f"Build #{number} of {schedule}: {address}")
    if not wait:
        print(number)
        return 0
    try:
        return _follow_build(site, number)
    except KeyboardInterrupt:
        _say(f"\nStopped waiting. The build goes on; cancel it at {address}")
        raise


def _warn_if_empty(site: Site, reference: str, branch: str) -> None:
    """It is no error, as a branch may differ only in its data."""
    project = reference.partition("/")[0]
    if branch != "main" and branch not in (saved := site.json(f"{project_path(project)}/branches")):
        warning = f"warning: No job of `{project}` is saved on the branch `{branch}`, so this runs the code of `main`."
        _say(" ".join(filter(None, [warning, did_you_mean(branch, saved)])))


def _follow_build(site: Site, number: int) -> int:
    told: set[int] = set()
    began = time.monotonic()
    while True:
        found = _persevere(partial(site.json, f"/builds/{number}"))
        for step in found["steps"]:
            if step["id"] not in told and (step["status"] in _ENDED or found["finished_at"]):
                told.add(step["id"])
                cause = step["error"] or (step["status"] != "succeeded" and step["reason"])
                name = " ".join(filter(None, [step["job"], step["period"]]))
                _say(f"{name} {step['status']}{f': {cause}' if cause else '.'}")
        if found["finished_at"]:
            _say(f"Build #{number} {found['status']}.")
            return 0 if found["status"] == "succeeded" else 1
        _pause(began)


def await_survey(site: Site, number: int) -> int:
    _say(f"Run #{number} reads a dbt project: {site.url}/runs/{number}")
    began = time.monotonic()
    while not (found := _persevere(partial(site.json, f"/runs/{number}")))["finished_at"]:
        _pause(began)
    return _conclude(found)


def _path_of(reference: str, kind: str, form: str) -> str:
    project, _, name = reference.partition("/")
    if not (project and name):
        raise CommandFailed(f"`{reference}` is not {form}.")
    return f"{project_path(project)}/{kind}/{quote(name, safe='', errors='replace')}"


def _start(site: Site, path: str, document: dict[str, Any]) -> Any:
    headers = {"Idempotency-Key": uuid.uuid4().hex}
    try:
        return _persevere(partial(site.json, f"{path}/runs", body=document, headers=headers))
    except Refused as refusal:
        if refusal.errors[0].get("field") != "confirm":
            raise
        raise CommandFailed(f"{refusal.errors[0]['message']} If that is meant, add `--confirm`.") from None


def _param(text: str, defaults: dict[str, Any]) -> tuple[str, Any]:
    """The value is text if the default is, and else JSON."""
    name, equals, value = text.partition("=")
    if not equals:
        raise CommandFailed(f"`--param {text}` is not NAME=VALUE.")
    if isinstance(default := defaults.get(name, ""), str):
        return name, value
    try:
        return name, json.loads(value)
    except ValueError:
        if default is None:
            return name, value
        raise CommandFailed(f"The parameter `{name}` takes JSON like its default, `{json.dumps(default)}`.") from None


def _conclude(run: dict[str, Any]) -> int:
    for write in run.get("writes", ()):
        if write["note"]:
            _say(f"{write['dataset']}: {write['note']}")
    cause = run["error"] or run["reason"]
    _say(f"Run #{run['id']} {run['status']}{f': {cause}' if cause else '.'}")
    return 0 if run["status"] == "succeeded" else 1


class _Follower:
    def __init__(self, site: Site, run_id: int) -> None:
        self._site, self._path = site, f"/runs/{run_id}"
        self._attempt, self._offset, self._printed = 1, 0, 0

    def follow(self) -> dict[str, Any]:
        began = time.monotonic()
        told = None
        while True:
            # The run is read before its log, so the log of an attempt that has ended is whole.
            run = _persevere(partial(self._site.json, self._path))
            for attempt in run["attempts"][self._attempt - 1 :]:
                self._show(attempt)
            if run["finished_at"]:
                return run
            if run["reason"] and run["reason"] != told:
                _say(told := run["reason"])
            _pause(began)

    def _show(self, attempt: dict[str, Any]) -> None:
        _persevere(self._print_news)
        if not attempt["finished_at"]:
            return
        if attempt["status"] != "succeeded":
            _say(f"Attempt {attempt['number']} {attempt['status']}.")
        self._attempt, self._offset = self._attempt + 1, 0

    def _print_news(self) -> None:
        query = {"attempt": self._attempt, "offset": self._offset}
        with self._site.open(f"{self._path}/log", "text/plain", query=query) as reply:
            # Offsets count the stored bytes, not these. So after a break, ask again and skip what was printed.
            received = 0
            while block := reply.read(_BLOCK):
                _write(block[max(self._printed - received, 0) :])
                received += len(block)
                self._printed = max(self._printed, received)
            self._offset, self._printed = max(int(reply.headers["X-Log-Size"]), self._offset), 0


def _write(block: bytes) -> None:
    try:
        sys.stdout.buffer.write(block)
        sys.stdout.buffer.flush()
    except OSError as error:
        raise ResultUnknown(f"Cannot write the log: {error.strerror}. The run goes on.") from None


def _persevere(call: Callable[[], T]) -> T:
    deadline = None
    while True:
        try:
            return call()
        except Outage as outage:
            if deadline is None:
                deadline = time.monotonic() + PATIENCE_SECONDS
                _say(f"{outage} Trying again for {PATIENCE_SECONDS} s.")
            if time.monotonic() > deadline:
                raise ResultUnknown(f"{outage} The result is not known.") from None
            time.sleep(4 * POLL_SECONDS)


def _pause(began: float) -> None:
    """Between two looks. It grows with the wait, so that a short run is not followed by a longer pause."""
    time.sleep(min(POLL_SECONDS, _SHORTEST_PAUSE + (time.monotonic() - began) / 5))


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
