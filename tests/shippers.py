"""A real syslog-ng, run with the settings that a Logstore's page shows."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

SYSLOG_NG = shutil.which("syslog-ng", path=f"{os.environ['PATH']}:/usr/sbin")
needs_syslog_ng = pytest.mark.skipif(not SYSLOG_NG, reason="needs syslog-ng")


@pytest.fixture
def open_folder():
    """One that an unprivileged shipper can use, also when the tests run as root."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        yield Path(folder)


@contextmanager
def syslog_ng(shown, token, log):
    """It follows `log`, and keeps its own files beside it."""
    settings = shown.replace("TOKEN", token).replace("/var/log/nginx/access.log", str(log))
    (log.parent / "conf").write_text(f"@version: 3.38\noptions {{ keep-hostname(yes); use-dns(no); }};\n{settings}\n")
    files = ["--cfgfile=conf", "--persist-file=state", "--pidfile=pid", "--control=control"]
    options = [option.replace("=", f"={log.parent}/") for option in files]
    nobody = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
    with subprocess.Popen([SYSLOG_NG, "--foreground", "--no-caps", *options], env={}, **nobody) as shipper:
        try:
            yield shipper
        finally:
            shipper.terminate()
