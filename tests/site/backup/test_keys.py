import contextlib
import re
from pathlib import Path

import psycopg
import pytest
from django.core import signing
from django.db import connection
from django.utils import timezone
from django_q.conf import Conf
from django_q.models import OrmQ
from django_q.signing import PickleSerializer

from jobs.definitions.models import Job
from jobs.runs.models import Run, RunResult, State
from jobs.runs.states import state_of
from jobsite.core.access.models import Secret
from jobsite.core.alerts.models import Channel
from jobsite.core.home import Home
from jobsite.core.workers.broker import enqueue
from jobsite.core.workers.models import NodePool
from jobsite.site.as_code.models import LastApply
from jobsite.site.backup import rotation
from jobsite.site.backup.keys import fingerprint, note_key_in_use, refuse_wrong_key
from jobsite.site.backup.rotation import Rotation, encrypted_fields
from jobsite.site.startup import CannotStart
from transformations.connections.models import Connection

ROOT = Path(__file__).parents[3]
PLAIN = "never-in-clear"
SHOP = {"host": "shop.invalid", "database": "shop", "user": "loader", "password": PLAIN}
DOCUMENTS = {
    "/projects/sales": {},
    "/projects/sales/secrets/KEY": {"value": PLAIN, "development_value": PLAIN},
    "/projects/sales/channels/ops": {
        "kind": "webhook",
        "url": f"https://hook.invalid/{PLAIN}",
        "signing_secret": PLAIN,
    },
    "/projects/sales/connections/shop": {"kind": "postgresql", "settings": SHOP, "development_settings": SHOP},
    "/projects/sales/jobs/load": {"type": "script", "code": "true"},
    "/node-pools/big": {"spark_settings": {"spark.ssl.keyPassword": PLAIN}},
}


def fill_what_runs_and_applies_keep():
    job, value, now = Job.objects.get(), {"cursor": PLAIN}, timezone.now()
    run = Run.objects.create(job=job, project=job.project, logical_time=now)
    RunResult.objects.create(run=run, state_change=value)
    State.objects.update_or_create(job=job, branch="main", defaults={"value": value, "shown": {"cursor": 7}})
    LastApply.objects.update_or_create(resource=job, branch="main", defaults={"digests": value, "applied_at": now})
    Job.objects.update(keeps_state=True)


@pytest.fixture
def restart(db, settings, monkeypatch, tmp_path, api, site_admin):
    """A site with a value in every encrypted field, and a task. Call it to read the keys as a new process would."""
    old = settings.SECRET_KEY
    settings.HOME = Home(tmp_path)
    settings.HOME.secret_key_file.write_text(old)
    monkeypatch.delenv("JOBSITE_SECRET_KEY")
    note_key_in_use()
    for path, document in DOCUMENTS.items():
        assert api(site_admin).put(path, document).status_code == 200
    fill_what_runs_and_applies_keep()
    enqueue("alerts", "some.task", 7)

    def read_keys(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        settings.SECRET_KEY, settings.SECRET_KEY_FALLBACKS = settings.HOME.secret_key(), settings.HOME.old_secret_keys()

    yield read_keys
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_unlock_all()")


def assert_all_opens():
    refuse_wrong_key()
    for field in encrypted_fields():
        assert PLAIN in str(list(field.model.objects.values_list(field.name))), f"Give {field} a value in DOCUMENTS."
    task = signing.loads(OrmQ.objects.get().payload, salt=Conf.PREFIX, serializer=PickleSerializer)
    assert (task["func"], task["args"]) == ("some.task", (7,))


def test_nothing_secret_is_stored_in_clear(restart):
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f"SELECT count(*) FROM {table} t WHERE t::text LIKE %s", [f"%{PLAIN}%"])
            assert cursor.fetchone() == (0,), table


def test_all_that_uses_the_key_is_known_to_the_rotation():
    """Whatever else is added must store its values in an EncryptedField, or be taught to `Rotation`."""
    uses = re.compile(
        r"SECRET_KEY\b(?<!JOBSITE_SECRET_KEY)|salted_hmac|import signing|core\.signing|Fernet|cipher\(|async_task"
    )
    files = (
        file for layer in ("jobsite", "transformations", "jobs", "schedules") for file in (ROOT / layer).rglob("*.py")
    )
    users = {str(file.relative_to(ROOT)) for file in files if uses.search(file.read_text())}
    assert {name for name in users if not name.startswith("jobsite/site/backup/")} == {
        "jobsite/settings.py",
        "jobsite/core/variables.py",
        # Neither stores what it signs: a file's short-lived address, and the token of a listing's next page.
        "transformations/sharing/files.py",
        "transformations/sharing/protocol.py",
        "jobsite/core/access/encryption.py",
        # Queued tasks.
        "jobsite/core/workers/broker.py",
        "jobsite/core/workers/slot.py",
        "jobsite/core/workers/migrations/0004_paths_of_tasks.py",
        # The token of spares, which end with their workers.
        "jobs/workspaces/standby.py",
        # Logins and counts of failed ones, which a rotation ends.
        "jobsite/core/access/models/users.py",
        "jobsite/core/accounts/throttles.py",
        "jobsite/core/accounts/logins.py",
        # What an open form was based on. After a rotation, saving it is a conflict at worst.
        "jobsite/core/web/conflicts.py",
    }


