import subprocess
import sys

import psutil
import psycopg
import pytest
from django.db import connection

from jobsite.core.access.models import User
from jobsite.core.home import Home
from jobsite.site.startup import postgres
from tests.running_site import is_gone

pytestmark = pytest.mark.long


def test_other_connections_and_processes_reach_the_tests_database(transactional_db):
    User.objects.create(username="viewer")
    with psycopg.connect(**connection.get_connection_params()) as other:
        assert other.execute("SELECT username FROM access_user").fetchall() == [("viewer",)]
    code = "from jobsite.core.access.models import User; print(User.objects.get())"
    assert subprocess.check_output([sys.executable, "-m", "django", "shell", "-v0", "-c", code]) == b"viewer\n"


@pytest.mark.parametrize("by_the_next_start", [False, True])
@pytest.mark.slowest
def test_a_server_whose_shutdown_hangs_is_ended_all_the_same(tmp_path, monkeypatch, by_the_next_start):
    monkeypatch.setattr(postgres, "_PATIENCE_SECONDS", 0.2)
    home = Home(tmp_path)
    first, second = (postgres.Postgres(home, {"fsync": "off"}) for _ in range(2))
    first.start()
    try:
        first.wait_until_ready()
        with psycopg.connect(home.database_url_file.read_text().strip()) as session:
            backend = psutil.Process(session.info.backend_pid)
            server = backend.parent()
            backend.suspend()
            second.start() if by_the_next_start else first.stop()
            session.close()
        assert is_gone(server)
    finally:
        second.stop()
        first.stop()
