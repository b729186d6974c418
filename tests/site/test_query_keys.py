import pytest

from jobs.definitions.models import Job


@pytest.mark.parametrize(
    ("path", "hint"),
    [
        ("/audit?usr=ann", "Did you mean `user`?"),
        ("/audit/export?usr=", "Did you mean `user`?"),
        ("/projects/sales/lineage?project=sales", "It takes `branch`."),
    ],
)
def test_an_unknown_parameter_is_refused(api, project, site_admin, path, hint):
    reply = api(site_admin).get(path)
    assert (reply.status_code, reply.json()["errors"][0]["hint"]) == (422, hint)


@pytest.mark.parametrize("path", ["/audit?_=17", "/audit/export?limit=1", "/users?branch=main"])
def test_what_cannot_be_a_mistyped_filter_is_let_through(api, site_admin, path):
    assert api(site_admin).get(path).status_code == 200


def test_a_mistyped_dry_run_changes_nothing(api, project, owner):
    jobs = {"jobs": {"load": {"type": "python", "code": "pass"}}}
    assert api(owner).post("/projects/sales/apply?dryrun=true", jobs).status_code == 422
    assert api(owner).post("/projects/sales/apply?dry_run=true", jobs).status_code == 200
    assert not Job.objects.exists()