def test_after_a_rotation_the_new_key_opens_everything_and_the_old_one_nothing(restart, settings, api, site_admin):
    old = settings.SECRET_KEY
    Rotation(old_key_lost=False).run()
    restart()
    assert (old != settings.SECRET_KEY, settings.SECRET_KEY_FALLBACKS) == (True, [])
    assert_all_opens()
    assert api(site_admin).get("/audit").json()["items"][0]["kind"] == "keyinuse"

    restart(JOBSITE_SECRET_KEY=old)
    with pytest.raises(CannotStart, match="JOBSITE_SECRET_KEY is not this site's"):
        refuse_wrong_key()
    with pytest.raises(signing.BadSignature):
        signing.loads(OrmQ.objects.get().payload, salt=Conf.PREFIX, serializer=PickleSerializer)
    for field in encrypted_fields():
        with pytest.raises(rotation.InvalidToken):
            list(field.model.objects.values_list(field.name))


def test_a_rotation_that_is_cut_short_at_any_write_loses_nothing(restart, settings, monkeypatch):
    def step(write, *arguments):
        nonlocal steps_left
        if (steps_left := steps_left - 1) < 0:
            raise KeyboardInterrupt
        return write(*arguments)

    def query(execute, text, *rest):
        return step(execute, text, *rest) if text.startswith(("UPDATE", "DELETE")) else execute(text, *rest)

    write_private = rotation.write_private
    monkeypatch.setattr(rotation, "write_private", lambda *arguments: step(write_private, *arguments))
    allowed, steps_left = 0, -1
    while steps_left < 0:
        steps_left, allowed = allowed, allowed + 1
        with contextlib.suppress(KeyboardInterrupt), connection.execute_wrapper(query):
            Rotation(old_key_lost=False).run()
        # The test's own transaction was marked as broken, although no statement failed.
        connection.needs_rollback = False
        restart()
        assert_all_opens()
    assert allowed > len(encrypted_fields())
    assert settings.SECRET_KEY_FALLBACKS == []


def test_with_the_key_in_a_variable_every_machine_must_have_changed_first(restart, settings):
    old = settings.SECRET_KEY
    restart(JOBSITE_SECRET_KEY=old)
    with pytest.raises(CannotStart, match="you choose the new one"):
        Rotation(old_key_lost=False).run()

    restart(JOBSITE_SECRET_KEY="new", JOBSITE_OLD_SECRET_KEYS=old)
    note_key_in_use()
    assert_all_opens()
    lagging = connection.get_connection_params() | {"application_name": f"jobsite key {fingerprint(old)}"}
    with psycopg.connect(**lagging) as other:
        with pytest.raises(CannotStart, match="still run with another"):
            Rotation(old_key_lost=False).run()
        other.execute("SET application_name = ''")
    restart(JOBSITE_OLD_SECRET_KEYS="")
    with pytest.raises(CannotStart, match="only one of the keys"):
        refuse_wrong_key()

    restart(JOBSITE_OLD_SECRET_KEYS=old)
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_stat_clear_snapshot()")
    Rotation(old_key_lost=False).run()
    restart(JOBSITE_OLD_SECRET_KEYS="")
    assert_all_opens()


def test_a_lost_key_costs_the_secrets_and_nothing_else(restart, settings, api, site_admin):
    settings.HOME.secret_key_file.write_text("not the one")
    restart()
    with pytest.raises(CannotStart, match="is not this site's"):
        Rotation(old_key_lost=False).run()
    (lost := Rotation(old_key_lost=True)).run()
    restart()
    refuse_wrong_key()
    assert "the value of the secret `sales/KEY`" in lost.erased
    assert (Secret.objects.get().value, Channel.objects.get().url) == ("", "")
    assert (NodePool.objects.get(name="big").spark_settings, Connection.objects.get().development_settings) == (
        {},
        None,
    )
    assert signing.loads(OrmQ.objects.get().payload, salt=Conf.PREFIX, serializer=PickleSerializer)["args"] == (7,)
    assert state_of(Job.objects.get(), "main").value == {"cursor": 7}
    fill_what_runs_and_applies_keep()
    for path, document in DOCUMENTS.items():
        assert api(site_admin).get(path).status_code == 200
        assert api(site_admin).put(path, document).status_code == 200
    assert_all_opens()
