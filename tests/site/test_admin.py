import csv
import html
import re
import uuid
from datetime import timedelta

import pytest
from django.apps import apps
from django.conf import settings
from django.contrib import admin
from django.contrib.auth.models import Group, Permission
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from django.utils import timezone
from django_q.models import OrmQ

from jobs.definitions.models import Job
from jobs.runs.models import DatasetAccess, Export, Position, Run, RunResult, StrayAppend
from jobsite.core.access.models import ApiToken, Grant, Project, Secret, User
from jobsite.core.accounts.models import Identity, Invitation, Throttle
from jobsite.core.audit.models import Entry
from jobsite.core.events.models import Event, Subscription
from jobsite.core.web import admin as pages
from jobsite.core.workers.broker import enqueue
from jobsite.core.workers.models import Share
from jobsite.site.backup.models import Backup, KeyInUse
from jobsite.site.retention.models import Round
from jobsite.site.system.models import ClockProcess, DataFolder
from schedules.definitions.models import FolderWatch
from tests.jobs_by_hand import Desk
from tests.site.tour import BUILD, PLANTED, Tour
from tests.transformations.streams.support import work
from transformations.datasets.models import CheckResult, Dataset, PendingOutput
from transformations.workbench.models import PastQuery

MODELS = [
    *(model for model in apps.get_models() if model._meta.app_config.name in settings.SUBJECTS),
    Group,
    OrmQ,
]


def list_url(model):
    return reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_changelist")


def act(browser, action, *rows, **more):
    chosen = {"action": action, "_selected_action": [row.pk for row in rows]}
    return browser.post(list_url(type(rows[0])), chosen | more, follow=True)


def text_of(reply):
    assert reply.status_code == 200
    return reply.getvalue().decode()


@pytest.fixture
def browser(logged_in, site_admin):
    return logged_in(site_admin)


@pytest.fixture
def full_site(site_admin, logged_in):
    """A row of every model. Gives a site admin's browser, and all that it must not be shown."""
    tour = Tour(site_admin)
    tour.build_up()
    now, user = timezone.now(), tour.admin
    stream = "/projects/sales/transformations/copy"
    tour.api.put(stream, tour.api.get(stream).json() | {"rule": "* | where cast(id as bigint) > 0"})
    tour.api.post(f"{stream}/restart")
    tour.api.post(
        "/projects/sales/logstores/raw/events", [{"id": 1}, {"id": PLANTED}], headers={"Idempotency-Key": "first"}
    )
    work()
    tour.api.put("/projects/sales/schedules/daily", {"build": BUILD, "trigger": {"file_arrived": "raw/*"}})
    desk = Desk(user, Project.objects.get())
    job = desk.save("after", trigger_by={"success": ["load"]})
    attempt = desk.claim(desk.start(job))
    DatasetAccess.objects.create(run=attempt.run, dataset=Dataset.objects.get(), is_output=False)
    CheckResult.objects.create(
        dataset=Dataset.objects.get(), name="some", status="passed", failing_count=0, checked_at=now, sample=PLANTED
    )
    Position.objects.create(job=job, branch="main")
    RunResult.objects.create(run=attempt.run, value=1, state_change=PLANTED)
    PendingOutput.objects.create(dataset=Dataset.objects.get(), run_id=attempt.run_id, arrow_schema=b"", parts=[])
    subscription = Subscription.objects.first()
    FolderWatch.objects.create(subscription=subscription, listed_at=now, settling_since=now, next_poll=now)
    Event.objects.create(listener_id=subscription.listener_id, subscription_id=subscription.pk, created_at=now)
    Identity.objects.create(user=user, issuer="https://id.example.org", subject="1")
    Throttle.objects.create(key="k", kind="login", tries=1, ends_at=now + timedelta(hours=1))
    for model in (Export, StrayAppend):
        model.objects.create(job=job, period_text=str(now.date()), ends_by=now, logical_time=now)
    PastQuery.objects.create(key=uuid.uuid4(), user=user, project=job.project, branch="main", query=PLANTED)
    Round.objects.create()
    Share.objects.create(pool=job.pool, owner=job.pk, used=0)
    ClockProcess.objects.create(host="one", pid=1)
    DataFolder.objects.get_or_create()
    Backup.objects.create(taken_at=now, finished_at=now, size_bytes=1, files=1, host="one", destination="site.tar")
    KeyInUse.objects.get_or_create(fingerprint="0" * 16)
    enqueue("alerts", print, PLANTED)
    with connection.cursor() as cursor:
        cursor.execute("SELECT value FROM access_secret UNION SELECT url FROM alerts_channel")
        encrypted = [value for (value,) in cursor]
    user.refresh_from_db()
    stored = [(User, "password"), (ApiToken, "digest"), (Invitation, "digest"), (OrmQ, "payload")]
    hashes = [value for model, name in stored for value in model.objects.values_list(name, flat=True)]
    return logged_in(user), [*tour.secrets, *encrypted, *hashes, str(attempt.token)]


