"""Git over HTTPS from nginx and git-http-backend, and over SSH from OpenSSH."""

import getpass
import os
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest

from jobs.runtime.code import GitSource
from jobsite.core.launcher.linux import die_with_parent
from tests.git_host import Repository
from tests.servers import HOST, free_port, install, short_folder

pytestmark = pytest.mark.long

LOGIN = "editor:p@ss wörd/91"
NGINX = """
daemon off; master_process off; pid {folder}/pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path {folder}; fastcgi_temp_path {folder};
    proxy_temp_path {folder}; scgi_temp_path {folder}; uwsgi_temp_path {folder};
    server {{
        listen {host}:{port} ssl;
        ssl_certificate {folder}/server.crt; ssl_certificate_key {folder}/server.key;
        auth_basic Git; auth_basic_user_file {folder}/logins;
        location / {{
            fastcgi_pass unix:{folder}/socket;
            fastcgi_param SCRIPT_FILENAME {backend}; fastcgi_param GIT_PROJECT_ROOT {folder};
            fastcgi_param GIT_HTTP_EXPORT_ALL 1; fastcgi_param PATH_INFO $uri;
            fastcgi_param QUERY_STRING $args; fastcgi_param REQUEST_METHOD $request_method;
            fastcgi_param CONTENT_TYPE $content_type; fastcgi_param CONTENT_LENGTH $content_length;
        }}
    }}
}}
"""


def program(name):
    return shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin") or pytest.skip(f"{name} is not installed")


@contextmanager
def serving(address, *command):
    server = subprocess.Popen(command, preexec_fn=die_with_parent)
    try:
        while not is_listening(address):
            assert server.poll() is None
            time.sleep(0.01)
        yield
    finally:
        server.kill()
        server.wait()


def is_listening(address):
    with socket.socket(socket.AF_UNIX if isinstance(address, str) else socket.AF_INET) as probe:
        return probe.connect_ex(address) == 0


@pytest.fixture
def folder():
    with short_folder() as made:
        yield made


@pytest.fixture
def repository(folder):
    """Its script needs a submodule, which is at a relative URL on the same server."""
    Repository(folder / "shared.git").commit({"words.py": "print('shared')"})
    made = Repository(folder / "jobs.git")
    made.git("-c", "protocol.file.allow=always", "submodule", "add", "../shared.git", "shared")
    made.commit({"load.py": "import shared.words"})
    return made


@pytest.fixture
def https_url(folder, repository, certificate):
    port, backend = free_port(), Path(repository.git("--exec-path"), "git-http-backend")
    install(certificate, folder)
    (folder / "logins").write_text(LOGIN.replace(":", ":{PLAIN}"))
    (folder / "nginx.conf").write_text(NGINX.format(folder=folder, host=HOST, port=port, backend=backend))
    with (
        serving(f"{folder}/socket", program("fcgiwrap"), "-s", f"unix:{folder}/socket"),
        serving((HOST, port), program("nginx"), "-e", "stderr", "-p", folder, "-c", "nginx.conf"),
    ):
        yield f"https://{HOST}:{port}/jobs.git"


def new_key(path, *options, passphrase=""):
    subprocess.run([program("ssh-keygen"), "-q", "-f", path, "-N", passphrase, *options], check=True)
    return path.read_text()


@pytest.fixture
def sshd(folder, repository):
    """`sshd(name)` starts it anew with a host key of that name, and gives the URL. It lets in `folder/key`."""
    port = free_port()
    new_key(folder / "key", "-t", "ed25519")
    # Run by root, it wants the empty folder that its service would have made.
    with suppress(OSError):
        Path("/run/sshd").mkdir(exist_ok=True)
    with ExitStack() as running:

        def start(host_key):
            running.close()
            new_key(folder / host_key, "-t", "ed25519")
            settings = [f"ListenAddress={HOST}:{port}", f"AuthorizedKeysFile={folder}/key.pub", "StrictModes=no"]
            settings += ["PidFile=none", "AuthenticationMethods=publickey", "UsePAM=yes", "PermitUserRC=no"]
            command = [program("sshd"), "-De", "-f", "/dev/null", "-h", folder / host_key]
            running.enter_context(serving((HOST, port), *command, *(f"-o{each}" for each in settings)))
            return f"ssh://{getpass.getuser()}@{HOST}:{port}{repository.folder}"

        yield start


@pytest.fixture
def fetch(job):
    return lambda url, credential: job(git=GitSource(url=url, path="load.py", credential=credential))


def test_https_needs_a_trusted_certificate_and_the_login(https_url, folder, fetch, monkeypatch, cached_files_with):
    monkeypatch.delenv("GIT_SSL_CAINFO", raising=False)
    assert "set `SSL_CERT_FILE`" in fetch(https_url, LOGIN).error
    monkeypatch.setenv("SSL_CERT_FILE", str(folder / "server.crt"))
    assert "Access was denied" in fetch(https_url, "editor:wrong").error
    assert fetch(https_url, LOGIN).last_line == "shared"
    assert not cached_files_with("wörd")


def test_ssh_takes_the_key_however_it_was_pasted(sshd, folder, repository, fetch, cached_files_with):
    url, key = sshd("host"), (folder / "key").read_text()
    assert fetch(url, key).last_line == "shared"
    for number, pasted in enumerate([key.replace("\n", "\r\n"), key.replace("\n", " "), key.replace("\n", "")]):
        commit = repository.commit({"load.py": f"print({number})"})
        assert fetch(url, pasted).commits == [commit]
    assert not cached_files_with(key.splitlines()[2])


def test_ssh_says_what_is_wrong_with_a_key(sshd, folder, fetch):
    url = sshd("host")
    assert "Access was denied" in fetch(url, "").error
    assert "Access was denied" in fetch(url, new_key(folder / "other", "-t", "ed25519")).error
    assert "passphrase" in fetch(url, new_key(folder / "locked", "-t", "ed25519", "-a1", passphrase="secret")).error


def test_ssh_refuses_a_host_whose_key_has_changed_and_says_how_to_go_on(sshd, folder, fetch):
    url, key = sshd("host"), (folder / "key").read_text()
    assert fetch(url, key).last_line == "shared"
    sshd("successor")
    error = fetch(url, key).error
    assert "key has changed" in error
    Path(error.split("`")[-2]).unlink()
    assert fetch(url, key).last_line == "shared"
