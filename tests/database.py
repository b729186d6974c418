"""A private PostgreSQL for each pytest process, started when its first test needs one."""

import os

import dj_database_url
import pytest
from django.conf import settings

from jobsite.core.launcher import remove_tree
from jobsite.core.workers.site_launcher import launcher
from jobsite.site.startup.postgres import Postgres
from tests.template_home import copy_database_into


@pytest.fixture(scope="session")
def django_db_modify_db_settings():
    copy_database_into(settings.HOME.path)
    postgres = Postgres(settings.HOME, {"fsync": "off", "full_page_writes": "off", "max_connections": 200})
    postgres.start()
    postgres.wait_until_ready()
    found = dj_database_url.parse(settings.HOME.database_url())
    database = settings.DATABASES["default"]
    database.update({key: found[key] for key in ("NAME", "USER", "PASSWORD", "HOST", "PORT")})
    # The tests use the home's own database, so that a subprocess finds it as the product's processes do.
    database["TEST"]["NAME"] = found["NAME"]
    os.environ["DJANGO_SETTINGS_MODULE"] = "jobsite.settings"
    yield
    postgres.stop()


@pytest.fixture(scope="session")
def django_db_keepdb():
    """It is new, and goes with the home."""
    return True


@pytest.hookimpl(trylast=True)
def pytest_sessionfinish():
    launcher().shutdown()
    remove_tree(settings.HOME.path)
