import pytest

from jobsite.core.launcher import remove_tree
from tests.schedules.periods.works import Works, date_of


@pytest.fixture
def works(shop, tmp_path, settings):
    works = Works(shop, tmp_path)
    works.source([(date_of(day), day * 10) for day in range(1, 6)])
    yield works
    remove_tree(settings.HOME.cache / str(shop.desk.project.pk))