@pytest.mark.long
def test_every_model_can_be_searched_filtered_opened_and_exported_with_no_secret_shown(full_site):
    browser, secrets = full_site
    for model in MODELS:
        assert admin.site.is_registered(model), f"{model.__name__} needs an admin page."
        page, url, row = admin.site.get_model_admin(model), list_url(model), model.objects.order_by("pk").last()
        assert page.search_fields and page.list_filter, model
        assert row, f"Add a {model.__name__} to `full_site`."
        listed, row_url = browser.get(url), f"{url}{row.pk}/change/"
        # One choice of each filter.
        choices = [list(spec.choices(listed.context["cl"]))[-1] for spec in listed.context["cl"].filter_specs]
        queries = ["?q=load", "?q=1", *(choice["query_string"] for choice in choices)]
        shown = [text_of(listed), text_of(browser.get(row_url)), *(text_of(browser.get(url + q)) for q in queries)]
        exported = text_of(act(browser, "export", row))
        assert len(list(csv.reader(exported.splitlines(keepends=True)))) == 2, model
        everything = html.unescape("".join([*shown, exported]))
        assert not [secret for secret in secrets if secret in everything], model
        refused = [browser.post(path).status_code for path in (row_url, f"{url}add/", f"{url}{row.pk}/delete/")]
        assert refused == [403] * 3, model


@pytest.mark.long
def test_every_bulk_action_goes_through_the_product_and_is_audited(full_site):
    browser, _ = full_site
    steps = [
        ("runs.Run", {"finished_at": None}, "cancel", "cancelled"),
        ("builds.Build", {"schedule": None}, "retry", "retried"),
        ("builds.Build", {"schedule": None}, "cancel", "cancelled"),
        ("definitions.Job", {"name": "load"}, "activate", "activated"),
        ("definitions.Job", {"name": "load"}, "deactivate", "deactivated"),
        ("schedules.Schedule", {}, "pause", "paused"),
        ("schedules.Schedule", {}, "resume", "resumed"),
        ("streams.Stream", {}, "stop", "stopped"),
        ("streams.Stream", {}, "start", "started"),
        ("streams.Stream", {}, "restart", "restarted"),
        ("alerts.Channel", {}, "test", "tested"),
        ("access.ApiToken", {"name": "CI"}, "revoke", "revoked"),
        ("accounts.Invitation", {}, "revoke", "revoked"),
        ("access.Grant", {"group__name": "team"}, "revoke", "revoked"),
        ("access.User", {"username": "analyst"}, "deactivate", "changed"),
        ("access.User", {"username": "analyst"}, "activate", "changed"),
        ("accounts.Identity", {}, "disconnect", "changed"),
        ("accounts.Throttle", {"key": "k"}, "lift", "deleted"),
        ("access.User", {"username": "analyst"}, "delete", "deleted"),
        ("definitions.Job", {"name": "twin"}, "delete", "deleted"),
        ("workers.NodePool", {"name": "big"}, "delete", "deleted"),
        *(
            (label, {}, "delete", "deleted")
            for label in [
                "schedules.Schedule",
                "streams.Stream",
                "logstores.Logstore",
                "files.ProjectFile",
                "connections.Connection",
                "alerts.Channel",
                "access.Secret",
                "auth.Group",
            ]
        ),
    ]
    for label, which, action, recorded in steps:
        earlier = Entry.objects.count()
        reply = act(browser, action, apps.get_model(label).objects.filter(**which).first(), confirmed="yes")
        assert "Done for 1 of 1." in reply.text, (label, action, list(reply.context["messages"]))
        new = Entry.objects.order_by("pk").values_list("action", "via", "username")[earlier:]
        assert list(new) == [(recorded, "admin", "site-admin")], (label, action)


