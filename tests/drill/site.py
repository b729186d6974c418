"""The drill's site: a PostgreSQL and two of each part, every one in a home of its own."""

import os
import re
import secrets
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import psutil
import psycopg
from psycopg.rows import namedtuple_row

from jobsite.core.home import Home
from jobsite.core.launcher.linux import adopt_orphans, die_with_parent
from jobsite.site.startup.postgres import Postgres
from tests.running_site import JOBSITE, WAIT_SECONDS, environment_without_settings, is_gone
from tests.servers import HOST, free_port, login_of

LEASE_SECONDS = 4
SETTINGS = {
    "LEASE_SECONDS": LEASE_SECONDS,
    "STOP_GRACE_SECONDS": 1,
    "DRAIN_SECONDS": 1,
    "SWEEP_INTERVAL_SECONDS": 5,
    # Well above the longest freeze.
    "SWEEP_GRACE_SECONDS": 10 * LEASE_SECONDS,
    # The jobs ask for far more than they use, and both workers count as one machine.
    "WORKER_MEMORY_MB": 100_000,
}
COMMANDS = {"web": ["web", "--port", "0"], "clock": ["clock"], "worker": ["worker", "--slots", "2"]}
# So that a copy of the project drills its own code, whichever is installed.
CHECKOUT = Path(__file__).resolve().parents[2]


def descendants(process=None):
    """The live ones. The drill adopts orphans, so its own are all that it has started, and nothing else."""
    with suppress(psutil.NoSuchProcess):
        return [each for each in (process or psutil.Process()).children(recursive=True) if not is_gone(each)]
    return []


def having(processes, condition):
    found = []
    for process in processes:
        with suppress(psutil.Error):
            found += [process] if condition(process) else []
    return found


def send(processes, number):
    """psutil refuses a pid that has passed to another process."""
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


class Part:
    """One `jobsite web`, `clock` or `worker`."""

    def __init__(self, kind, number, folder, env):
        self.kind, self.name = kind, f"{kind}-{number}"
        self.home, self.log = folder / self.name, folder / f"{self.name}.log"
        self.env = env | {"JOBSITE_HOME": str(self.home), "PGAPPNAME": self.name}
        self.process = None
        self._log_start = 0

    def start(self):
        with self.log.open("ab") as log:
            self._log_start = log.tell()
            self.process = psutil.Popen(
                [JOBSITE, *COMMANDS[self.kind]],
                env=self.env,
                cwd=self.log.parent,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                preexec_fn=die_with_parent,
            )

    def is_running(self):
        return self.process is not None and self.process.poll() is None

    def output(self):
        """Since its last start."""
        return self.log.read_bytes()[self._log_start :].decode(errors="replace")

    def url(self):
        """None unless it listens, as by then its port may be somebody else's."""
        announced = self.process and not is_gone(self.process) and re.search(r"running at (\S+)\n", self.output())
        return announced[1] if announced else None

    def launchers(self):
        """Fork servers, keepers and Python jobs."""
        return having(descendants(), lambda each: f"{self.home}/launcher/" in " ".join(each.cmdline()))

    def everything(self):
        """All that would run on its machine."""
        roots = [self.process, *self.launchers()]
        return list({each.pid: each for root in roots for each in (root, *descendants(root))}.values())


class Database:
    name = kind = "database"

    def __init__(self, folder):
        self.home = Home(folder / self.name)
        self.home.path.mkdir()
        # Only processes are killed, so what it has written is safe. Syncing would make each recovery take seconds.
        settings = {"max_connections": 200, "shared_buffers": "32MB", "fsync": "off"}
        self._port = free_port()
        self.server = Postgres(self.home, settings | {"listen_addresses": HOST, "port": self._port})
        self.process = None

    def start(self):
        self.server.start()
        self.server.wait_until_ready()
        self.process = psutil.Process(int((self.home.postgres / "data/postmaster.pid").read_text().split()[0]))

    def is_running(self):
        return self.server.is_running()

    def everything(self):
        return [self.process, *descendants(self.process)]

    def url(self):
        """A socket's name has the port in it."""
        return self.home.database_url().replace(":5432/", f":{self._port}/")

    def connect(self):
        return psycopg.connect(self.url(), autocommit=True, row_factory=namedtuple_row)

    def shop_settings(self):
        """For a connection whose queries meet the faults too."""
        return login_of(self.home, self._port)


class Site:
    def __init__(self, folder):
        self.folder, self.data = folder, folder / "data"
        self.database = Database(folder)
        self.parts = []

    def start(self):
        """On the main thread, like every later start: a child dies with the thread that started it."""
        adopt_orphans()
        self.database.start()
        env = environment_without_settings() | {f"JOBSITE_{name}": str(value) for name, value in SETTINGS.items()}
        env |= {"DATABASE_URL": self.database.url(), "JOBSITE_DATA": str(self.data)}
        env |= {"JOBSITE_SECRET_KEY": secrets.token_urlsafe(48), "JOBSITE_ADMIN_PASSWORD": secrets.token_urlsafe()}
        env |= {"PYTHONPATH": str(CHECKOUT), "no_proxy": "*"}
        self.parts = [Part(kind, number, self.folder, env) for kind in COMMANDS for number in (1, 2)]
        for part in self.parts:
            part.start()
        wait_until(self._is_up, "The web servers did not start")

    def _is_up(self):
        for part in self.parts:
            assert part.is_running(), f"{part.name} ended as it started:\n{part.output()}"
        return len(self.urls()) == 2

    def of_kind(self, kind):
        return [each for each in (*self.parts, self.database) if each.kind == kind]

    def urls(self):
        return list(filter(None, (web.url() for web in self.of_kind("web"))))

    def collect_orphans(self):
        """The exit codes of the parts themselves are left for those who started them."""
        started = [each.process for each in (*self.parts, self.database)]
        for child in psutil.Process().children():
            if child.pid not in {process.pid for process in started} and is_gone(child):
                os.waitpid(child.pid, os.WNOHANG)

    def token(self):
        command, env = [JOBSITE, "token", "admin"], self.parts[0].env
        return subprocess.check_output(command, env=env, text=True, timeout=WAIT_SECONDS).strip()

    def stop(self):
        """As an operator would. Gives the command lines of the processes that outlast that, and kills them."""
        send(descendants(), signal.SIGCONT)
        running = [part.process for part in self.parts if part.is_running()]
        send(running, signal.SIGTERM)
        psutil.wait_procs(running, WAIT_SECONDS / 2)
        self.database.server.stop()
        with suppress(TimeoutError):
            wait_until(lambda: not descendants(), "Processes are left", 10)
        left = descendants()
        names = [" ".join(each.as_dict(["cmdline"])["cmdline"] or [str(each.pid)]) for each in left]
        send(left, signal.SIGKILL)
        return names


def wait_until(condition, complaint, seconds=WAIT_SECONDS):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"{complaint} within {seconds:g} s.")
        time.sleep(0.25)
