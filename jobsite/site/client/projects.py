"""`jobsite export` and `jobsite apply`."""

import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from jobsite.site.client import CommandFailed
from jobsite.site.client.calls import Outage, Refused, Site, in_words, project_path
from jobsite.site.client.sources import Problem, Sources

SCHEMA_FILE = "jobsite.schema.json"
_DONE = {"create": "created", "update": "updated", "delete": "deleted"}


def export(project: str, to: Path | None) -> None:
    site = Site()
    text = _download(site, f"{project_path(project)}/export", "application/yaml")
    if to is None:
        sys.stdout.buffer.write(text)
        return
    schema = _download(site, f"/{SCHEMA_FILE}", "application/json")
    try:
        to.mkdir(parents=True, exist_ok=True)
        (to / f"{project}.yaml").write_bytes(text)
        (to / SCHEMA_FILE).write_bytes(schema)
    except OSError as error:
        raise CommandFailed(f"Cannot write `{error.filename}`: {error.strerror}.") from None
    print(f"Wrote {to / project}.yaml and {to / SCHEMA_FILE}.")


def _download(site: Site, path: str, content_type: str) -> bytes:
    with site.open(path, content_type) as reply:
        return reply.read()


def apply(paths: Sequence[str], project: str | None, dry_run: bool, prune: bool) -> int:
    site, sources = Site(), Sources(paths)
    problems, target = sources.problems, project or sources.project
    if not sources.is_whole or (problems and not target):
        return _report_problems(problems)
    if not (sources.body or sources.project):
        raise CommandFailed("The files hold nothing to apply. In a folder, their names must end in `.yaml` or `.yml`.")
    if not target:
        raise CommandFailed("Name the project, with `project:` in a file or with --project.")
    # Files with problems of their own are still sent, as a dry run, so that one go reports everything.
    query = {"dry_run": dry_run or bool(problems), "prune": prune, "written_for": sources.project or ""}
    try:
        result = site.json(f"{project_path(target)}/apply", query=query, body=sources.body, timeout=None)
    except Refused as refusal:
        own = [error for error in refusal.errors if not (problems and sources.follows_from_bad_syntax(error))]
        problems += [_pinned(sources, error) for error in own]
    except Outage as outage:
        raise CommandFailed(f"{outage} It applied either everything or nothing, and is safe to repeat.") from None
    if problems:
        return _report_problems(problems)
    _report_result(sources, target, result)
    return 0


def _pinned(sources: Sources, error: Mapping[str, str], label: str = "") -> Problem:
    return Problem(*sources.place_of(error), label + in_words(error))


def _report_problems(problems: list[Problem]) -> int:
    summary = f"{len(problems)} error{'s' * (len(problems) > 1)}. Nothing was changed."
    print(*sorted(problems), summary, sep="\n", file=sys.stderr)
    return 1


def _report_result(sources: Sources, project: str, result: dict[str, Any]) -> None:
    words = {action: f"to {action}" for action in _DONE} if result["dry_run"] else _DONE
    for change in result["changes"]:
        print(f"{words[change['action']].capitalize()}: {change['kind']} {change['name']}")
        for line in change["difference"]:
            print(f"    {line}")
    sys.stdout.flush()
    for warning in result["warnings"]:
        print(_pinned(sources, warning, "warning: "), file=sys.stderr)
    counts = Counter(change["action"] for change in result["changes"])
    summary = ", ".join(f"{counts[action]} {word}" for action, word in words.items() if counts[action])
    ending = " This was a dry run." if result["dry_run"] else ""
    print(f"Project {project}: {summary or 'no changes'}, {result['unchanged']} unchanged.{ending}")
