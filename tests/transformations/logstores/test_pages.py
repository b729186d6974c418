import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.transformations.logstores.support import URL, add
from transformations.logstores.actions import LogstoreDocument, put_logstore
from transformations.logstores.models import Logstore

LIST = "/projects/sales/logstores"


@pytest.mark.parametrize("path", [LIST, URL, f"{URL}/send", f"{URL}/details"])
def test_a_viewer_gets_each_page_without_its_buttons_and_an_outsider_none(logged_in, shard, viewer, outsider, path):
    add(shard, [1])
    page = logged_in(viewer).get(path)
    assert page.status_code == 200
    assert not any(
        link in page.text for link in ("logstores/_new", "tokens/_new", "web/upload", "web/edit", "web/delete")
    )
    assert logged_in(outsider).get(path).status_code == 404


@pytest.mark.parametrize("path", [f"{LIST}/_new", f"{URL}/edit", f"{URL}/upload", f"{URL}/delete"])
def test_changes_need_the_editor_role(logged_in, logstore, operator, path):
    assert logged_in(operator).post(path).status_code == 403


def test_the_form_changes_settings_and_does_not_replace_another_logstore(logged_in, logstore, editor):
    form = {"display_name": "Web", "retention_days": 3, "shards": 4}
    assert "There is already a Logstore" in logged_in(editor).post(f"{LIST}/_new", form).text
    assert Logstore.objects.get().retention_days == 30
    logged_in(editor).post(f"{URL}/edit", form)
    assert (Logstore.objects.get().retention_days, logstore.shards.count()) == (3, 4)


def test_the_list_makes_no_more_queries_for_more_logstores(logged_in, logstore, editor):
    client = logged_in(editor)

    def queries():
        with CaptureQueriesContext(connection) as made:
            client.get(f"{LIST}?sort=-event_count")
        return len(made)

    few = queries()
    for name in "abc":
        put_logstore(editor, "sales", name, LogstoreDocument())
    assert queries() == few


@pytest.mark.parametrize("model", ["logstore", "shard", "segment", "receipt"])
def test_the_admin_lists_each_model(logged_in, shard, site_admin, model):
    add(shard, [1])
    shard.logstore.receipts.create(key="post 1", digest="")
    assert logged_in(site_admin).get(f"/admin/logstores/{model}/?q=web").context["cl"].result_count
