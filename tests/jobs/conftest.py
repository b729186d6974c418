import pytest


@pytest.fixture
def warehouse(api, owner, project):
    """The name of a connection that nothing connects to."""
    settings = {"host": "127.0.0.1", "database": "shop", "user": "nobody"}
    reply = api(owner).put("/projects/sales/connections/warehouse", {"kind": "postgresql", "settings": settings})
    assert reply.status_code == 200, reply.text
    return "warehouse"
