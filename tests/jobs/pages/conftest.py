import pytest

from tests.jobs.pages.browsing import JOBS


@pytest.fixture
def browser(logged_in, editor):
    return logged_in(editor)


@pytest.fixture
def put(api, owner):
    """Saves a job through the API, as someone else than `browser`."""
    client = api(owner)

    def put_job(name, branch="main", **changes):
        reply = client.put(f"{JOBS}/{name}?branch={branch}", {"type": "python", "code": "print(1)"} | changes)
        assert reply.status_code == 200, reply.text
        return reply.json()

    return put_job


@pytest.fixture
def saved(api, owner):
    client = api(owner)
    return lambda name, branch="main": client.get(f"{JOBS}/{name}?branch={branch}").json()
