"""What an operator can get wrong gets one line."""

import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.running_site import JOBSITE, environment_without_settings

NO_SERVER = "postgresql://jobsite:hidden@%2Fno%2Fsuch%2Ffolder/jobsite"


@pytest.fixture
def refusal(tmp_path):
    def run(*arguments, **variables):
        environment = environment_without_settings() | {"JOBSITE_HOME": str(tmp_path / "home")} | variables
        done = subprocess.run([JOBSITE, *arguments], env=environment, capture_output=True, text=True, timeout=120)
        assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1), done.stderr
        return done.stderr

    return run


def test_a_busy_port_is_refused_before_a_database_is_made(refusal, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} is in use" in refusal("up", "--port", str(port))
    assert not (tmp_path / "home/postgres").exists()


@pytest.mark.parametrize("variable", ["JOBSITE_HOME", "JOBSITE_DATA"])
def test_state_that_jobs_could_read_is_refused(refusal, variable):
    inside = Path(sys.prefix, "state")
    assert f"which every job can read. Set {variable}" in refusal("up", "--port", "0", **{variable: str(inside)})
    assert not inside.exists()


def test_a_home_that_cannot_be_made_is_refused(refusal, tmp_path):
    (tmp_path / "home").touch()
    assert "/home`: File exists" in refusal("up", "--port", "0")


@pytest.mark.long
@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("JOBSITE_LEASE_SECONDS", "soon"),
        ("JOBSITE_LOG_LEVEL", "loud"),
        ("JOBSITE_URL", "jobs.example.com"),
        ("JOBSITE_URL", "https://example.com/jobs"),
        ("DATABASE_URL", "sqlite:///hidden"),
        ("DATABASE_URL", "postgresql://jobsite:hidden@localhost:port/jobsite"),
        ("DATABASE_URL", NO_SERVER),
    ],
)
def test_a_bad_setting_is_named_and_no_password_is_shown(refusal, variable, value):
    line = refusal("up", "--port", "0", **{"DATABASE_URL": NO_SERVER, variable: value})
    assert variable in line
    assert "hidden" not in line


@pytest.mark.parametrize("arguments", [["web", "--port", "0"], ["clock"], ["worker"], ["token", "admin"]])
def test_a_part_without_a_site_creates_none(refusal, tmp_path, arguments):
    assert "Run `jobsite up` first" in refusal(*arguments)
    assert not (tmp_path / "home").exists()


@pytest.mark.long
@pytest.mark.parametrize("arguments", [["--help"], ["spl", "* | project b"], ["spl", "*", "/dev/stdin"]])
def test_light_commands_do_not_load_django(arguments):
    command = [sys.executable, "-X", "importtime", JOBSITE, *arguments]
    done = subprocess.run(command, input='{"a": "1", "b": "2"}\n', capture_output=True, text=True, check=True)
    assert done.stdout
    assert " argparse\n" in done.stderr
    assert " django\n" not in done.stderr
