import pytest

from jobs.definitions.models import Version
from jobsite.core.access.models import Grant, Project, Role
from transformations.logstores.actions import LogstoreDocument, put_logstore

JOB = "/projects/sales/jobs/count"


@pytest.fixture
def logstore(site_admin):
    Project.objects.create(name="ops")
    return put_logstore(site_admin, "ops", "web", LogstoreDocument())


def test_naming_a_logstore_needs_the_viewer_role_and_makes_the_job_never_fresh(api, editor, logstore):
    job = {"type": "python", "code": "pass", "pure": True, "logstores": ["ops/web"]}
    assert api(editor).put(JOB, job).json()["errors"][0]["message"] == "There is no Logstore `ops/web`."
    Grant.objects.create(resource=logstore, user=editor, role=Role.VIEWER)
    saved = api(editor).put(JOB, job).json()
    assert api(editor).put(JOB, saved).json() == saved
    version = Version.objects.get()
    assert (version.named.get().pk, version.pure) == (logstore.pk, False)


@pytest.mark.parametrize(
    "options", [{"from_time": "soon"}, {"to_time": "${absent}"}, {"from_time": "2027-01-01", "incremental": True}]
)
def test_a_wrong_range_is_refused_when_the_job_is_saved(api, project, site_admin, logstore, options):
    job = {"type": "python", "code": "pass", "logstores": [{"logstore": "ops/web", **options}]}
    assert api(site_admin).put(JOB, job).json()["errors"][0]["field"].startswith("logstores")


@pytest.mark.long
@pytest.mark.parametrize(
    ("read", "expected"),
    [
        ("all", {}),
        ("new", {"incremental": True}),
        ("day", {"from_time": "${midnight(-1d)}", "to_time": "${midnight}"}),
        ("range", {"from_time": "2027-01-01"}),
    ],
)
def test_the_job_editor_sets_which_events_are_read(api, logged_in, project, site_admin, logstore, read, expected):
    api(site_admin).put(JOB, {"type": "python", "code": "pass"})
    row = {"logstore": "ops/web", "read": read, "from_time": "2027-01-01", "to_time": "", "fields": 'ip, "a,b"'}
    form = {"source": "inline", "code": "pass"} | {f"logstores-{column}": text for column, text in row.items()}
    page = logged_in(site_admin).post(JOB, form, follow=True)
    [saved] = api(site_admin).get(JOB).json()["logstores"]
    assert {key: value for key, value in saved.items() if value} == {
        "logstore": "ops/web",
        "fields": ["ip", "a,b"],
        **expected,
    }
    [shown] = page.context["form"]["logstores"].value()
    assert (shown["read"], shown["fields"]) == (read, 'ip,"a,b"')
