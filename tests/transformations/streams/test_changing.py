"""Changing a job that has run, and what its figures then say."""

import html
import re
from datetime import UTC, datetime

import pytest

from jobsite.core.access.models import Grant, User
from jobsite.core.database import database_now
from tests.transformations.streams.support import (
    FORM,
    JOB,
    SPLIT,
    TO_BOTH,
    alerts,
    document,
    events_in,
    ids_in,
    post,
    work,
)
from transformations.streams.documents import DROP_WHEN_MISSING, FAILURE_STRATEGY
from transformations.streams.models import Stream
from transformations.streams.router import TAGS

EDIT = f"{JOB}/edit"


def hidden_inputs(page):
    return {name: html.unescape(value) for name, value in re.findall(r'name="(opened|version)" value="([^"]*)"', page)}


def written(author):
    return author.get(JOB).json()["totals"]["written"], author.get(f"{JOB}/metrics").json()["written_to"]


@pytest.mark.long
@pytest.mark.parametrize(("before", "after"), [("running",) * 2, ("failed", "running"), ("stopped",) * 2])
def test_saving_in_the_editor_puts_the_rule_into_effect(author, logged_in, editor, before, after):
    author.put(JOB, document())
    work()
    if before != "running":
        author.post(f"{JOB}/stop")
        Stream.objects.update(status=before)
    logged_in(editor).post(EDIT, FORM | {"rule": "* | extend rule = 'new'"})
    post([1])
    work()
    job = author.get(JOB).json()
    assert (job["status"], job["pending"]) == (after, None)
    assert [event["rule"] for event in events_in()] == ["new"] * (after == "running")


def test_a_conflict_in_the_editor_shows_the_other_rule_and_has_a_way_on(author, logged_in, editor):
    author.put(JOB, document())
    browser = logged_in(editor)
    mine = FORM | hidden_inputs(browser.get(EDIT).text) | {"rule": "* | project mine"}
    author.put(JOB, document("* | project theirs"))
    page = browser.post(EDIT, mine).text
    assert "theirs" in page and "* | project mine" in page and "data-open" not in page
    agreement = re.search(r'name="replace" value="(\w+)"', page)[1]
    assert browser.post(EDIT, mine | hidden_inputs(page) | {"replace": agreement}).status_code == 302
    assert author.get(JOB).json()["rule"] == "* | project mine"


def test_a_past_end_time_and_a_new_logstore_take_a_rerun_that_doubles_nothing(author):
    post([1, 2])
    author.put(JOB, document())
    work()
    assert author.put(JOB, document(to="odd", to_time=database_now().isoformat())).json()["pending"] == "rerun"
    assert author.post(f"{JOB}/restart").status_code == 409
    assert author.get(f"{JOB}/rerun").json() == {"events": 2, "doubled": [], "failed_events": 0}
    author.post(f"{JOB}/rerun")
    work()
    assert (author.get(JOB).json()["status"], ids_in("odd"), written(author)) == ("succeeded", [1, 2], (2, {"odd": 2}))


def test_written_counts_only_what_the_present_destinations_got(author, logged_in, viewer):
    def move(to):
        author.put(JOB, document(to=to)), author.post(f"{JOB}/restart")

    post([1, 2])
    author.put(JOB, document())
    work()
    move("odd"), post([3]), work()
    assert written(author) == (1, {"odd": 1})
    assert "2 events went to a Logstore that is no longer a destination" in logged_in(viewer).get(JOB).text
    move("out")
    assert written(author) == (2, {"out": 2})


@pytest.mark.long
def test_rerun_says_what_it_would_double_in_each_logstore_over_all_passes(author, logged_in, operator):
    def doubled():
        return [tuple(each.values()) for each in author.get(f"{JOB}/rerun").json()["doubled"]]

    post([1, 2])
    middle = database_now().isoformat()
    post([3, 4])
    author.put(JOB, document(SPLIT, destinations=TO_BOTH))
    assert "Nothing would be doubled" in logged_in(operator).get(f"{JOB}/rerun").text
    work()
    assert doubled() == [("out", 4, True), ("odd", 2, True)]
    assert "4 events in <code>out</code>" in logged_in(operator).get(f"{JOB}/rerun").text
    author.put(JOB, document(from_time=middle))
    assert doubled() == [("out", 2, False)]
    author.post(f"{JOB}/rerun")
    work()
    author.put(JOB, document(to="odd", to_time=middle))
    assert doubled() == [("odd", 1, False)]
    author.put(JOB, document(from_time=database_now().isoformat()))
    assert doubled() == []


def test_the_time_range_is_typed_and_counted_in_the_users_zone(author, logged_in, editor, vault):
    def holds(source="raw", **times):
        return browser.get("/projects/sales/transformations/_range", {"source": source, **times}).text

    post([1, 2])
    author.put(JOB, document())
    User.objects.filter(pk=editor.pk).update(time_zone="America/New_York")
    browser, in_utc = logged_in(editor), f"{database_now():%Y-%m-%dT%H:%M}"
    assert "holds 0 of the 2 events" in holds(from_time=in_utc)
    assert "holds 2 of the 2 events" in holds(to_time=in_utc)
    assert not "".join([holds("audit/vault"), holds(to_time="0001-01-01T00:00")]).strip()
    # The clocks show this hour twice.
    browser.post(EDIT, FORM | {"from_time": "2025-11-02T01:30"})
    assert Stream.objects.get().saved.from_time == datetime(2025, 11, 2, 5, 30, tzinfo=UTC)
    assert all(text in browser.get(EDIT).text for text in ('value="2025-11-02T01:30"', "(America/New_York)"))


def test_a_copy_in_another_project_writes_there_and_not_into_the_original(author, api, site_admin):
    admin = api(site_admin)
    author.put(JOB, document(to="sales/out", source="sales/raw"))
    assert "project: sales" not in admin.get("/projects/sales/export").text.partition("transformations:")[2]
    admin.put("/projects/staging", {})
    for name in ("raw", "out"):
        admin.put(f"/projects/staging/logstores/{name}", {})
    admin.put("/projects/staging/transformations/split", author.get(JOB).json())
    links = Stream.objects.get(project__name="staging").links
    assert set(links.values_list("source__project__name", "destination__project__name")) == {("staging", "staging")}


@pytest.mark.long
@pytest.mark.parametrize("loss", ["deactivated", "role revoked"])
def test_a_lost_right_alerts_even_where_rows_may_be_skipped_and_an_unchanged_save_takes_over(
    author, channel, editor, vault_grant, logged_in, site_admin, loss
):
    rule = f"""* | extend "{TAGS["project"]}" = 'audit', "{TAGS["logstore"]}" = 'vault'"""
    author.put(JOB, document(rule, parameters={FAILURE_STRATEGY: DROP_WHEN_MISSING}))
    post([1])
    work()
    author.post(f"{JOB}/restart")
    if loss == "deactivated":
        User.objects.filter(pk=editor.pk).update(is_active=False)
    else:
        Grant.objects.filter(pk=vault_grant.pk).delete()
    post([2])
    work()
    assert (ids_in("vault"), [event for event, _ in alerts()]) == ([1], ["failed"])
    logged_in(site_admin).post(EDIT, FORM | {"rule": rule, "drops_when_missing": "on"})
    work()
    assert (ids_in("vault"), Stream.objects.get().version) == ([1, 2], 1)
