import subprocess
import sys

import psycopg
from django.db import connection

from jobsite.core.access.models import User


def test_other_connections_and_processes_reach_the_tests_database(transactional_db):
    User.objects.create(username="viewer")
    with psycopg.connect(**connection.get_connection_params()) as other:
        assert other.execute("SELECT username FROM access_user").fetchall() == [("viewer",)]
    code = "from jobsite.core.access.models import User; print(User.objects.get())"
    assert subprocess.check_output([sys.executable, "-m", "django", "shell", "-v0", "-c", code]) == b"viewer\n"
