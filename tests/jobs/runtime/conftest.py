import base64
import http.server
import itertools
import os
import subprocess
import threading
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import pytest

from jobs.runtime.code import CodeRun, StepFailed, run_code
from jobsite.core.launcher import Launch, Launcher

PASSWORD = "p@ss/w0rd-91"


@dataclass
class Outcome:
    folder: Path
    error: str | None = None
    log: str = ""
    commits: list = field(default_factory=list)
    launches: list = field(default_factory=list)

    @property
    def last_line(self):
        assert self.error is None, self.log
        return self.log.splitlines()[-1]


@pytest.fixture(scope="session")
def launcher(tmp_path_factory):
    launcher = Launcher(tmp_path_factory.mktemp("launcher"))
    yield launcher
    launcher.shutdown()


@pytest.fixture
def job(launcher, tmp_path):
    """Runs a job as the worker does. The runs of one test share a project's cache."""
    numbers = itertools.count()

    def run(code="", *, type="python", outputs=(), memory_mb=None, through=None, **more):
        outcome = Outcome(tmp_path / f"run-{next(numbers)}")
        scratch, log, parent = (outcome.folder / name for name in ("scratch", "log", "outputs"))
        for folder in (scratch, parent, *(parent / name for name in outputs)):
            folder.mkdir(parents=True)
        log.touch()

        def execute(launch):
            outcome.launches.append(launch)
            return through(launch) if through else launcher.call(launch, 240)

        described = CodeRun(
            type=type,
            code=code,
            logical_time=datetime(2027, 1, 2, 3, tzinfo=UTC),
            outputs={name: parent / name for name in outputs},
            scratch=scratch,
            cache=tmp_path / "cache",
            base=Launch(cwd=scratch, write=[scratch, parent], log=log, memory_mb=memory_mb),
            **more,
        )
        try:
            run_code(described, execute, outcome.commits.append)
        except StepFailed as failure:
            outcome.error = str(failure)
        outcome.log = log.read_text()
        return outcome

    return run


class Repository:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir(parents=True)
        self.git("init", "-b", "trunk")

    def git(self, *arguments):
        command = ["git", "-c", "user.name=editor", "-c", "user.email=editor@example.org", *arguments]
        return subprocess.run(command, cwd=self.folder, check=True, capture_output=True, text=True).stdout.strip()

    def commit(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)
        self.git("add", ".")
        self.git("commit", "-m", "Change")
        return self.git("rev-parse", "HEAD")


class Handler(http.server.SimpleHTTPRequestHandler):
    """Serves files, and repositories through `git http-backend`. Anything under /private wants the password."""

    def do_GET(self):
        given = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic ")).decode()
        if self.path.startswith("/private") and given.partition(":")[2] != PASSWORD:
            self.reply(401, [("WWW-Authenticate", "Basic")], b"")
        elif ".git/" in self.path:
            self.run_git()
        else:
            super().do_GET()

    do_POST = do_GET

    def run_git(self):
        path, _, query = self.path.partition("?")
        variables = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": self.directory,
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
        }
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        answer = subprocess.run(["git", "http-backend"], env=variables, input=body, capture_output=True).stdout
        head, _, body = answer.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        self.reply(int(headers.pop("Status", "200")[:3]), headers.items(), body)

    def reply(self, status, headers, body):
        self.send_response(status)
        for header in (*headers, ("Content-Length", len(body))):
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def host(tmp_path):
    """A web server on loopback, with `url`, `folder`, `password` and `repository(name)`."""
    folder = tmp_path / "served"
    folder.mkdir()
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), lambda *given: Handler(*given, directory=folder)) as server:
        server.url, server.folder, server.password = f"http://127.0.0.1:{server.server_port}", folder, PASSWORD
        server.repository = lambda name: Repository(folder / name)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def cached_files_with(tmp_path):
    def find(text):
        files = [path for path in (tmp_path / "cache").rglob("*") if path.is_file() and not path.is_symlink()]
        assert files
        return [path for path in files if text.encode() in path.read_bytes()]

    return find
