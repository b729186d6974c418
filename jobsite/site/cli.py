"""The `jobsite` command. Each subcommand imports what it needs when it runs, so that the light ones start at once."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from jobsite.site.client import CommandFailed
from jobsite.site.startup import OLDEST_POSTGRES, CannotStart

_INTERRUPTED = 130
# Each takes two file descriptors of its worker, and `select` handles only the first 1,024.
_MOST_SLOTS = 256
_COMMANDS = "jobsite.site.commands.site"
_BACKUP = "jobsite.site.commands.backup"
_PROJECTS = "jobsite.site.client.projects"
_RUNS = "jobsite.site.client.runs"
_FILES = "jobsite.site.commands.files"


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    # All that follows `manage` is Django's, --help included.
    options = {"call": (_COMMANDS, "manage"), "arguments": arguments[1:]}
    if arguments[:1] != ["manage"]:
        options = vars(parser().parse_args(arguments))
    module, function = options.pop("call")
    try:
        return getattr(import_module(module), function)(**options) or 0
    except (CannotStart, CommandFailed) as error:
        print("jobsite:", *str(error).split(), file=sys.stderr)
        return getattr(error, "exit_code", 1)
    except KeyboardInterrupt:
        return _INTERRUPTED


class _Version(argparse.Action):
    """argparse's own would look it up for every command."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(version("jobsite"))
        parser.exit()


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(prog="jobsite", description="Build, schedule and watch a team's data jobs.")
    root.add_argument("--version", action=_Version, nargs=0, default=argparse.SUPPRESS, help="Print Jobsite's version.")
    commands = root.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, summary: str, call: tuple[str, str] | None = None) -> argparse.ArgumentParser:
        subparser = commands.add_parser(name, help=summary, description=summary)
        subparser.set_defaults(call=call or (_COMMANDS, name))
        return subparser

    up = command("up", "Run the whole site: database, web server, clock and workers.")
    web = command("web", "Run only a web server.")
    command("clock", "Run only a clock, which starts what is due.")
    worker = command("worker", "Run only the workers of one node pool.")
    for server in (up, web):
        server.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
        server.add_argument("--port", type=_port, default=8000, help="0 picks a free one (default: %(default)s)")
    for runner in (up, worker):
        slots = f"runs at once, up to {_MOST_SLOTS} (default: one for each core, and at least 4)"
        runner.add_argument("--slots", type=_slots, help=slots)
    up.add_argument("--demo", action="store_true", help="load the demo project, if this is the first start")
    worker.add_argument("--pool", default="default", help="the node pool to serve (default: %(default)s)")

    token = command("token", "Print a new API token, whether or not the site is running.")
    token.add_argument("username", metavar="USERNAME", help="the user whose roles it has")

    link = command("login-link", "Print a link that logs a user in once, within 15 minutes.", (_COMMANDS, "login_link"))
    link.add_argument("username", metavar="USERNAME", help="such as admin; it needs no password or single sign-on")

    backup = command("backup", "Write the database, data and keys to one file.", (_BACKUP, "backup"))
    backup.add_argument("file", metavar="FILE", help="where to write it, or - for standard output")
    backup.add_argument("--replace", action="store_true", help="take the place of FILE, once the new one is whole")

    restore = command("restore", "Make a site from a backup, in an empty home.", (_BACKUP, "restore"))
    restore.add_argument("file", metavar="FILE", help="a backup, or - for standard input")
    restore.add_argument("--check", action="store_true", help="only read the file, and check that it is whole")
    restore.add_argument("--hold", action="store_true", help="a copy to look at: it starts no run and sends no alert")
    restore.add_argument("--postgres", metavar="MAJOR", type=_major, help="the version for the private database")

    rotate = command("rotate-key", "Encrypt all secrets afresh, with a new key.", (_BACKUP, "rotate_key"))
    rotate.add_argument("--old-key-lost", action="store_true", help="erase the secrets that no key here can read")

    spl = command("spl", "Run an SPL rule over JSON lines, with no server.", ("transformations.spl.command", "main"))
    spl.add_argument("rule", metavar="RULE", help="the rule's text, in quotes")
    spl.add_argument("file", metavar="FILE", nargs="?", type=Path, help="one event a line (default: standard input)")

    export = command("export", "Print a project as YAML, without secret values.", (_PROJECTS, "export"))
    export.add_argument("project", metavar="PROJECT", help="its name, as in its address")
    export.add_argument("--to", metavar="FOLDER", type=Path, help="write it there, with the schema for editors")

    apply = command("apply", "Make a project match YAML files: all of it, or nothing.", (_PROJECTS, "apply"))
    check = command("check", "Check YAML files, with no site.", (_FILES, "check"))
    for reader in (apply, check):
        reader.add_argument(
            "paths", metavar="FILE", nargs="+", help="a file, a folder of them, or - for standard input"
        )
        values = "a YAML file of values for ${var:NAME}; of several, the last one wins"
        reader.add_argument("--vars", dest="variables", metavar="FILE", action="append", default=[], help=values)
    apply.add_argument("--project", type=_given, help="instead of the one that the files name")
    apply.add_argument("--dry-run", action="store_true", help="check, show the difference, and change nothing")
    apply.add_argument("--prune", action="store_true", help="delete what the files lack, unless it holds data")
    apply.add_argument("--branch", metavar="NAME", default="main", help="save the workflows there; main stays as it is")
    pinned = "the Git ref for jobs of the project's repository"
    apply.add_argument("--ref", metavar="COMMIT", type=_given, help=pinned)
    changed = "what was changed on the site; by default a terminal is asked, and otherwise it is overwritten"
    apply.add_argument("--overwrite", action="store_const", const=True, help=f"overwrite {changed}")
    apply.add_argument("--no-overwrite", dest="overwrite", action="store_const", const=False, help="fail instead")

    taken = command("import", "Print another scheduler's jobs as YAML, with no site.", (_FILES, "import_jobs"))
    taken.add_argument("kind", metavar="KIND", choices=["crontab"], help="crontab")
    taken.add_argument("file", metavar="FILE", help="a file, or - for standard input, as in `crontab -l |`")
    taken.add_argument(
        "--system", action="store_true", help="its lines name a user, as in /etc/crontab and /etc/cron.d"
    )
    zone = "that of the machine that it ran on (default: this one's)"
    taken.add_argument("--timezone", metavar="ZONE", type=_given, help=zone)
    taken.add_argument("--project", type=_given, help="the project to name in the YAML")

    run = command("run", "Start a run of a job, and print its id.", (_RUNS, "run"))
    run.add_argument("job", metavar="PROJECT/JOB", help="such as sales/load-orders")
    run.add_argument("--wait", action="store_true", help="print its log, exit with its result; Ctrl-C leaves it going")
    typed = "text if the parameter's default is text, and else JSON; repeat it for more"
    run.add_argument("--param", dest="params", metavar="NAME=VALUE", action="append", default=[], help=typed)
    run.add_argument("--branch", default="main", help="run that branch's version (default: %(default)s)")
    run.add_argument("--development", action="store_true", help="run in development mode")
    run.add_argument("--logical-time", metavar="TIME", help="ISO 8601; in UTC if it has no offset (default: now)")
    run.add_argument("--confirm", action="store_true", help="go ahead even if rows are doubled, replaced or dropped")

    build = command("build", "Run a schedule now, and print its build's id.", (_RUNS, "build"))
    build.add_argument("schedule", metavar="PROJECT/SCHEDULE", help="such as sales/nightly")
    build.add_argument("--wait", action="store_true", help="name each job as it ends, and exit with the build's result")
    build.add_argument("--branch", type=_given, help="build the schedule's targets on that branch instead")

    for client in (export, apply, run, build):
        client.epilog = "JOBSITE_URL names the site, and JOBSITE_TOKEN holds an API token."

    command("manage", "Run one of Django's commands, such as `changepassword admin`.")
    return root


def _given(text: str) -> str:
    """An unset shell variable must not pass for an option that was left out."""
    if not text.strip():
        raise argparse.ArgumentTypeError("it is empty; give a value, or leave the option out")
    return text


def _port(text: str) -> int:
    return _whole_number(text, range(65_536))


def _slots(text: str) -> int:
    return _whole_number(text, range(1, _MOST_SLOTS + 1))


def _major(text: str) -> int:
    return _whole_number(text, range(OLDEST_POSTGRES, 100))


def _whole_number(text: str, allowed: range) -> int:
    if not text.isdecimal() or int(text) not in allowed:
        raise argparse.ArgumentTypeError(f"`{text}` is not a whole number from {allowed[0]} to {allowed[-1]}")
    return int(text)
