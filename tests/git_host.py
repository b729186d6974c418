"""Git repositories, served on loopback."""

import base64
import http.server
import os
import subprocess
import threading
from contextlib import contextmanager

PASSWORD = "p@ss/w0rd-91"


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


@contextmanager
def git_host(folder):
    """A web server on loopback, with `url`, `folder`, `password` and `repository(name)`."""
    folder.mkdir()
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), lambda *given: Handler(*given, directory=folder)) as server:
        server.url, server.folder, server.password = f"http://127.0.0.1:{server.server_port}", folder, PASSWORD
        server.repository = lambda name: Repository(folder / name)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()
