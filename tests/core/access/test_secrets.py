import pytest
from django.db import connection

from jobsite.core.access.models import Secret, Use
from jobsite.core.faults import Invalid

PATH = "/projects/sales/secrets"


def values(name="SHARED"):
    return Secret.objects.values_list("value", "development_value", "same_in_development").get(name=name)


def test_a_value_is_in_no_page_form_reply_admin_page_or_table(api, logged_in, owner, site_admin):
    document = {"value": "hush-production", "development_value": "hush-development"}
    replies = [api(owner).put(f"{PATH}/KEY", document), api(owner).get(f"{PATH}/KEY"), api(owner).get(PATH)]
    browser, pk = logged_in(site_admin), Secret.objects.get().pk
    pages = [PATH, f"{PATH}/KEY/edit", "/admin/access/secret/", f"/admin/access/secret/{pk}/change/"]
    replies += [browser.get(page) for page in [*pages, f"/admin/access/resource/{pk}/change/"]]
    replies.append(browser.post(f"{PATH}/_new", {"name": "PATH", "development": "own", **document}))
    assert {reply.status_code for reply in replies} == {200}
    replies.append(api(owner).put(f"{PATH}/KEY", {"value": ["hush"], "development_value": "hush" * 20_000}))
    assert not [reply for reply in replies if "hush" in reply.text]
    with connection.cursor() as cursor:
        assert "hush" not in str(cursor.execute("SELECT * FROM access_secret").fetchall())
    assert values("KEY") == ("hush-production", "hush-development", False)


def test_keys_left_out_keep_their_value(api, owner, secret):
    for document, expected in [
        ({"development_value": "dev", "description": "Kept"}, ("the production value", "dev", False)),
        ({"value": "new"}, ("new", "dev", False)),
        ({"development_value": None}, ("new", None, False)),
        ({"same_in_development": True}, ("new", None, True)),
        ({}, ("new", None, True)),
        ({"development_value": "dev"}, ("new", "dev", False)),
    ]:
        reply = api(owner).put(f"{PATH}/SHARED", document).json()
        assert api(owner).put(f"{PATH}/SHARED", reply).json() == reply
        assert (values(), reply["description"]) == (expected, "Kept")


def test_development_runs_get_the_production_value_only_when_an_owner_says_so(secret):
    with pytest.raises(Invalid, match="no development value"):
        secret.value_for(production=False)
    secret.same_in_development = True
    assert secret.value_for(production=False) == "the production value"


@pytest.mark.parametrize(
    "name", ["PATH", "JOBSITE_PARAM_X", "LD_PRELOAD", "PYTHONPATH", "1ST", "a-b", "_new", "A" * 65]
)
def test_a_name_that_would_break_a_jobs_environment_is_refused(api, owner, name):
    reply = api(owner).put(f"{PATH}/{name}", {"value": "x"})
    assert (reply.status_code, reply.json()["errors"][0]["field"]) == (422, "name")


@pytest.mark.parametrize("name", ["PGPASSWORD", "PYTHON_INDEX_TOKEN", "PATH_TOKEN", "db_password"])
def test_names_that_only_resemble_reserved_ones_are_fine(api, owner, name):
    assert api(owner).put(f"{PATH}/{name}", {"value": "x"}).status_code == 200


@pytest.mark.parametrize("document", [{}, {"value": ""}, {"value": "a\0b"}, {"value": "é" * 40_000}])
def test_a_value_that_no_variable_can_hold_is_refused(api, owner, document):
    assert api(owner).put(f"{PATH}/KEY", document).status_code == 422


def test_editors_see_names_but_only_owners_manage(api, logged_in, editor, secret):
    page = logged_in(editor).get(PATH).text
    assert "SHARED" in page
    assert "New secret" not in page
    assert "/SHARED/edit" not in page
    replies = [
        api(editor).put(f"{PATH}/SHARED", {"value": "x"}),
        api(editor).put(f"{PATH}/OTHER", {"value": "x"}),
        api(editor).delete(f"{PATH}/SHARED"),
        logged_in(editor).get(f"{PATH}/_new"),
        logged_in(editor).post(f"{PATH}/SHARED/delete"),
    ]
    assert {reply.status_code for reply in replies} == {403}


def test_a_secret_in_use_is_not_deleted(api, project, owner, secret):
    dependant = Secret.objects.create(project=project, name="DEPENDANT", value="x")
    Use.objects.create(dependant=dependant, resource=secret)
    reply = api(owner).delete(f"{PATH}/SHARED")
    assert reply.status_code == 409
    assert "DEPENDANT" in reply.text
    dependant.delete()
    assert api(owner).delete(f"{PATH}/SHARED").status_code == 204


def test_the_form_keeps_values_that_are_left_empty(logged_in, owner, secret):
    def save(**typed):
        return logged_in(owner).post(f"{PATH}/SHARED/edit", {"development": "own", **typed})

    assert "development_value" in save().context["form"].errors
    save(development_value="pasted\r\n")
    save(description="Only this changes")
    assert values() == ("the production value", "pasted", False)
    save(value="-----\r\nkey\r\n", development="same")
    assert values() == ("-----\nkey\n", None, True)


def test_the_form_for_a_new_secret_never_overwrites_one(logged_in, owner, secret):
    reply = logged_in(owner).post(f"{PATH}/_new", {"name": "SHARED", "value": "x", "development": "none"})
    assert "name" in reply.context["form"].errors
    assert values()[0] == "the production value"
