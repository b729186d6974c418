import pytest

from tests.schedules.periods.works import Works, date_of


@pytest.fixture
def works(shop, tmp_path):
    works = Works(shop, tmp_path)
    works.source([(date_of(day), day * 10) for day in range(1, 6)])
    return works
