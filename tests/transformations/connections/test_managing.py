import socket

import pytest
from django.conf import settings
from django.db import connection as own_database

from jobsite.core.faults import Invalid
from jobsite.core.workers import short_work
from tests.jobs.pages.browsing import fields_of
from tests.servers import HOST, PASSWORD, free_port
from transformations.connections import actions
from transformations.connections.drivers.probe import probe
from transformations.connections.folders import folders_of
from transformations.connections.models import Connection, secrets_in

PATH = "/projects/sales/connections/warehouse"
LOGIN = {"host": HOST, "database": "shop", "user": "loader"}
FORM = {"display_name": "Warehouse", "development": "none"} | {f"settings__{key}": each for key, each in LOGIN.items()}


def warehouse(**changes):
    return {"kind": "postgresql", "settings": LOGIN | changes}


def folder(path, writable=False):
    return {"kind": "folder", "settings": {"path": str(path), "writable": writable}}


def stored():
    return Connection.objects.get().settings


def fields(reply):
    assert reply.status_code == 422
    return [error["field"] for error in reply.json()["errors"]]


def test_owners_manage_editors_test_and_outsiders_see_nothing(api, owner, editor, viewer, outsider):
    assert api(editor).put(PATH, warehouse()).status_code == 403
    assert api(owner).put(PATH, warehouse()).json()["settings"]["port"] == 5432
    assert api(viewer).get("/projects/sales/connections").json()["count"] == 1
    assert api(viewer).post(f"{PATH}/test").status_code == 403
    assert api(outsider).get(PATH).status_code == 404
    assert api(editor).delete(PATH).status_code == 403
    assert api(owner).delete(PATH).status_code == 204


def test_a_password_is_encrypted_and_shown_nowhere(api, logged_in, site_admin, project):
    document = warehouse(password=PASSWORD) | {"development_settings": LOGIN | {"password": PASSWORD}}
    replies = [api(site_admin).put(PATH, document), api(site_admin).get("/projects/sales/connections")]
    assert replies[0].json()["secrets_set"] == ["settings.password", "development_settings.password"]
    admin = "/admin/connections/connection/"
    pages = [
        "/projects/sales/connections",
        PATH,
        f"{PATH}/edit",
        admin,
        f"{admin}{Connection.objects.get().pk}/change/",
    ]
    replies += [logged_in(site_admin).get(page) for page in pages]
    replies.append(logged_in(site_admin).post(f"{PATH}/edit", {"settings__password": PASSWORD}))
    assert [reply.status_code for reply in replies] == [200] * 8
    with own_database.cursor() as cursor:
        cursor.execute("select * from connections_connection")
        assert "w0rd" not in str([cursor.fetchall(), *(reply.content for reply in replies)])


def test_what_get_returns_can_be_put_back_and_keeps_the_password(api, owner):
    first = api(owner).put(PATH, warehouse(password=PASSWORD)).json()
    assert api(owner).put(PATH, first).json() == first
    api(owner).put(PATH, warehouse(database="other"))
    assert stored()["password"] == PASSWORD
    assert api(owner).put(PATH, warehouse(password="")).json()["secrets_set"] == []


@pytest.mark.parametrize("change", [{"host": "localhost"}, {"port": 1}, {"tls": "disable"}])
def test_a_stored_password_is_not_sent_elsewhere(api, owner, change):
    api(owner).put(PATH, warehouse(password=PASSWORD))
    assert fields(api(owner).put(PATH, warehouse(**change))) == ["settings.password"]
    api(owner).put(PATH, warehouse() | {"development_settings": LOGIN | change})
    assert Connection.objects.get().development_settings["password"] == ""
    assert api(owner).put(PATH, {"kind": "mysql", "settings": LOGIN}).status_code == 409


@pytest.mark.parametrize(
    ("document", "field"),
    [
        (warehouse(host="/tmp"), "settings.host"),
        (warehouse(pasword="x"), "settings.pasword"),
        (warehouse() | {"development_settings": LOGIN, "same_in_development": True}, "development_settings"),
        ({"kind": "http", "settings": {"base_url": "file:///tmp"}}, "settings.base_url"),
        ({"kind": "http", "settings": {"base_url": f"http://a:b@{HOST}"}}, "settings.base_url"),
        ({"kind": "s3", "settings": {"bucket": "s3://data"}}, "settings.bucket"),
    ],
)
def test_bad_settings_are_named(api, owner, document, field):
    assert fields(api(owner).put(PATH, document)) == [field]


def test_only_a_site_admin_connects_or_changes_a_folder(api, owner, site_admin, tmp_path):
    assert api(owner).put(PATH, folder(tmp_path)).status_code == 403
    assert api(site_admin).put(PATH, folder(tmp_path)).status_code == 200
    assert api(owner).put(PATH, folder(tmp_path, writable=True)).status_code == 403
    assert api(owner).post(f"{PATH}/test").json() == {"ok": True, "message": "The folder can be read."}


def test_tests_and_checks_of_pipelines_are_refused_while_the_server_has_no_place(api, site_admin, project, monkeypatch):
    api(site_admin).put(PATH, warehouse())
    monkeypatch.setattr(short_work, "WAIT_SECONDS", 0)
    monkeypatch.setattr(short_work, "places", lambda: 0)
    stages = [{"name": "in", "type": "read_postgresql", "config": {"connection": "warehouse", "table": "t"}}]
    assert api(site_admin).post(f"{PATH}/test").status_code == 503
    assert api(site_admin).post("/projects/sales/pipelines/validate", {"stages": stages}).status_code == 503


