"""Saving a connection by its SQLAlchemy URL, and installing its driver."""

import zipfile

import pytest
from django.conf import settings

from tests.servers import HOST, PASSWORD, free_port
from tests.transformations.connections.test_managing import PATH, fields
from transformations.connections.drivers.libraries import SQLALCHEMY
from transformations.connections.installs import Need, Provided, provide_soon
from transformations.connections.models import Connection, secrets_in

URL = f"mssql+pymssql://loader@{HOST}/shop"
DIALECT = """
from sqlalchemy.dialects.sqlite.pysqlite import SQLiteDialect_pysqlite

class Dialect(SQLiteDialect_pysqlite):
    name = "pocket"

    def create_connect_args(self, url):
        if url.password:
            raise ValueError(f"{url.password} and {url.query['token']} are wrong")
        return [":memory:"], {}
"""


def other(url=URL, **more):
    return {"kind": "sqlalchemy", "settings": {"url": url, **more}}


@pytest.mark.parametrize(
    "url",
    [
        f"mssql+pymssql://loader:{PASSWORD}@{HOST}/shop",
        f"{URL}?password={PASSWORD}",
        f"mssql+pyodbc:///?odbc_connect=UID%3Dloader%3BPWD%3D{PASSWORD}",
    ],
)
def test_a_url_with_a_secret_is_refused_and_not_shown_again(api, logged_in, owner, url):
    reply = api(owner).put(PATH, other(url))
    form = {"display_name": "Warehouse", "development": "none", "settings__url": url}
    page = logged_in(owner).post("/projects/sales/connections/_new?kind=sqlalchemy", form)
    assert fields(reply) == ["settings.url"] and "Leave" in page.text
    assert "w0rd" not in reply.text + page.text


def test_a_stored_password_does_not_follow_another_url_option_or_driver(api, owner):
    api(owner).put(PATH, other(password=PASSWORD))
    for changed in (other(f"{URL}2"), other(secret_options="host=other"), other(packages="pymssql")):
        assert fields(api(owner).put(PATH, changed)) == ["settings.password"]
    api(owner).put(PATH, other(password=PASSWORD, secret_options="token=a+b%26c"))
    assert api(owner).put(PATH, other()).json()["secrets_set"] == ["settings.password", "settings.secret_options"]
    assert "a+b&c" in secrets_in(Connection.objects.get().settings)


def test_packages_are_only_names_and_versions(api, owner):
    assert api(owner).put(PATH, other(packages="oracledb>=3,<4 psycopg[binary]==3.*")).status_code == 200
    for packages in ("-e x", "./x", "x.whl", "x@file:///y", "--index-url=y x", "x;y"):
        assert fields(api(owner).put(PATH, other(packages=packages))) == ["settings.packages"]


def test_only_a_site_admin_connects_a_sqlite_file_and_only_where_a_folder_could_be(api, owner, site_admin, tmp_path):
    allowed = other(f"sqlite:///{tmp_path}/shop.db")
    assert api(owner).put(PATH, allowed).status_code == 403
    assert api(owner).put(PATH, other() | {"development_settings": allowed["settings"]}).status_code == 403
    (tmp_path / "link.db").symlink_to(settings.HOME.path / "secret")
    places = [f"{settings.HOME.path}/x", f"{tmp_path}/link.db", f"{tmp_path}/../x", "/proc/self/environ", "/x"]
    for place in [*places, "shop.db", ":memory:", f"{tmp_path}/x?uri=true", f"file:{tmp_path}/x"]:
        assert fields(api(site_admin).put(PATH, other(f"sqlite:///{place}"))) == ["settings.url"]
    assert api(site_admin).put(PATH, allowed).status_code == 200
    assert api(owner).put(PATH, other()).status_code == 403


def test_a_viewer_sees_a_lake_table_but_not_its_rows(api, site_admin, viewer, tmp_path):
    api(site_admin).put(PATH, {"kind": "folder", "settings": {"path": str(tmp_path)}})
    table = "/projects/sales/datasets/orders"
    for name, status in {"orders": 422, "delta:../orders": 422, "delta:orders": 200}.items():
        assert (
            api(site_admin).put(table, {"external": {"connection": "warehouse", "table": name}}).status_code == status
        )
    assert [api(viewer).get(path).status_code for path in (table, f"{table}/rows")] == [200, 403]


def test_a_library_that_the_site_has_is_used_as_it_is():
    assert provide_soon([Need((*SQLALCHEMY, "PyMySQL==0.1"), project=1)]) == Provided()


@pytest.mark.long
def test_a_driver_is_installed_on_first_use_once_an_index_has_it(api, owner, tmp_path, monkeypatch, settings):
    monkeypatch.setattr("transformations.connections.installs.PATIENCE_SECONDS", 200)
    for name in ("UV_INDEX", "UV_INDEX_URL", "UV_DEFAULT_INDEX", "UV_EXTRA_INDEX_URL", "PIP_EXTRA_INDEX_URL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PIP_INDEX_URL", f"http://{HOST}:{free_port()}/simple")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    monkeypatch.setenv("UV_OFFLINE", "true")
    api(owner).put(PATH, other("pocket://", packages="pocket-driver"))
    message = api(owner).post(f"{PATH}/test").json()["message"]
    assert "Could not install the packages for `pocket-driver`" in message and "package index" in message

    info = "pocket_driver-1.dist-info"
    with zipfile.ZipFile(wheel := tmp_path / "pocket_driver-1-py3-none-any.whl", "w") as content:
        content.writestr("pocket.py", DIALECT)
        content.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: pocket-driver\nVersion: 1\n")
        content.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        content.writestr(f"{info}/entry_points.txt", "[sqlalchemy.dialects]\npocket = pocket:Dialect\n")
        content.writestr(f"{info}/RECORD", "")
    assert "Connected to `pocket`" in api(owner).post(f"{PATH}/test").json()["message"]

    wheel.unlink()
    api(owner).put(
        PATH, other("pocket://u@", packages="pocket-driver", password=PASSWORD, secret_options="token=sesame")
    )
    assert api(owner).post(f"{PATH}/test").json()["message"].endswith("*** and *** are wrong.")
