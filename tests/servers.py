"""Real servers on loopback for connections to point at: `postgres`, `mariadb`, `s3` and `start_web`.

The first three give a test a database or bucket of its own. Its `document` is the body of `PUT …/connections/NAME`.
"""

import os
import shutil
import socket
import subprocess
import tempfile
import threading
import time
import uuid
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address
from pathlib import Path

import psycopg
import pymysql
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from jobsite.core.home import Home, write_private
from jobsite.core.launcher import remove_tree
from jobsite.core.launcher.linux import die_with_parent
from jobsite.site.startup.postgres import NAME, Postgres

HOST = "127.0.0.1"
USER, PASSWORD = "loader", "p@ss/w0rd-91"


@dataclass
class Server:
    kind: str
    settings: dict
    client: object

    @property
    def document(self):
        return {"kind": self.kind, "settings": self.settings}

    @property
    def supply(self):
        """As a job's process gets it."""
        return {"kind": self.kind, **self.settings}

    def sql(self, *statements):
        """The rows of the last statement."""
        with self.client.cursor() as cursor:
            for statement in statements:
                cursor.execute(statement)
            return list(cursor.fetchall()) if cursor.description else []


def free_port():
    with socket.create_server((HOST, 0)) as listener:
        return listener.getsockname()[1]


def login_of(home, port):
    """A connection's settings for a private PostgreSQL that listens on `HOST`."""
    password = home.database_password_file.read_text().strip()
    return {"host": HOST, "port": port, "database": NAME, "user": NAME, "password": password}


def new_name():
    return f"test{uuid.uuid4().hex[:12]}"


@contextmanager
def short_folder():
    """A socket's path has room for about 100 bytes."""
    folder = Path(tempfile.mkdtemp(prefix="server-"))
    try:
        yield folder
    finally:
        remove_tree(folder)


@pytest.fixture(scope="session")
def certificate():
    """What both databases show: a certificate for `HOST` that nobody else has signed, and its key."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=Test server")
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    signed = draft.add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address(HOST))]), False)
    return {
        "server.crt": signed.sign(key, hashes.SHA256()).public_bytes(Encoding.PEM).decode(),
        "server.key": key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode(),
    }


def install(certificate, folder):
    for name, text in certificate.items():
        write_private(folder / name, text)
        os.chown(folder / name, folder.stat().st_uid, -1)


@pytest.fixture(scope="session")
def postgres_server(certificate):
    with short_folder() as folder:
        home, port = Home(folder), free_port()
        server = Postgres(home, {"fsync": "off", "listen_addresses": HOST, "port": port})
        server.start()
        try:
            server.wait_until_ready()
            password = home.database_password_file.read_text().strip()
            with psycopg.connect(host=HOST, port=port, user=NAME, password=password, autocommit=True) as admin:
                admin.execute(f"create role {USER} login password '{PASSWORD}'")
                install(certificate, home.postgres / "data")
                admin.execute("alter system set ssl = on")
                admin.execute("select pg_reload_conf()")
                while admin.execute("show ssl").fetchone() != ("on",):
                    time.sleep(0.01)
                yield admin
        finally:
            server.stop()


@pytest.fixture
def postgres(postgres_server):
    name = new_name()
    postgres_server.execute(f"create database {name} owner {USER}")
    login = {"host": HOST, "port": postgres_server.info.port, "user": USER, "password": PASSWORD}
    with psycopg.connect(**login, dbname=name, autocommit=True) as client:
        yield Server("postgresql", login | {"database": name}, client)
    postgres_server.execute(f"drop database {name} with (force)")


@pytest.fixture(scope="session")
def mariadb_server(certificate):
    program = shutil.which("mariadbd", path=f"{os.environ['PATH']}:/usr/sbin")
    if not program:
        pytest.skip("MariaDB is not installed")
    with short_folder() as folder:
        port, as_root = free_port(), ["--user=root"] if os.geteuid() == 0 else []
        options = ["--no-defaults", f"--datadir={folder}/data", "--innodb-log-file-size=32M", *as_root]
        create = ["mariadb-install-db", *options, "--auth-root-authentication-method=normal", "--skip-test-db"]
        subprocess.run(create, check=True, capture_output=True)
        options += [f"--bind-address={HOST}", f"--port={port}", f"--socket={folder}/socket", "--skip-name-resolve"]
        options += ["--innodb-flush-log-at-trx-commit=0", "--character-set-server=utf8mb4", f"--log-error={folder}/log"]
        install(certificate, folder)
        options += [f"--ssl-cert={folder}/server.crt", f"--ssl-key={folder}/server.key"]
        server = subprocess.Popen([program, *options], stderr=subprocess.DEVNULL, preexec_fn=die_with_parent)
        try:
            while not (folder / "socket").exists():
                assert server.poll() is None, (folder / "log").read_text()
                time.sleep(0.05)
            with closing(pymysql.connect(host=HOST, port=port, user="root", autocommit=True)) as admin:
                admin.query(f"create user {USER} identified by '{PASSWORD}'")
                yield admin
        finally:
            server.kill()
            server.wait()


@pytest.fixture
def mariadb(mariadb_server):
    name = new_name()
    mariadb_server.query(f"create database {name}")
    mariadb_server.query(f"grant all on {name}.* to {USER} with grant option")
    settings = {"host": HOST, "port": mariadb_server.port, "user": USER, "password": PASSWORD, "database": name}
    with closing(pymysql.connect(**settings, autocommit=True)) as client:
        yield Server("mysql", settings, client)


@pytest.fixture(scope="session")
def s3_server():
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer(HOST, 0, verbose=False)
    server.start()
    yield f"http://{HOST}:{server.get_host_and_port()[1]}"
    server.stop()


@pytest.fixture
def s3(s3_server):
    """Its `client` is botocore's."""
    from transformations.connections.drivers.probe import driver_for

    settings = {"endpoint": s3_server, "region": "us-east-1", "bucket": new_name(), "prefix": "team"}
    settings |= {"access_key_id": USER, "secret_access_key": PASSWORD}
    client = driver_for({"kind": "s3", **settings}).client
    client.create_bucket(Bucket=settings["bucket"])
    return Server("s3", settings, client)


class WebFiles(BaseHTTPRequestHandler):
    """Serves `server.files`, in which a text is an address to redirect to, and notes each request's headers."""

    def do_GET(self):
        self.server.requests.append((self.path, self.headers))
        content = self.server.files.get(self.path.partition("?")[0])
        ending = self.headers.get("Range", "").removeprefix("bytes=")
        if isinstance(content, bytes):
            self.send_response(206 if ending else 200)
            body = content[int(ending or 0) :]
        else:
            self.send_response(302 if content else 404)
            self.send_header("Location", content or "")
            body = b""
        self.send_header("Content-Length", str(self.server.claimed_length or len(body)))
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def start_web():
    """`start_web()` gives a server with a `url`, `files` by path, and the `requests` that it has had."""
    with ExitStack() as stack:

        def start():
            server = stack.enter_context(ThreadingHTTPServer((HOST, 0), WebFiles))
            server.url, server.files, server.requests = f"http://{HOST}:{server.server_port}", {}, []
            server.claimed_length = None
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
            stack.callback(server.shutdown)
            return server

        yield start
