from datetime import timedelta

import pytest

from jobs.runs import retention
from jobsite.core.database import database_now
from jobsite.site.retention import rounds
from tests.schedules.conftest import shop  # noqa: F401
from transformations.datasets.models import Dataset


@pytest.fixture(autouse=True)
def data(settings, tmp_path):
    settings.DATA_FOLDER = tmp_path / "data"
    settings.DATA_FOLDER.mkdir()
    return settings.DATA_FOLDER


@pytest.fixture
def dataset(project):
    return Dataset.objects.create(project=project, name="orders")


@pytest.fixture
def later(db, monkeypatch):
    """`later(days=31)` runs a round as if that much time had passed, and gives what it removed."""

    def run(*, dry_run=False, **time):
        monkeypatch.setattr(retention, "database_now", lambda: database_now() + timedelta(**time))
        done = rounds.preview() if dry_run else rounds.run_now()
        assert not done.errors
        return done.removed

    return run
