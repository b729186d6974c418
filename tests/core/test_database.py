import pytest
from django.db import DataError, OperationalError, connection, transaction
from django.db.backends.signals import connection_created

from jobsite.core import database
from jobsite.core.database import OUTAGES, database_now, fetch, limit_stalls, on_its_own, persevere


def failing_once(state):
    statements = iter([f"do $$ begin raise sqlstate '{state}'; end $$", "select 1"])

    @transaction.atomic
    def action():
        with connection.cursor() as cursor:
            cursor.execute(next(statements))
            return cursor.fetchone()

    return action


@pytest.fixture(autouse=True)
def outside_a_transaction(django_db_setup, django_db_blocker):
    with django_db_blocker.unblock():
        yield


@pytest.mark.parametrize("state", ["40P01", "25006"], ids=["deadlock", "read-only"])
def test_a_fault_that_passes_is_waited_out(state):
    assert persevere(failing_once(state)) == (1,)


def test_a_value_past_postgresqls_limits_is_not_tried_for_ever():
    with pytest.raises(DataError):
        persevere(failing_once("54000"))


def test_a_fault_undoes_only_its_own_block(caplog):
    with transaction.atomic():
        with on_its_own("divide"):
            failing_once("22012")()
        assert database_now()
    assert "Could not divide." in caplog.text


@pytest.mark.parametrize("state", ["25P03", "25006"], ids=["stalled", "read-only"])
def test_an_outage_is_not_taken_for_a_bad_row(state):
    with pytest.raises(OUTAGES), on_its_own("go on"):
        failing_once(state)()


@pytest.mark.long
def test_a_statement_that_always_runs_out_of_time_is_not_tried_for_ever():
    assert persevere(failing_once("57014")) == (1,)
    with pytest.raises(OperationalError, match="statement timeout"):
        persevere(lambda: connection.cursor().execute("set local statement_timeout = 1; select pg_sleep(9)"))


def test_the_sites_processes_are_not_held_to_the_servers_statement_timeout(monkeypatch):
    monkeypatch.setitem(connection.settings_dict["OPTIONS"], "options", "-c statement_timeout=9s")
    connection.close()
    limit_stalls()
    try:
        assert fetch("show statement_timeout") == [("0",)]
    finally:
        connection_created.disconnect(database._limit_stalls)
        connection.close()
