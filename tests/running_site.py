"""A real `jobsite up` for browser and fault tests.

`site` is shared by the tests that do no harm, each in a project of its own. `start_site(...)` gives a test its own.
"""

import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path

import httpx
import psutil
import pytest

from jobsite.core.launcher import remove_tree
from jobsite.core.launcher.linux import die_with_parent
from tests.template_home import copy_database_into

JOBSITE = Path(sys.executable).with_name("jobsite")
WAIT_SECONDS = 120
_running = []


class Site:
    """`Site(demo=True, slots=2, env={"JOBSITE_LEASE_SECONDS": "2"})`, as a context manager, which also deletes it.

    It starts with a migrated database, unless it is `fresh` or is given a home, a key or a database.
    """

    def __init__(self, *arguments, slots=None, demo=False, env=None, program=JOBSITE, fresh=False):
        self.folder = Path(tempfile.mkdtemp(prefix="jobsite-site-"))
        self.env = environment_without_settings()
        self.env |= {"JOBSITE_HOME": str(self.folder / "home"), "JOBSITE_ADMIN_PASSWORD": "the admin's own"}
        self.env["JOBSITE_DRAIN_SECONDS"] = "3"
        self.env |= {name: str(value) for name, value in (env or {}).items()}
        self.home = Path(self.env["JOBSITE_HOME"])
        self.admin_password = self.env["JOBSITE_ADMIN_PASSWORD"]
        if not (fresh or {"JOBSITE_HOME", "JOBSITE_SECRET_KEY", "DATABASE_URL"} & set(env or {})):
            copy_database_into(self.home)
        self.port = 0
        self.process = None
        self._arguments = [*arguments, *(["--slots", str(slots)] if slots else []), *(["--demo"] if demo else [])]
        self._program = program
        self._log = self.folder / "output"
        self._log.touch()
        self._started = []

    def __enter__(self):
        _running.append(self)
        with ExitStack() as on_failure:
            on_failure.push(self)
            self.start()
            on_failure.pop_all()
        return self

    def __exit__(self, *_):
        try:
            self.stop()
        finally:
            _running.remove(self)
            remove_tree(self.home)
            remove_tree(self.folder)

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def output(self):
        """All that the site's processes have printed."""
        return self._log.read_text(errors="replace")

    @cached_property
    def token(self):
        return self.command("token", "admin", check=True).stdout.strip()

    @cached_property
    def api(self):
        headers = {"Authorization": f"Bearer {self.token}"}
        return httpx.Client(base_url=f"{self.url}/api/v1", headers=headers, timeout=WAIT_SECONDS, trust_env=False)

    def start(self, *arguments):
        """Start `jobsite up`, on the port that it had before, and wait until work can run."""
        seen = len(self.output)
        self.process = self.start_part("up", "--port", str(self.port), *self._arguments, *arguments)

        def announced():
            assert self.process.poll() is None, f"The site ended as it started:\n{self.output}"
            return re.search(r"running at (\S+)", self.output[seen:])

        address = httpx.URL(self.wait_for(announced)[1])
        self.port = self.port or address.port
        self.wait_for(self.is_healthy)

    def stop(self):
        """SIGTERM to the parts that were started by hand and then to `up`, frozen or not. The home stays."""
        if api := vars(self).pop("api", None):
            api.close()
        for process in sorted(self._started, key=lambda started: started is self.process):
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGCONT)
                process.terminate()
                try:
                    process.wait(WAIT_SECONDS)
                finally:
                    process.kill()

    def kill(self):
        """SIGKILL to `up` and all its processes, the database included. `start` then has to recover."""
        for process in [psutil.Process(self.process.pid), *psutil.Process(self.process.pid).children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()

    def start_part(self, *arguments, env=None, program=None):
        """`start_part("worker", "--pool", "big")`: a Popen that leads its own process group and stops with the site."""
        with self._log.open("ab") as log:
            process = subprocess.Popen(
                [program or self._program, *arguments],
                env=self.env | (env or {}),
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                preexec_fn=die_with_parent,
            )
        self._started.append(process)
        return process

    def command(self, *arguments, env=None, **options):
        """Run `jobsite ARGUMENTS` on this site to its end."""
        options |= {"env": self.env | (env or {}), "cwd": self.folder, "timeout": WAIT_SECONDS}
        return subprocess.run([self._program, *arguments], capture_output=True, text=True, **options)

    def processes(self, part=None):
        """Pids by name: `up`, `database`, `web`, `clock`, `worker`, `slot 1`, …, `alert slot 1`, ….

        Given a worker from `start_part`, those of its slots.
        """
        pids = {} if part else {"up": self.process.pid}
        for process in psutil.Process((part or self.process).pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                if process.status() != psutil.STATUS_ZOMBIE and (name := process.name()) != process.parent().name():
                    pids["database" if name == "postgres" else name] = process.pid
        return pids

    def stop_database(self, how=signal.SIGINT):
        """The database stays down until `start_database`, as `up` (but none of its parts) is frozen meanwhile."""
        database = psutil.Process(self.processes()["database"])
        self.process.send_signal(signal.SIGSTOP)
        database.send_signal(how)
        self.wait_for(lambda: database.status() == psutil.STATUS_ZOMBIE)

    def start_database(self):
        self.process.send_signal(signal.SIGCONT)
        self.wait_for(self.is_healthy)

    def restart_database(self, how=signal.SIGINT):
        self.stop_database(how)
        self.start_database()

    def is_healthy(self):
        with suppress(httpx.TransportError):
            return httpx.get(f"{self.url}/healthz", verify=False, trust_env=False).status_code == 200
        return False

    def wait_for(self, condition, seconds=WAIT_SECONDS):
        """The first true value that `condition()` gives."""
        deadline = time.monotonic() + seconds
        while not (value := condition()):
            assert time.monotonic() < deadline, f"Waited {seconds} s in vain."
            time.sleep(0.05)
        return value

    def wait_for_run(self, run_id, seconds=WAIT_SECONDS):
        def ended():
            run = self.api.get(f"/runs/{run_id}").raise_for_status().json()
            return run["status"] not in ("queued", "running") and run

        return self.wait_for(ended, seconds)


def is_gone(process):
    """A process that has ended counts, although its parent may not have collected it yet."""
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


def environment_without_settings():
    return {name: value for name, value in os.environ.items() if not name.startswith(("JOBSITE_", "DATABASE_URL"))}


@pytest.fixture(scope="session")
def site():
    with Site() as shared:
        yield shared


@pytest.fixture
def start_site():
    """`start_site(slots=1, env={…})` gives a running Site that is removed after the test."""
    with ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(Site(*arguments, **options))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.failed:
        report.sections += [(f"Output of {running.url}", running.output[-20_000:]) for running in _running]
    return report
