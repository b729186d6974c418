"""The files under docs/operations/deploy, each checked by the program that reads it."""

import configparser
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.running_site import JOBSITE

pytestmark = [pytest.mark.long, pytest.mark.slowest]

DEPLOY = Path(__file__).parents[2] / "docs/operations/deploy"


def run(program, *arguments, **options):
    if not (path := shutil.which(program, path=f"{os.environ['PATH']}:/usr/sbin")):
        pytest.skip(f"{program} is not installed")
    done = subprocess.run([path, *arguments], capture_output=True, text=True, timeout=120, **options)
    assert done.returncode == 0, done.stderr
    return done.stderr


def copy(name, folder, replacements):
    text = (DEPLOY / name).read_text()
    for old, new in replacements.items():
        assert old in text
        text = text.replace(old, str(new))
    (folder / name).write_text(text)
    return folder / name


def test_systemd_accepts_the_units(tmp_path):
    units = [copy(unit.name, tmp_path, {"/opt/jobsite/bin/jobsite": JOBSITE}) for unit in DEPLOY.glob("*.service")]
    assert len(units) == 4
    # It only warns of a key or value that it does not know.
    assert "jobsite" not in run("systemd-analyze", "verify", *units)


@pytest.mark.parametrize(("name", "drain"), [("jobsite", 600), ("jobsite-worker@", 600), ("jobsite-web", 30)])
def test_a_unit_leaves_the_drain_to_jobsite(name, drain, settings):
    unit = configparser.ConfigParser(strict=False, interpolation=None)
    unit.read(DEPLOY / f"{name}.service")
    assert (unit["Service"]["KillMode"], unit["Service"]["OOMPolicy"]) == ("mixed", "continue")
    assert unit.getint("Service", "TimeoutStopSec") > drain + 2 * settings.STOP_GRACE_SECONDS


def test_nginx_accepts_its_file(tmp_path):
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=jobs.example.com"
    run("openssl", *request.split(), "-keyout", "privkey.pem", "-out", "fullchain.pem", cwd=tmp_path)
    # Even a check opens the ports.
    sockets = {f"listen {port}": f"listen unix:{port}.socket" for port in (80, 443)}
    site = copy("nginx.conf", tmp_path, {"/etc/ssl/jobsite": tmp_path, **sockets})
    folders = "".join(f"{kind}_temp_path .;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    main = tmp_path / "main.conf"
    main.write_text(f"pid pid; error_log stderr; events {{}} http {{ access_log off; {folders} include {site}; }}")
    assert "[warn]" not in run("nginx", "-t", "-e", "stderr", "-p", tmp_path, "-c", main, cwd=tmp_path)


def test_caddy_accepts_its_file(tmp_path):
    said = run("caddy", "validate", "--config", DEPLOY / "Caddyfile", env={"HOME": str(tmp_path)})
    assert "not formatted" not in said
