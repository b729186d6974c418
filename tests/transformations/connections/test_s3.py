"""The metadata service here is a scripted server on loopback. Jobsite asks none that is not named to it."""

import json
from urllib.parse import parse_qs

import pytest

from tests.transformations.connections.test_managing import PATH
from transformations.connections import roles
from transformations.connections.drivers import Unreachable
from transformations.connections.drivers.probe import probe
from transformations.connections.models import Connection, secrets_in

ROLE = "arn:aws:iam::123456789012:role/reports"
KEYS = {"kind": "s3", "bucket": "data", "access_key_id": "dummy", "secret_access_key": "dummy"}
LISTING = (200, {}, b"<ListBucketResult></ListBucketResult>")
LENT = b"""<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>lent-id</AccessKeyId>
<SecretAccessKey>lent-secret</SecretAccessKey><SessionToken>lent-token</SessionToken>
</Credentials></AssumeRoleResult></AssumeRoleResponse>"""


def with_role(endpoint, **changes):
    settings = {"bucket": "data", "prefix": "team*", "endpoint": endpoint, "role_arn": ROLE}
    return {"kind": "s3", "settings": settings | changes}


@pytest.fixture
def metadata(scripted, monkeypatch):
    keys = {"AccessKeyId": "machine-id", "SecretAccessKey": "machine-secret", "Token": "machine-token"}
    document = json.dumps(keys | {"Expiration": "2100-01-01T00:00:00Z"}).encode()
    server = scripted((200, {}, b"token"), (200, {}, b"machine"), (200, {}, document))
    monkeypatch.setenv(roles.METADATA_VARIABLE, server.url)
    return server


def test_the_bucket_can_be_in_the_host_name(scripted, monkeypatch):
    refusal = b"<Error><Code>Forbidden</Code><Message>Use the virtual hosted style.</Message></Error>"
    proxy = scripted((403, {}, refusal), LISTING)
    monkeypatch.setenv("http_proxy", proxy.url)
    settings = KEYS | {"endpoint": "http://store.invalid"}
    assert "`virtual_host`" in probe({"settings": settings})["message"]
    assert probe({"settings": settings | {"virtual_host": True}})["ok"]
    addresses = [each.path.partition("?")[0] for each in proxy.requests]
    assert addresses == ["http://store.invalid/data", "http://data.store.invalid/"]


def test_ssl_cert_file_adds_an_authority(scripted, monkeypatch, tmp_path):
    monkeypatch.setattr("botocore.retries.standard.ExponentialBackoff.delay_amount", lambda *_: 0)
    settings = KEYS | {"endpoint": scripted(LISTING, tls=True).url}
    assert "set `SSL_CERT_FILE`" in probe({"settings": settings})["message"]
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "server.crt"))
    assert probe({"settings": settings})["ok"]


def test_only_a_site_admin_gives_a_role_or_changes_a_connection_that_has_one(api, logged_in, owner, site_admin, s3):
    document = with_role(s3.settings["endpoint"])
    assert api(owner).put(PATH, document).status_code == 403
    assert api(owner).put(PATH, s3.document | {"development_settings": document["settings"]}).status_code == 403
    assert api(owner).post("/projects/sales/apply", {"connections": {"warehouse": document}}).status_code == 403
    new = "/projects/sales/connections/_new?kind=s3"
    assert ["role_arn" in logged_in(user).get(new).text for user in (owner, site_admin)] == [False, True]
    assert api(site_admin).put(PATH, with_role(s3.settings["endpoint"], access_key_id="a")).status_code == 422
    assert api(site_admin).put(PATH, document).status_code == 200
    assert api(owner).put(PATH, with_role(s3.settings["endpoint"], bucket="other")).status_code == 403
    assert api(owner).put(PATH, s3.document).status_code == 403
    assert f"{PATH}/edit" not in logged_in(owner).get(PATH).text


def test_a_process_gets_keys_for_the_prefix_and_never_the_machines(api, site_admin, editor, scripted, metadata):
    store = scripted((200, {}, LENT), LISTING)
    api(site_admin).put(PATH, with_role(store.url))
    assert api(editor).post(f"{PATH}/test").json()["ok"]
    taking, listing = store.requests
    assert "Credential=machine-id/" in taking.headers["Authorization"]
    assert "Credential=lent-id/" in listing.headers["Authorization"]
    asked = parse_qs(taking.body)
    on_bucket, on_files = json.loads(asked["Policy"][0])["Statement"]
    assert (asked["RoleArn"], on_files["Resource"]) == ([ROLE], "arn:aws:s3:::data/team${*}/*")
    assert on_bucket["Condition"] == {"StringLike": {"s3:prefix": "team${*}/*"}}

    store.answers = [(200, {}, LENT)]
    handed = Connection.objects.get().supply(production=True)
    assert secrets_in(handed) == ["lent-secret", "lent-token"]
    assert "machine-" not in str(handed)


def test_no_metadata_service_is_asked_unless_it_is_named(api, site_admin, project, scripted, monkeypatch):
    monkeypatch.setattr("botocore.utils.IMDSFetcher._fetch_metadata_token", lambda _: pytest.fail("It was asked."))
    store = scripted(LISTING)
    api(site_admin).put(PATH, with_role(store.url))
    with pytest.raises(Unreachable, match="no identity of its own"):
        Connection.objects.get().supply(production=True)
    assert store.requests == []


def test_a_connection_without_a_role_never_takes_the_machines_identity(scripted, metadata):
    store = scripted(LISTING)
    assert probe({"settings": {"kind": "s3", "bucket": "data", "endpoint": store.url}})["ok"]
    assert "could not take" in probe({"settings": {"kind": "s3", **with_role(store.url)["settings"]}})["message"]
    assert ([each.headers["Authorization"] for each in store.requests], metadata.requests) == ([None], [])
