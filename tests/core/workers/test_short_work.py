from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from threading import BoundedSemaphore
from types import SimpleNamespace

import pytest
from django.http import HttpRequest

from jobsite.core.access.models import User
from jobsite.core.audit.origins import coming_from
from jobsite.core.faults import Unavailable
from jobsite.core.workers import short_work


@pytest.fixture(autouse=True)
def four_places(settings, monkeypatch):
    settings.WORKER_MEMORY_MB = 16 * 1024
    monkeypatch.setattr(short_work, "WAIT_SECONDS", 0.05)
    monkeypatch.setattr(short_work.psutil, "virtual_memory", lambda: SimpleNamespace(available=2**40))


def take(user_id, meanwhile=lambda: None):
    request = HttpRequest()
    request.user = User(pk=user_id)
    with coming_from(request):
        (held := ExitStack()).enter_context(short_work.place(meanwhile))
    return held


def test_one_user_gets_half_of_the_places_and_all_users_together_no_more_than_there_are():
    with take(1), take(1):
        with pytest.raises(Unavailable, match="4 at a time, and 2 for one user"):
            take(1)
        with take(2), take(3), pytest.raises(Unavailable):
            take(4)
        with take(4), short_work.place():
            pass


def test_whoever_waits_gets_a_place_that_comes_free_unless_too_many_wait(monkeypatch):
    monkeypatch.setattr(short_work, "WAIT_SECONDS", 600)
    monkeypatch.setattr(short_work, "_waiting", BoundedSemaphore(1))

    def meanwhile():
        with ThreadPoolExecutor() as pool, pytest.raises(Unavailable):
            pool.submit(take, 1).result()
        first.close()

    with take(1) as first, take(1), take(1, meanwhile):
        pass


def test_one_place_stays_when_runs_have_taken_the_memory(monkeypatch):
    monkeypatch.setattr(short_work.psutil, "virtual_memory", lambda: SimpleNamespace(available=0))
    with take(1), pytest.raises(Unavailable):
        take(2)
