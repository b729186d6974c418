"""Every test here that uses `pipeline` runs on both engines, unless it is marked `not_on_sail`."""

import pytest

from tests.transformations.pipelines.stand_in import SMALL, Pipeline
from transformations.engines import EngineSettings, open_session


def pytest_collection_modifyitems(items):
    items[:] = [
        item for item in items if not item.get_closest_marker("not_on_sail") or item.callspec.params["spark"] != "sail"
    ]


# An open engine changes how PySpark behaves in the whole process, so it must not outlive this folder's tests.
@pytest.fixture(scope="package", params=["sail", pytest.param("spark", marks=pytest.mark.spark)])
def spark(request, tmp_path_factory):
    with open_session(EngineSettings(kind=request.param, conf=SMALL), tmp_path_factory.mktemp("engine")) as session:
        yield session


@pytest.fixture
def pipeline(spark, tmp_path):
    return Pipeline(spark, tmp_path / "a folder")


@pytest.fixture(params=["postgres", "mariadb"])
def database(request, pipeline):
    """Each server in turn, as the connection `db`."""
    server = request.getfixturevalue(request.param)
    pipeline.supplies.connections["db"] = server.supply
    return server
