"""`FAR` reaches the servers on loopback, by a spelling that Jobsite takes for another machine's."""

import pytest
import yaml

from tests.servers import HOST, PASSWORD
from tests.transformations.connections.test_managing import FORM, LOGIN, PATH, fields, stored, warehouse
from transformations.connections.drivers.probe import probe
from transformations.connections.models import Connection

FAR = "127.1"


@pytest.mark.parametrize(
    ("hosts", "tls"),
    [
        (["localhost", "LOCALHOST", "127.0.0.1", "127.8.9.1", "::1"], "prefer"),
        (["db.invalid", "localhost.invalid", "127.0.0.1.invalid", "192.0.2.1", "2001:db8::1", "db"], "verify"),
    ],
)
def test_any_host_but_loopback_is_verified_by_default(api, owner, hosts, tls):
    for number, host in enumerate(hosts):
        document = warehouse(host=host) | {"development_settings": LOGIN | {"host": host, "tls": None}}
        reply = api(owner).put(f"{PATH}{number}", document).json()
        handed = Connection.objects.get(name=reply["name"]).supply(production=False)
        assert [reply["settings"]["tls"], reply["development_settings"]["tls"], handed["tls"]] == [tls] * 3


def test_loopbacks_default_does_not_move_to_another_host(api, owner):
    reply = api(owner).put(PATH, warehouse()).json()
    reply["settings"]["host"] = FAR
    assert api(owner).put(PATH, reply).json()["settings"]["tls"] == "verify"


def test_a_stored_prefer_stays_until_the_host_changes_and_is_shown(api, logged_in, owner):
    api(owner).put(PATH, warehouse(host=FAR, tls="prefer", password=PASSWORD))
    assert api(owner).put(PATH, warehouse(host=FAR)).json()["settings"]["tls"] == "prefer"
    assert "may fall back to plain text" in logged_in(owner).get(PATH).text
    assert "Not verified" in logged_in(owner).get("/projects/sales/connections").text
    assert api(owner).put(PATH, warehouse(host="db.invalid", password=PASSWORD)).json()["settings"]["tls"] == "verify"
    assert "plain text" not in logged_in(owner).get(PATH).text


def test_a_password_is_kept_when_checks_begin_but_not_when_they_weaken(api, owner, certificate):
    api(owner).put(PATH, warehouse(host=FAR, tls="prefer", password=PASSWORD))
    api(owner).put(PATH, warehouse(host=FAR, tls="verify"))
    assert (stored()["tls"], stored()["password"]) == ("verify", PASSWORD)
    for change in ({"tls": "require"}, {"ca_certificate": certificate["server.crt"]}):
        assert fields(api(owner).put(PATH, warehouse(host=FAR, **change))) == ["settings.password"]
    assert fields(api(owner).put(PATH, warehouse(host=FAR, tls="verify-ca"))) == ["settings"]


def test_the_form_verifies_unless_told_otherwise(logged_in, owner, certificate):
    client = logged_in(owner)

    def saved(**typed):
        form = client.get(f"{PATH}/edit").context["form"]
        shown = {field.name: field.value() or "" for field in form}
        assert (
            client.post(f"{PATH}/edit", shown | {f"settings__{key}": each for key, each in typed.items()}).url == PATH
        )
        return stored()["tls"]

    client.post("/projects/sales/connections/_new", FORM | {"settings__host": FAR})
    assert stored()["tls"] == "verify"
    assert [saved(host=HOST), saved(host=FAR)] == ["prefer", "verify"]
    assert [saved(tls="prefer"), saved(user="other"), saved(tls="")] == ["prefer", "prefer", "verify"]
    assert [saved(tls="prefer"), saved(host="db.invalid")] == ["prefer", "verify"]
    assert [saved(tls="require"), saved(host=FAR)] == ["require", "require"]
    assert saved(host=HOST, tls="", ca_certificate=certificate["server.crt"]) == "verify"


def test_files_verify_by_default_and_an_export_says_the_setting(api, owner, editor):
    def apply(user, **changes):
        reply = api(user).post("/projects/sales/apply", {"connections": {"warehouse": warehouse(**changes)}})
        assert reply.status_code == 200, reply.json()
        *_, exported = yaml.safe_load_all(api(owner).get("/projects/sales/export").text)
        return stored()["tls"], exported["connections"]["warehouse"]["settings"].get("tls")

    assert apply(owner) == ("prefer", None)
    assert apply(owner, host=FAR) == apply(editor, host=FAR) == ("verify", "verify")
    assert apply(owner, host=FAR, tls="prefer") == apply(editor, host=FAR) == ("prefer", "prefer")


@pytest.mark.parametrize("fixture", ["postgres", "mariadb"])
def test_a_failed_check_is_explained_and_each_way_on_works(request, fixture, certificate, tmp_path, monkeypatch):
    server, authority = request.getfixturevalue(fixture), {"ca_certificate": certificate["server.crt"]}
    for changes, ok, words in [
        ({"host": FAR}, False, "CA certificate from whoever runs the server"),
        ({"host": FAR, "tls": "require"}, True, "with TLS"),
        ({"host": "localhost", "tls": "verify", **authority}, False, "is for another name"),
        ({"host": "localhost", "tls": "verify-ca", **authority}, True, "with TLS"),
        ({"host": FAR, "ca_certificate": "-----BEGIN CERTIFICATE-----\nMII"}, False, "Paste the whole"),
    ]:
        verdict = probe({"settings": server.supply | changes})
        assert (verdict["ok"], words in verdict["message"]) == (ok, True), verdict
    (tmp_path / "ours.pem").write_text(certificate["server.crt"])
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ours.pem"))
    assert probe({"settings": server.supply | {"tls": "verify"}})["ok"]


def test_a_server_without_tls_gets_no_login_by_default(api, logged_in, owner, postgres, postgres_server):
    def switch(value):
        postgres_server.execute(f"alter system set ssl = {value}")
        postgres_server.execute("select pg_reload_conf()")
        while postgres_server.execute("show ssl").fetchone() != (value,):
            pass

    api(owner).put(PATH, {"kind": "postgresql", "settings": postgres.settings | {"host": FAR}})
    switch("off")
    try:
        verdict = logged_in(owner).post(f"{PATH}/test").text
    finally:
        switch("on")
    assert "The server offers no TLS" in verdict
    assert f"{PATH}/edit" in verdict
