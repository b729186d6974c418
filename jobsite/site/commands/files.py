"""`jobsite check` and `jobsite import`, which need no site. Modules with models wait until Django is set up."""

import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import tzlocal

from jobsite.site.client import CommandFailed
from jobsite.site.client.projects import NOTHING_THERE, pinned, report_problems
from jobsite.site.client.sources import Problem, Sources
from jobsite.site.client.variables import with_variables_escaped
from jobsite.site.startup.django_setup import load_django


def check(paths: Sequence[str], variables: Sequence[str]) -> int:
    sources = Sources(paths, variables, reads_environment=False)
    problems = sources.problems
    if not sources.is_whole:
        return report_problems(problems, "")
    if not (sources.body or sources.project):
        raise CommandFailed(NOTHING_THERE)
    _load_without_site()
    from jobsite.site.as_code import without_site

    errors, warnings = (
        [fault.as_dict() for fault in found if not sources.follows_from_a_problem(fault.as_dict())]
        for found in without_site.check(sources.project or "", sources.body)
    )
    for warning in sorted(pinned(sources, each, "warning: ") for each in warnings):
        print(warning, file=sys.stderr)
    if problems := problems + [pinned(sources, error) for error in errors]:
        return report_problems(problems, "")
    count = sum(len(entries) for key, entries in sources.body.items() if key not in ("project", "git"))
    print(f"No errors in {count} object{'s' * (count != 1)}.")
    return 0


def import_jobs(kind: str, file: str, system: bool, timezone: str | None, project: str | None) -> int:
    try:
        text = (sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes()).decode("utf-8-sig")
    except OSError as error:
        raise CommandFailed(f"Cannot read `{file}`: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise CommandFailed(f"`{file}` is not UTF-8 text. Save it as UTF-8.") from None
    _load_without_site()
    from jobsite.site.as_code.crontab import Crontab
    from jobsite.site.as_code.yaml_text import as_text

    found = Crontab(text, timezone or tzlocal.get_localzone_name() or "UTC", has_users=system)
    if found.jobs:
        document = {"project": project, "secrets": found.secrets, "jobs": found.jobs}
        print(
            with_variables_escaped(as_text({key: part for key, part in document.items() if part})), end="", flush=True
        )
    for line, message in found.notes:
        print(Problem("(standard input)" if file == "-" else file, line, message), file=sys.stderr)
    if not found.jobs:
        raise CommandFailed(f"No job of the {kind} could be carried over.")
    summary = f"Jobs: {len(found.jobs)}. Lines left out: {found.lost_jobs}."
    print(summary, "Give a job `active: true` once cron no longer runs it.", file=sys.stderr)
    return 0


def _load_without_site() -> None:
    """Whatever site this machine has or names, nothing of it is read or made."""
    for name in [name for name in os.environ if name.startswith("JOBSITE_") or name == "DATABASE_URL"]:
        if name != "JOBSITE_LOCAL_GIT_FOLDERS":
            del os.environ[name]
    with tempfile.TemporaryDirectory() as home:
        # Which folders a site allows is for that site to say.
        os.environ.setdefault("JOBSITE_LOCAL_GIT_FOLDERS", "/")
        os.environ.update(JOBSITE_HOME=home, JOBSITE_SECRET_KEY="no site, so nothing to sign or encrypt")
        load_django()
