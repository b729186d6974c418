import pytest

from jobsite.core.access.models import Grant, Project, Role
from transformations.logstores.actions import LogstoreDocument, put_logstore


@pytest.fixture
def logstores(editor, settings, tmp_path):
    settings.DATA_FOLDER = tmp_path / "data"
    return {name: put_logstore(editor, "sales", name, LogstoreDocument()) for name in ("raw", "out", "odd")}


@pytest.fixture
def author(api, editor, logstores):
    return api(editor)


@pytest.fixture
def channel(api, owner):
    """Nothing is sent, as no alert slot runs."""
    document = {"kind": "webhook", "url": "http://127.0.0.1/unused", "default_on_failure": True}
    assert api(owner).put("/projects/sales/channels/ops", document).status_code == 200


@pytest.fixture
def vault(site_admin):
    """A Logstore in another project."""
    Project.objects.create(name="audit")
    return put_logstore(site_admin, "audit", "vault", LogstoreDocument())


@pytest.fixture
def vault_grant(vault, editor):
    return Grant.objects.create(resource=vault, user=editor, role=Role.EDITOR)