def test_a_deletion_asks_first_and_leaves_what_the_product_refuses(browser, desk):
    desk.save("load", outputs=["orders"])
    used, unused = Dataset.objects.get(), Dataset.objects.create(project=desk.project, name="old")
    assert "Delete these datasets?" in act(browser, "delete", used, unused).text
    assert Dataset.objects.count() == 2
    page = act(browser, "delete", used, unused, confirmed="yes").text
    assert "is used by the job `load`" in page and "Done for 1 of 2." in page
    assert list(Dataset.objects.all()) == [used]


def test_an_admin_cannot_lock_themself_out_or_remove_a_last_owner(browser, site_admin, owner):
    assert "your own access" in act(browser, "deactivate", site_admin, confirmed="yes").text
    assert "last owner" in act(browser, "revoke", Grant.objects.get(), confirmed="yes").text


def test_cancelling_leaves_a_run_that_has_ended_and_waits_for_one_that_has_a_process(browser, desk):
    job = desk.save("load")
    ended, running = desk.work(desk.start(job)), desk.claim(desk.start(job)).run
    act(browser, "cancel", ended, running)
    assert desk.statuses(job) == ["succeeded", "running"] and desk.fresh(running).stop_as == "cancelled"


def test_too_large_a_selection_is_refused_whole(browser, desk, monkeypatch):
    monkeypatch.setattr(pages, "MOST_ACTED_ON", 1)
    assert "Nothing was done" in act(browser, "activate", desk.save("a"), desk.save("b")).text
    assert not Job.objects.filter(active=True)


def test_only_site_admins_get_in(logged_in, owner):
    User.objects.filter(pk=owner.pk).update(is_staff=True)
    owner.user_permissions.set(Permission.objects.all())
    for path in ("/admin/", list_url(Secret)):
        assert logged_in(owner).get(path, follow=True).status_code == 403


def test_the_task_queues_own_pages_are_gone():
    assert set(admin.site._registry) == set(MODELS)


def test_no_list_of_runs_counts_them_all_and_a_filter_says_how_far_it_looked(browser, desk, monkeypatch):
    monkeypatch.setattr(pages, "FILTERED_WINDOW", 1)
    job = desk.save("load")
    runs = [desk.start(job), desk.start(job)]

    def found(query):
        with CaptureQueriesContext(connection) as queries:
            reply = browser.get(list_url(Run) + query)
        assert all("LIMIT" in one["sql"] for one in queries if re.search("COUNT|DISTINCT", one["sql"] or ""))
        return len(reply.context["cl"].result_list), "looked at the newest" in reply.text

    assert found("") == found("?q=load&status__exact=queued") == found("?finished_at__isempty=1") == (2, False)
    assert found("?status__exact=queued") == (1, True)
    assert found(f"?q={runs[0].pk}") == (1, False)
    assert found("?q=other") == found(f"?q={'9' * 30}") == (0, False)
