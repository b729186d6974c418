import pytest

from jobsite.core.access.models import Grant, Role, User
from tests.schedules.pages.days import Days


@pytest.fixture
def days(desk):
    return Days(desk)


@pytest.fixture
def guest_of():
    """A user who holds a role on those resources only."""

    def grant(*resources, role=Role.VIEWER):
        user = User.objects.create(username="guest")
        Grant.objects.bulk_create(Grant(resource=resource, user=user, role=role) for resource in resources)
        return user

    return grant


@pytest.fixture
def queries(django_assert_max_num_queries):
    """How many a GET makes."""

    def count(client, path):
        with django_assert_max_num_queries(40) as made:
            assert client.get(path).status_code == 200
        return len(made)

    return count
