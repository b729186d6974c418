import pytest
from django.apps import apps

from jobsite.core.access.models import Resource
from jobsite.core.audit.models import Entry, Kind
from jobsite.site.root_api import api
from tests.site.tour import P, Tour

READS = "It changes nothing."
INTAKE = "Events are data, which may arrive many times a second."
EXEMPT = {
    ("POST", f"{P}/connections/{{name}}/test"): READS,
    ("POST", f"{P}/datasets/{{name}}/sql"): READS,
    ("POST", f"{P}/logstores/{{name}}/search"): READS,
    ("POST", f"{P}/logstores/{{name}}/histogram"): READS,
    ("POST", f"{P}/pipelines/validate"): READS,
    ("POST", f"{P}/file-readers"): READS,
    ("POST", f"{P}/plan"): READS,
    ("POST", f"{P}/sql"): READS,
    ("POST", f"{P}/sql/download"): READS,
    ("POST", f"{P}/sql/cancel"): "It stops what only reads.",
    ("POST", "/spl/preview"): READS,
    ("POST", "/triggers/describe"): READS,
    ("POST", f"{P}/logstores/{{name}}/events"): INTAKE,
    ("POST", f"{P}/logstores/{{name}}/uploads"): INTAKE,
    ("POST", f"{P}/logstores/{{name}}/v1/logs"): INTAKE,
}


@pytest.mark.long
def test_every_call_that_changes_something_is_audited_and_no_entry_holds_a_secret(site_admin):
    tour = Tour(site_admin)
    tour.build_up()
    tour.tear_down()
    paths = api.get_openapi_schema(path_prefix="")["paths"]
    calls = {(method.upper(), path) for path, methods in paths.items() for method in methods if method != "get"}
    assert calls == tour.called | EXEMPT.keys(), "Add a new call to tests/site/tour.py, or exempt it with a reason."
    stored = str(list(Entry.objects.values()))
    assert "(new secret)" in stored
    assert not [secret for secret in [*tour.secrets, tour.admin.password] if secret in stored]


def test_every_kind_of_resource_is_a_kind_of_entry():
    kinds = {model._meta.model_name for model in apps.get_models() if issubclass(model, Resource)}
    assert kinds - set(Kind.values) == {"resource"}


@pytest.mark.long
def test_every_object_has_its_audit_log_on_its_own_pages(site_admin, logged_in):
    tour = Tour(site_admin)
    tour.build_up()
    browser = logged_in(Resource.objects.get(name="sales").grants.get(user__username="analyst").user)
    for resource in Resource.objects.filter(project__name="sales").exclude(kind="secret"):
        page, panel = browser.get(resource.page_url).text, f"/resources/{resource.rid}/audit"
        if (tab := f"{resource.page_url}/audit") in page:
            page = browser.get(tab).text
        assert panel in page and "Created" in browser.get(f"{panel}?audit-action=created").text.partition("<tbody>")[2]
