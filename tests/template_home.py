"""A database that is migrated already, which spares each test process and site those seconds."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

from jobsite.core.home import Home, write_private
from jobsite.site.startup.postgres import Postgres

# That of tests/settings.py. A migrated database already holds a value under its key.
SECRET_KEY = "for the tests only"
CHECKOUT = Path(__file__).parents[1]
FOLDER = CHECKOUT / ".pytest_cache/template"


def copy_database_into(path):
    template = _template()
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    # It keeps the files' owner, who under root is another user.
    subprocess.run(
        ["cp", "-a", template.postgres, template.database_password_file, template.secret_key_file, path], check=True
    )


@cache
def _template():
    sources = [CHECKOUT / "constraints.txt", *sorted(CHECKOUT.glob("[jst]*/**/migrations/*.py"))]
    home = Home(FOLDER / hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()[:8])
    FOLDER.parent.mkdir(exist_ok=True)
    with FOLDER.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (home.path / "whole").exists():
            shutil.rmtree(FOLDER, ignore_errors=True)
            home.path.mkdir(mode=0o700, parents=True)
            _migrate(home)
            (home.path / "whole").touch()
    return home


def _migrate(home):
    write_private(home.secret_key_file, SECRET_KEY)
    postgres = Postgres(home, {"fsync": "off"})
    postgres.start()
    try:
        postgres.wait_until_ready()
        settings = {
            "JOBSITE_HOME": str(home.path),
            "JOBSITE_SECRET_KEY": SECRET_KEY,
            "DATABASE_URL": home.database_url(),
        }
        command = [sys.executable, "-m", "django", "migrate", "--settings", "jobsite.settings", "--verbosity", "0"]
        subprocess.run(command, env=os.environ | settings, check=True)
    finally:
        postgres.stop()
