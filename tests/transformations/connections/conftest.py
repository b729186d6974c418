import os
import ssl
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.servers import HOST, install


@pytest.fixture(autouse=True)
def no_proxy_or_cloud(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy") or name.startswith("AWS_")]:
        monkeypatch.delenv(name)


class Scripted(BaseHTTPRequestHandler):
    """An answer ends where the connection does, with no length."""

    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        self.server.requests.append(self)
        answers = self.server.answers
        status, headers, body = answers.pop(0) if len(answers) > 1 else answers[0]
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    do_PUT = do_POST = do_CONNECT = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def scripted(certificate, tmp_path):
    """`scripted((status, headers, body), …)` starts a server that gives these in turn, and the last for good."""
    with ExitStack() as stack:

        def start(*answers, tls=False):
            server = stack.enter_context(ThreadingHTTPServer((HOST, 0), Scripted))
            server.url = f"http{'s' * tls}://{HOST}:{server.server_port}"
            server.answers, server.requests = list(answers), []
            if tls:
                install(certificate, tmp_path)
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
                context.load_cert_chain(tmp_path / "server.crt", tmp_path / "server.key")
                server.socket = context.wrap_socket(server.socket, server_side=True)
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
            stack.callback(server.shutdown)
            return server

        yield start
