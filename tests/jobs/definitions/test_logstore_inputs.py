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


def test_the_job_editor_keeps_a_logstores_range(api, logged_in, project, site_admin, logstore):
    job = {"type": "python", "code": "pass", "logstores": [{"logstore": "ops/web", "from_time": "2027-01-01"}]}
    saved = api(site_admin).put(JOB, job).json()
    form = {"source": "inline", "code": "print(1)", "logstores": ["ops/web"], "version": saved["version"]}
    logged_in(site_admin).post(JOB, form)
    edited = api(site_admin).get(JOB).json()
    assert (edited["code"], edited["logstores"]) == ("print(1)", saved["logstores"])
