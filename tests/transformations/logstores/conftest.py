import pytest

from transformations.logstores.actions import LogstoreDocument, put_logstore


@pytest.fixture(autouse=True)
def data_folder(settings, tmp_path):
    settings.DATA_FOLDER = tmp_path / "data"


@pytest.fixture
def logstore(editor):
    return put_logstore(editor, "sales", "web", LogstoreDocument())


@pytest.fixture
def shard(logstore):
    return logstore.shards.get(number=0)
