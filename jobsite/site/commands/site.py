"""The subcommands that need a site. Modules with models can be imported only once Django is set up."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from jobsite.core.home import Home
from jobsite.core.variables import use_drain_time_of
from jobsite.site.commands.address import listen
from jobsite.site.startup import CannotStart
from jobsite.site.startup.django_setup import connect, load_django
from jobsite.site.startup.homes import HomeInUse, hold, open_home, private_database
from jobsite.site.startup.postgres import Postgres

_NEED_NO_MODELS = {"check", "dbshell", "help", "--help", "migrate", "shell", "showmigrations", "sqlmigrate"}


def up(host: str, port: int, slots: int | None, demo: bool) -> None:
    with open_home() as home, hold(home), listen(host, port) as listener, private_database(home, slots) as database:
        load_django()
        from jobsite.site.commands import parts

        _connect(database)
        if home.on_hold_file.exists():
            print(_on_hold(home))
            parts.serve_web(listener)
        else:
            parts.serve_all(listener, database, slots, demo)


def web(host: str, port: int) -> None:
    use_drain_time_of("web")
    with listen(host, port) as listener, _running_site():
        from jobsite.site.commands import parts

        parts.serve_web(listener)


def clock() -> None:
    with _running_site(acting=True):
        from jobsite.site.commands import parts

        parts.serve_clock()


def worker(pool: str, slots: int | None) -> None:
    use_drain_time_of("worker")
    with _running_site(acting=True):
        from jobsite.site.commands import parts

        parts.serve_worker(pool, slots)


def token(username: str) -> None:
    require_site()
    with current_site():
        from jobsite.site.commands.accounts import issue_token

        print(issue_token(username))


def login_link(username: str) -> None:
    require_site()
    with current_site():
        from jobsite.site.commands.accounts import issue_login_link

        print(issue_login_link(username))


def manage(arguments: list[str]) -> None:
    with any_site():
        from django.core.management import execute_from_command_line

        from jobsite.site.backup.keys import note_key_in_use
        from jobsite.site.backup.upgrades import is_behind, refuse_behind

        if not is_behind():
            note_key_in_use()
        elif not _NEED_NO_MODELS.intersection(arguments[:1] or ["help"]):
            refuse_behind()
        execute_from_command_line(["jobsite manage", *arguments])


def require_site() -> None:
    home = Home.from_environment()
    if not (os.environ.get("DATABASE_URL") or os.access(home.database_url_file, os.R_OK)):
        raise CannotStart(
            f"There is no site in `{home.path}` that this user can open. "
            "Run `jobsite up` first, or set JOBSITE_HOME or DATABASE_URL."
        )


@contextmanager
def _running_site(acting: bool = False) -> Iterator[None]:
    """For a part, whose database is somebody else's to run."""
    require_site()
    with open_home() as home:
        if acting and home.on_hold_file.exists():
            raise CannotStart(_on_hold(home))
        load_django()
        _connect()
        yield


@contextmanager
def any_site(any_key: bool = False) -> Iterator[None]:
    """For a short command, which runs the private database itself if nobody else does."""
    with open_home() as home, ExitStack() as stack:
        database = None
        if not os.environ.get("DATABASE_URL"):
            with suppress(HomeInUse):
                stack.enter_context(hold(home))
                database = stack.enter_context(private_database(home))
        load_django()
        _connect(database, any_key)
        yield


@contextmanager
def current_site() -> Iterator[None]:
    """Likewise, for one that uses today's models."""
    with any_site():
        from jobsite.site.backup.upgrades import refuse_behind

        refuse_behind()
        yield


def _connect(private: Postgres | None = None, any_key: bool = False) -> None:
    from jobsite.site.backup.keys import name_connections
    from jobsite.site.backup.upgrades import refuse_misfit

    name_connections()
    connect(private)
    refuse_misfit(any_key)


def _on_hold(home: Home) -> str:
    return f"This copy is on hold, and runs no clock or worker. To put it to work, delete `{home.on_hold_file}`."
