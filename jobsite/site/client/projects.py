"""`jobsite export` and `jobsite apply`."""

import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from jobsite.site.client import CommandFailed
from jobsite.site.client.calls import Outage, Refused, Site, in_words, project_path
from jobsite.site.client.runs import await_survey
from jobsite.site.client.sources import Problem, Sources

SCHEMA_FILE = "jobsite.schema.json"
NOTHING_THERE = "The files hold nothing to apply. In a folder, their names must end in `.yaml` or `.yml`."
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


def apply(
    paths: Sequence[str], variables: Sequence[str], project: str | None, overwrite: bool | None, **options: Any
) -> int:
    site, sources = Site(), Sources(paths, variables)
    problems, target = sources.problems, project or sources.project
    if not sources.is_whole or (problems and not target):
        return report_problems(problems)
    if not (sources.body or sources.project):
        raise CommandFailed(NOTHING_THERE)
    if not target:
        raise CommandFailed("Name the project, with `project:` in a file or with --project.")
    # Files with problems of their own are still sent, as a dry run, so that one go reports everything.
    query = options | {"dry_run": options["dry_run"] or bool(problems), "written_for": sources.project}
    query = {key: value for key, value in query.items() if value is not None}
    try:
        result = _send(site, sources, f"{project_path(target)}/apply", query, overwrite)
    except Refused as refusal:
        own = [error for error in refusal.errors if not (problems and sources.follows_from_a_problem(error))]
        problems += [pinned(sources, error) for error in own]
    except Outage as outage:
        raise CommandFailed(f"{outage} It applied either everything or nothing, and is safe to repeat.") from None
    if problems:
        return report_problems(problems)
    _report_result(sources, target + ("" if options["branch"] == "main" else f" on {options['branch']}"), result)
    # So that a build which follows knows their tables.
    return max((await_survey(site, run) for run in result["runs"]), default=0)


def _send(site: Site, sources: Sources, path: str, query: dict[str, Any], overwrite: bool | None) -> Any:
    """What was changed on the site is named before it is overwritten. A person at a terminal is asked."""
    send = partial(site.json, path, body=sources.body, timeout=None)
    try:
        return send(query=query | {"overwrite": query["dry_run"] and overwrite is not False})
    except Refused as refusal:
        *lost, last = refusal.errors
        if last.get("field") != "overwrite":
            raise
    print(*(pinned(sources, each, "warning: ") for each in lost), sep="\n", file=sys.stderr)
    if overwrite is None and sys.stdin.isatty():
        print("Overwrite that? [y/N] ", end="", file=sys.stderr, flush=True)
        overwrite = sys.stdin.readline().strip().lower() in ("y", "yes")
    if overwrite is False:
        raise CommandFailed("Nothing was changed. Bring those changes into the files, or apply with --overwrite.")
    result = send(query=query)
    return result | {"warnings": [each for each in result["warnings"] if each not in lost]}


def pinned(sources: Sources, error: Mapping[str, str], label: str = "") -> Problem:
    return Problem(*sources.place_of(error), label + in_words(error))


def report_problems(problems: list[Problem], ending: str = " Nothing was changed.") -> int:
    summary = f"{len(problems)} error{'s' * (len(problems) > 1)}.{ending}"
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
        print(pinned(sources, warning, "warning: "), file=sys.stderr)
    counts = Counter(change["action"] for change in result["changes"])
    summary = ", ".join(f"{counts[action]} {word}" for action, word in words.items() if counts[action])
    ending = " This was a dry run." if result["dry_run"] else ""
    print(f"Project {project}: {summary or 'no changes'}, {result['unchanged']} unchanged.{ending}")
