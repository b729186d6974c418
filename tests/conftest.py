import gc

import pytest

pytest_plugins = [
    "tests.database",
    "tests.cast",
    "tests.running_site",
    "tests.chromium",
    "tests.servers",
    "tests.shippers",
    "tests.jobs_by_hand",
    "tests.jobs_on_site",
    "tests.site.applying",
]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Marks what `make test` leaves to `make test-all`. docs/developing.md gives the rule."""
    for item in items:
        marks = {mark.name for mark in item.iter_markers()}
        on_a_site = "browser" in marks or {"site", "start_site"} & set(item.fixturenames)
        if "spark" in marks or (on_a_site and "essential" not in marks):
            item.add_marker(pytest.mark.long)


def pytest_collection_finish():
    # Or the collector would go through all the libraries and tests again and again.
    gc.freeze()
