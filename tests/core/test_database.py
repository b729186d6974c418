import pytest
from django.db import DataError, connection, transaction

from jobsite.core.database import OUTAGES, database_now, on_its_own, persevere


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
