import pytest
from django.apps import apps
from django.contrib import admin
from django.contrib.auth.models import Group
from django.urls import reverse
from django_q.models import OrmQ, Schedule, Success

from jobsite.core.access.models import ApiToken, Grant, Role, Use
from jobsite.core.accounts.invitations import InvitationDocument, invite
from jobsite.core.accounts.models import Identity
from jobsite.core.workers.broker import enqueue
from jobsite.core.workers.models import NodePool, Worker

MODELS = [model for app in ("access", "accounts", "workers") for model in apps.get_app_config(app).get_models()]
MODELS += [Group, OrmQ]


@pytest.fixture
def one_of_each(project, secret, guest, owner):
    pool = NodePool.objects.get(name="default")
    Grant.objects.create(resource=project, group=guest.groups.create(name="team"), role=Role.VIEWER)
    ApiToken.issue(guest, "CI")
    Identity.objects.create(user=guest, issuer="https://id.example.com", subject="1")
    invite(owner, InvitationDocument(email="new@example.com", rid=project.rid, role="viewer"))
    Use.objects.create(dependant=secret, resource=pool)
    Worker.objects.create(pool=pool, host="host", pid=1, slots=1, memory_mb=1, confined=True)
    enqueue(pool.queue, print)


def test_every_model_can_be_searched_and_viewed_but_not_edited(logged_in, site_admin, one_of_each):
    browser = logged_in(site_admin)
    for model in MODELS:
        prefix = f"admin:{model._meta.app_label}_{model._meta.model_name}"
        row = reverse(f"{prefix}_change", args=[model.objects.first().pk])
        assert row in browser.get(reverse(f"{prefix}_changelist")).text
        assert browser.get(reverse(f"{prefix}_changelist"), {"q": "e"}).status_code == 200
        assert (browser.get(row).status_code, browser.post(row).status_code) == (200, 403)


def test_the_unused_pages_of_the_task_queue_are_gone():
    assert not any(map(admin.site.is_registered, [Schedule, Success]))
