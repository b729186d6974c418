"""Airflow with the local executor, tuned for speed, on a PostgreSQL that is set up like Jobsite's."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import psutil

from benchmarks.contenders import CHAIN, SLOTS, TICKING
from benchmarks.waiting import wait_for
from jobsite.core.home import Home
from jobsite.site.startup.postgres import Postgres

VERSION = "3.4.1"
ENVIRONMENT = Path(sys.prefix, f"airflow-{VERSION}")
# Its log server would listen on every address.
PARTS = [["api-server"], ["scheduler", "--skip-serve-logs"], ["dag-processor"]]
TUNING = {
    "CORE__EXECUTOR": "LocalExecutor",
    "CORE__PARALLELISM": SLOTS,
    "CORE__MAX_ACTIVE_RUNS_PER_DAG": 128,
    "SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME": 0.1,
    # At the default of 5 s, many finished tasks keep their slot for that long.
    "WORKERS__MIN_HEARTBEAT_INTERVAL": 1,
}


class Airflow:
    seconds_per_run, samples, tick_seconds = 0.4, 15, 60

    def __init__(self, home: Path) -> None:
        self._home, self._parts = home, []
        self._database = Postgres(Home(home), {})
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self._port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self._port}"
        self._api = httpx.Client(base_url=f"{self.url}/api/v2", timeout=60, trust_env=False)
        self._key = secrets.token_hex(32)

    def set_up(self) -> None:
        (self._home / "dags").mkdir()
        shutil.copy(Path(__file__).with_name("airflow_jobs.py"), self._home / "dags")
        self._start_database()
        assert self._spawn("db", "migrate").wait() == 0, (self._home / "output").read_text()
        self._database.stop()
        self.launch()
        token = wait_for(lambda: self._api.get(f"{self.url}/auth/token").json()["access_token"])
        self._api.headers["Authorization"] = f"Bearer {token}"
        wait_for(lambda: self._call("GET", "/dags")["total_entries"] == len(CHAIN) + 3, pause=0.5)

    def start(self, job: str) -> None:
        self._call("POST", f"/dags/{job}/dagRuns", {"logical_date": None})

    def count_successes(self, job: str) -> int:
        return self._last_success(job)["total_entries"]

    def last_success(self, job: str) -> float:
        return datetime.fromisoformat(self._last_success(job)["dag_runs"][0]["end_date"]).timestamp()

    def first_lines(self, job: str) -> list[float]:
        return sorted(map(float, (self._home / f"{job}.times").read_text().split()))

    def set_ticking(self, active: bool) -> None:
        self._call("PATCH", f"/dags/{TICKING}", {"is_paused": not active})

    def processes(self) -> list[psutil.Process]:
        return psutil.Process().children(recursive=True)

    def shut_down(self) -> None:
        ours = [each for part in self._parts if part.poll() is None for each in _tree(part.pid)]
        for process in ours:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        for part in self._parts:
            part.wait()
        self._parts = []
        self._database.stop()

    def launch(self) -> None:
        self._start_database()
        self._parts = [self._spawn(*part) for part in PARTS]

    def _start_database(self) -> None:
        self._database.start()
        self._database.wait_until_ready()

    def _spawn(self, *arguments: str) -> subprocess.Popen:
        database = urlsplit(Home(self._home).database_url_file.read_text().strip())
        login, _, place = database.netloc.partition("@")
        settings = TUNING | {
            "DATABASE__SQL_ALCHEMY_CONN": f"postgresql+psycopg://{login}@{database.path}?host={place.split(':')[0]}",
            "CORE__LOAD_EXAMPLES": False,
            "CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS": True,
            "CORE__EXECUTION_API_SERVER_URL": f"{self.url}/execution/",
            "API__HOST": "127.0.0.1",
            "API__PORT": self._port,
            "API__BASE_URL": self.url,
            "API_AUTH__JWT_SECRET": self._key,
        }
        env = {f"AIRFLOW__{name}": str(value).replace("%2F", "/") for name, value in settings.items()}
        env |= {"AIRFLOW_HOME": str(self._home), "HOME": str(self._home), "PATH": f"{ENVIRONMENT}/bin:{os.defpath}"}
        with (self._home / "output").open("a") as output:
            return subprocess.Popen(["airflow", *arguments], env=env, cwd=self._home, stdout=output, stderr=output)

    def _last_success(self, job: str) -> dict:
        return self._call("GET", f"/dags/{job}/dagRuns?state=success&order_by=-end_date&limit=1")

    def _call(self, method: str, path: str, body: dict | None = None) -> dict:
        return self._api.request(method, path, json=body).raise_for_status().json()


def _tree(pid: int) -> list[psutil.Process]:
    return [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]


def _install() -> None:
    uv = Path(sys.executable).with_name("uv")
    subprocess.run([uv, "venv", "--quiet", "--allow-existing", "--python", sys.executable, ENVIRONMENT], check=True)
    install = [uv, "pip", "install", "--quiet", "--compile-bytecode", "--python", ENVIRONMENT]
    subprocess.run([*install, f"apache-airflow[postgres]=={VERSION}"], check=True)


@contextmanager
def running() -> Iterator[Airflow]:
    _install()
    with ExitStack() as stack:
        airflow = Airflow(Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="airflow-"))))
        stack.callback(airflow.shut_down)
        airflow.set_up()
        yield airflow
