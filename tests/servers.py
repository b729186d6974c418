"""Real servers on loopback for connections to point at: `postgres`, `mariadb`, `s3`, `minio`, `sftp`, `start_web`.

All but the last give a test a database, bucket or folder of its own.
Its `document` is the body of `PUT …/connections/NAME`.
"""

import getpass
import os
import shutil
import socket
import subprocess
import sys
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
import urllib3
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from jobsite.core.home import Home, write_private
from jobsite.core.launcher import remove_tree
from jobsite.core.programs import Package
from jobsite.site.startup.postgres import NAME, Postgres

HOST = "127.0.0.1"
USER, PASSWORD = "loader", "p@ss/w0rd-91"
MINIO = Package("minio-server", 2025)
# Starts a program that dies with its parent. With `preexec_fn`, an open engine's gRPC may abort the fork.
MORTAL = [
    sys.executable,
    "-c",
    "import os, sys; from jobsite.core.launcher import linux; linux.die_with_parent()\n"
    "os.execv(sys.argv[1], sys.argv[1:])",
]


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


@contextmanager
def listening_postgres(**settings):
    """Gives its login and its home."""
    with short_folder() as folder:
        home, port = Home(folder), free_port()
        server = Postgres(home, {"listen_addresses": HOST, "port": port, **settings})
        server.start()
        try:
            server.wait_until_ready()
            yield login_of(home, port), home
        finally:
            server.stop()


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
    with (
        listening_postgres(fsync="off") as (login, home),
        psycopg.connect(host=HOST, port=login["port"], user=NAME, password=login["password"], autocommit=True) as admin,
    ):
        admin.execute(f"create role {USER} login password '{PASSWORD}'")
        install(certificate, home.postgres / "data")
        admin.execute("alter system set ssl = on")
        admin.execute("select pg_reload_conf()")
        while admin.execute("show ssl").fetchone() != ("on",):
            time.sleep(0.01)
        yield admin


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
        server = subprocess.Popen([*MORTAL, program, *options], stderr=subprocess.DEVNULL)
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
    return new_bucket(s3_server)


def new_bucket(endpoint):
    """Its `client` is botocore's."""
    from transformations.connections.drivers.probe import driver_for

    settings = {"endpoint": endpoint, "region": "us-east-1", "bucket": new_name(), "prefix": "team"}
    settings |= {"access_key_id": USER, "secret_access_key": PASSWORD}
    client = driver_for({"kind": "s3", **settings}).client
    client.create_bucket(Bucket=settings["bucket"])
    return Server("s3", settings, client)


@contextmanager
def listening(port, command, **options):
    """Runs a server, once it takes connections."""
    with tempfile.TemporaryFile() as log:
        server = subprocess.Popen([*MORTAL, *command], stdout=log, stderr=log, **options)
        try:
            while True:
                assert server.poll() is None, os.pread(log.fileno(), 10_000, 0).decode()
                with suppress(ConnectionError), socket.create_connection((HOST, port)):
                    break
                time.sleep(0.02)
            yield
        finally:
            server.kill()
            server.wait()


@contextmanager
def running_minio():
    port = free_port()
    env = {"MINIO_ROOT_USER": USER, "MINIO_ROOT_PASSWORD": PASSWORD, "MINIO_BROWSER": "off", "MINIO_UPDATE": "off"}
    with short_folder() as folder:
        command = [MINIO.prefix / "bin/minio", "server", "--quiet", "--address", f"{HOST}:{port}", folder / "data"]
        with listening(port, command, env=env | {"HOME": str(folder), "PATH": os.defpath}):
            while urllib3.request("GET", f"http://{HOST}:{port}/minio/health/cluster").status != 200:
                time.sleep(0.05)
            yield f"http://{HOST}:{port}"


@pytest.fixture(scope="session")
def minio_server():
    if not MINIO.is_fetched:
        pytest.skip("MinIO is not installed")
    with running_minio() as endpoint:
        yield endpoint


@pytest.fixture
def minio(minio_server):
    return new_bucket(minio_server)


@contextmanager
def running_sftp(*options):
    """Gives a connection's settings but for the path, and the folder of the keys `user`, `ed25519`, `ecdsa`."""
    # Run by root, it wants the empty folder that its service would have made.
    with suppress(OSError):
        Path("/run/sshd").mkdir(exist_ok=True)
    with short_folder() as keys:
        for name, kind in {"user": "ed25519", "ed25519": "ed25519", "ecdsa": "ecdsa"}.items():
            subprocess.run(["ssh-keygen", "-q", "-N", "", "-t", kind, "-f", keys / name], check=True)
        port = free_port()
        lines = [f"ListenAddress {HOST}:{port}", f"HostKey {keys}/ed25519", f"HostKey {keys}/ecdsa", "PidFile none"]
        lines += [f"AuthorizedKeysFile {keys}/user.pub", "StrictModes no", "UsePAM yes", "PasswordAuthentication no"]
        lines += ["KbdInteractiveAuthentication no", f"Subsystem sftp internal-sftp {' '.join(options)}"]
        (keys / "config").write_text("\n".join(lines))
        with listening(port, [sshd_program(), "-De", "-f", keys / "config"]):
            login = {"host": HOST, "port": port, "user": getpass.getuser(), "private_key": (keys / "user").read_text()}
            yield login | {"host_key": (keys / "ed25519.pub").read_text()}, keys


def sshd_program():
    return shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")


@pytest.fixture(scope="session")
def sftp_server():
    if not sshd_program():
        pytest.skip("OpenSSH is not installed")
    with running_sftp() as started:
        yield started


@pytest.fixture
def sftp(sftp_server, tmp_path):
    """Its `client` is its folder."""
    (folder := tmp_path / "served").mkdir()
    return Server("sftp", sftp_server[0] | {"path": str(folder)}, folder)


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
