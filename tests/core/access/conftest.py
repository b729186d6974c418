import pytest

from jobsite.core.access.models import Grant, Role, Secret, User


@pytest.fixture
def secret(project):
    """Stands for any kind of resource."""
    return Secret.objects.create(project=project, name="SHARED", value="the production value")


@pytest.fixture
def guest(secret):
    user = User.objects.create(username="guest")
    Grant.objects.create(resource=secret, user=user, role=Role.VIEWER)
    return user
