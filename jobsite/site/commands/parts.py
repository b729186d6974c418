"""Running a site's parts. They are forked from one process that has loaded everything, and share its memory."""

import gc
import logging
import select
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing import current_process

from django.apps import apps
from django.conf import settings
from django.db.models.functions import Now
from django.urls import reverse

from jobs.runs.models import Attempt
from jobs.workspaces import standby
from jobsite.core.access.models import User
from jobsite.core.database import OUTAGES, limit_stalls, persevere
from jobsite.core.faults import Refusal
from jobsite.core.launcher import remove_tree
from jobsite.core.workers.cluster import DEFAULT_SLOTS, new_worker, serve_pool
from jobsite.core.workers.models import DEFAULT_POOL, Worker
from jobsite.core.workers.presence import present
from jobsite.core.workers.processes import StopRequest, Supervisor
from jobsite.core.workers.site_launcher import launcher
from jobsite.site import demo
from jobsite.site.backup.upgrades import FitWatch, migrated
from jobsite.site.commands import accounts
from jobsite.site.commands.web_server import WebServer
from jobsite.site.startup import CannotStart
from jobsite.site.startup.homes import is_running
from jobsite.site.startup.postgres import Postgres
from jobsite.site.startup.spare import tend_spare
from jobsite.site.subjects import subject_modules
from jobsite.site.system.data_folder import check_data_folder
from jobsite.site.system.models import ClockProcess
from jobsite.site.system.pulse import Pulse
from schedules import clock

logger = logging.getLogger(__name__)

_WATCH_SECONDS = 0.5
_RETRY_SECONDS = 5
# On top of what a worker gives its runs, so that it ends them itself.
_STOP_MARGIN_SECONDS = 5


def serve_all(listener: socket.socket, database: Postgres | None, slots: int | None, demo: bool) -> None:
    current_process().name = "up"
    login = _set_up(demo)
    supervisor = Supervisor(
        {
            "web": lambda: WebServer(listener).run(),
            "clock": _run_clock,
            "worker": partial(_run_worker, DEFAULT_POOL, slots),
        }
    )
    with _supervising(supervisor, login) as stop:
        if settings.HOME.demo_due_file.exists():
            print("Loading the demo project.", flush=True)
            supervisor.run_once("demo", _load_demo)
        check = FitWatch()
        while not stop:
            if database:
                _revive(database, stop)
            check()
            supervisor.tend(stop, _WATCH_SECONDS)


def serve_web(listener: socket.socket) -> None:
    current_process().name = "web"
    login = _set_up(demo=False)
    supervisor = Supervisor({"web": lambda: WebServer(listener).run()})
    with _supervising(supervisor, login) as stop:
        check = FitWatch()
        while not stop:
            check()
            supervisor.tend(stop, _WATCH_SECONDS)


def serve_clock() -> None:
    current_process().name = "clock"
    _migrate()
    with _loaded():
        _run_clock(FitWatch())


def serve_worker(pool: str, slots: int | None) -> None:
    current_process().name = "worker"
    _migrate()
    with _loaded():
        try:
            _run_worker(pool, slots, FitWatch())
        except Refusal as refusal:
            raise CannotStart(refusal) from refusal


def _run_clock(check: Callable[[], object] = lambda: None) -> None:
    stop, row = StopRequest(), ClockProcess()
    chores = [duty for module in subject_modules("duties") for duty in module.DUTIES]
    with present(row):
        logger.info("The clock is running.")
        clock.serve(stop, chores, partial(Pulse, row), check)
    logger.info("The clock has stopped.")


def _run_worker(pool: str, slots: int | None, check: Callable[[], object] = lambda: None) -> None:
    stop, worker = StopRequest(), new_worker(pool, slots or DEFAULT_SLOTS)
    with present(worker):
        try:
            serve_pool(worker, stop, check)
        finally:
            # Its slots are gone, so a run that one could not end need not wait out its lease.
            with suppress(*OUTAGES):
                Attempt.objects.filter(worker=worker, finished_at=None).update(lease_until=Now())
    logger.info("The worker has stopped.")


def _migrate() -> None:
    with migrated():
        check_data_folder()


def _set_up(demo: bool) -> str:
    """Gives the line that says how to log in."""
    with migrated() as new:
        check_data_folder()
        if new and demo:
            settings.HOME.demo_due_file.touch()
        return accounts.create_admin() if new else accounts.login_reminder()


@contextmanager
def _loaded() -> Iterator[None]:
    """Import what every fork would otherwise import for itself, and leave no launcher server behind."""
    reverse("health")
    subject_modules("tasks")
    for model in apps.get_models():
        # Fills the ORM's caches of fields and lookups.
        str(model._base_manager.filter(pk__isnull=False).query)
    # Otherwise each fork's collector would write to, and so copy, every page of the heap.
    gc.freeze()
    logging.captureWarnings(True)
    limit_stalls()
    for earlier in settings.HOME.launcher.parent.glob("*"):
        if not is_running(earlier.name):
            remove_tree(earlier)
    standby.tidy()
    try:
        yield
    finally:
        launcher().shutdown()
        remove_tree(settings.HOME.launcher)


@contextmanager
def _supervising(supervisor: Supervisor, login: str) -> Iterator[StopRequest]:
    with _loaded():
        stop = StopRequest()
        try:
            supervisor.tend(stop, 0)
            print(f"Jobsite is running at {settings.SITE_URL}\n{login}\nPress Ctrl-C to stop.", flush=True)
            yield stop
        finally:
            margin = settings.STOP_GRACE_SECONDS + _STOP_MARGIN_SECONDS
            # Pages and ticks go on while runs finish.
            supervisor.stop(stop, margin, "worker")
            supervisor.stop(stop, margin)


def _revive(database: Postgres, stop: StopRequest) -> None:
    tend_spare(settings.HOME)
    if database.is_running():
        return
    logger.warning("The database ended; starting it again. Its logs are in `%s`.", settings.HOME.postgres)
    try:
        database.start()
        database.wait_until_ready()
    except (CannotStart, OSError) as error:
        logger.error("%s", error)
        select.select([stop], [], [], _RETRY_SECONDS)


def _load_demo() -> None:

    while not persevere(Worker.objects.live().exists):
        time.sleep(0.1)
    demo.load(User.objects.get(username=accounts.ADMIN))
    settings.HOME.demo_due_file.unlink()
    print("The demo project is ready.", flush=True)