def test_jobsites_own_folders_cannot_be_connected(api, site_admin, project, tmp_path):
    (tmp_path / "link").symlink_to(settings.HOME.path)
    home = settings.HOME.path
    for path in (home, home.parent, settings.DATA_FOLDER / "files", tmp_path / "link", tmp_path / "absent", "data"):
        assert fields(api(site_admin).put(PATH, folder(path))) == ["settings.path"]


def test_a_folder_that_has_become_a_link_is_not_given_to_jobs(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path)
    with pytest.raises(Invalid, match="has become a link"):
        folders_of([{"kind": "folder", "path": str(tmp_path / "link"), "writable": False}])


def test_a_database_is_tested_from_a_confined_process(api, owner, postgres, certificate):
    verified = postgres.settings | {"tls": "verify", "ca_certificate": certificate["server.crt"]}
    api(owner).put(PATH, {"kind": "postgresql", "settings": verified})
    assert api(owner).post(f"{PATH}/test").json()["message"].startswith("Connected to PostgreSQL")
    assert "no development settings" in api(owner).post(f"{PATH}/test?development=true").json()["message"]


@pytest.mark.long
@pytest.mark.parametrize("fixture", ["postgres", "mariadb"])
def test_a_database_test_tells_the_cause_and_follows_the_tls_setting(request, fixture, certificate):
    server = request.getfixturevalue(fixture)
    trusting = {"tls": "verify", "ca_certificate": certificate["server.crt"]}
    for changes, ok, words in [
        ({}, True, "with TLS"),
        ({"tls": "require"}, True, "with TLS"),
        ({"tls": "disable"}, True, "without TLS"),
        (trusting, True, "with TLS"),
        (trusting | {"host": "localhost"}, False, "localhost"),
        ({"tls": "verify"}, False, "certificate verify failed"),
        ({"password": "wrong"}, False, "loader"),
        ({"database": "absent"}, False, "database"),
        ({"port": free_port()}, False, "refused"),
    ]:
        verdict = probe({"settings": server.supply | changes})
        assert (verdict["ok"], words in verdict["message"].split("`: ")[-1]) == (ok, True), verdict


@pytest.mark.long
def test_the_test_of_a_bucket_and_of_a_web_server(api, owner, s3, start_web):
    api(owner).put(PATH, s3.document | {"development_settings": s3.settings | {"bucket": "absent"}})
    assert api(owner).post(f"{PATH}/test").json()["ok"]
    assert "NoSuchBucket" in api(owner).post(f"{PATH}/test?development=true").json()["message"]
    web = start_web()
    web.files["/"] = b""
    api(owner).put(f"{PATH}2", {"kind": "http", "settings": {"base_url": web.url, "header_value": "Bearer sesame"}})
    assert api(owner).post(f"{PATH}2/test").json()["message"] == "The server answered 200 OK at the base URL."
    assert web.requests[0][1]["Authorization"] == "Bearer sesame"
    assert "sesame" in secrets_in(Connection.objects.get(name="warehouse2").settings)


@pytest.mark.long
def test_a_server_that_never_answers_ends_the_test_in_time(api, owner, monkeypatch):
    monkeypatch.setattr(actions, "TEST_SECONDS", 1)
    with socket.create_server((HOST, 0)) as silent:
        api(owner).put(PATH, {"kind": "mysql", "settings": LOGIN | {"port": silent.getsockname()[1]}})
        assert api(owner).post(f"{PATH}/test").json() == {"ok": False, "message": "There was no answer within 1 s."}


def test_the_form_creates_keeps_and_removes_a_password(logged_in, owner):
    client = logged_in(owner)
    assert client.post("/projects/sales/connections/_new", FORM | {"settings__password": PASSWORD}).url == PATH
    client.post(f"{PATH}/edit", FORM | {"development": "same"})
    assert Connection.objects.get().settings_for(production=False)["password"] == PASSWORD
    assert "Enter it again" in client.post(f"{PATH}/edit", FORM | {"settings__host": "localhost"}).text
    client.post(f"{PATH}/edit", FORM | {"settings__remove_password": "on"})
    assert stored()["password"] == ""


def test_a_viewer_is_offered_no_buttons(api, logged_in, owner, viewer):
    api(owner).put(PATH, warehouse())
    for action in ("edit", "test", "delete"):
        assert f"{PATH}/{action}" in logged_in(owner).get(PATH).text
        assert f"{PATH}/{action}" not in logged_in(viewer).get(PATH).text


def test_a_new_connection_asks_what_previews_read(logged_in, owner):
    client, new = logged_in(owner), "/projects/sales/connections/_new"
    assert client.get(new).context["form"]["development"].value() is None
    assert "no preview can read" in client.post(new, FORM | {"development": ""}).text
    assert not Connection.objects.exists()
    client.post(new, FORM | {"development": "same"})
    assert Connection.objects.get().supply(production=False)["host"] == HOST
    assert client.get(f"{PATH}/edit").context["form"]["development"].value() == "same"


def test_an_old_form_brings_back_neither_a_weaker_setting_nor_an_older_password(api, logged_in, owner):
    api(owner).put(PATH, warehouse(tls="disable", password="first"))
    client, edit = logged_in(owner), f"{PATH}/edit"
    opened = fields_of(client.get(edit))
    api(owner).put(PATH, warehouse(tls="verify", password=PASSWORD))
    refused = client.post(edit, opened | {"description": "Mine", "settings__password": "first"})
    assert "Secret values" in refused.text and PASSWORD not in refused.text
    refused = client.post(edit, opened | {"description": "Mine"})
    assert client.post(edit, fields_of(refused)).url == PATH
    assert (Connection.objects.get().description, stored()["tls"], stored()["password"]) == ("Mine", "verify", PASSWORD)
