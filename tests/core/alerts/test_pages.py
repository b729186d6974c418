import pytest
from django.db import connection
from django.template.loader import render_to_string
from django.test.utils import CaptureQueriesContext

from jobsite.core.alerts.documents import AlertSettings
from jobsite.core.alerts.forms import AlertsForm
from jobsite.core.alerts.models import Channel
from jobsite.core.faults import Invalid
from tests.jobs.pages.browsing import fields_of

CHANNELS = "/projects/sales/channels"


def as_posted(form):
    """What a browser sends for an untouched form."""
    values = {field.html_name: field.value() for field in form}
    return {name: value for name, value in values.items() if value not in (None, False)}


def test_an_owner_adds_tests_and_deletes_a_channel(logged_in, owner, mail, day):
    browser = logged_in(owner)
    assert "No channels yet" in browser.get(CHANNELS).text
    typed = {"display_name": "Data Team", "to": "a@example.com; b@example.com", "url": mail.url}
    assert browser.post(f"{CHANNELS}/_new?kind=email", typed).url == f"{CHANNELS}/data-team"
    browser.post(f"{CHANNELS}/data-team/test")
    day.passes()
    assert mail.received[0].recipients == ["a@example.com", "b@example.com"]
    assert "Working" in browser.get(f"{CHANNELS}/data-team").text
    browser.post(f"{CHANNELS}/data-team/delete")
    assert not Channel.objects.exists()


def test_a_new_channel_cannot_replace_one_and_its_url_is_not_shown_again(logged_in, owner, ops, hook):
    page = logged_in(owner).post(f"{CHANNELS}/_new?kind=slack", {"display_name": "Ops", "url": f"{hook.url}/hunter2"})
    assert "There is already a channel" in page.text and 'value="Ops"' in page.text and "hunter2" not in page.text


def test_the_edit_form_keeps_secrets_left_empty_and_removes_one_on_request(logged_in, owner, channel, hook):
    ops = channel(url=hook.url, signing_secret="key")
    for extra, secret in (({}, "key"), ({"remove_signing_secret": "on"}, "")):
        logged_in(owner).post(f"{CHANNELS}/ops/edit", {"display_name": "Ops", "url": "", **extra})
        ops.refresh_from_db()
        assert (ops.display_name, ops.url, ops.signing_secret) == ("Ops", hook.url, secret)


def test_an_editor_sees_the_history_and_last_error_but_no_buttons(logged_in, editor, outsider, job, ops, hook):
    hook.answers.append(502)
    job.fails("<script>boom</script>")
    page = logged_in(editor).get(f"{CHANNELS}/ops").text
    assert "502 Bad Gateway" in page and "&lt;script&gt;boom" in page and "Send test" not in page
    assert logged_in(editor).get(f"{CHANNELS}/ops/edit").status_code == 403
    assert logged_in(editor).get(f"{CHANNELS}/_new").status_code == 403
    assert logged_in(outsider).get(f"{CHANNELS}/ops").status_code == 404


@pytest.mark.parametrize("path", [CHANNELS, f"{CHANNELS}/ops"])
def test_lists_make_no_query_per_row(logged_in, owner, job, ops, channel, hook, path):
    browser, counts = logged_in(owner), []
    for names in ("a", "bcde"):
        for name in names:
            channel(name, url=hook.url)
            job.report(False)
        with CaptureQueriesContext(connection) as queries:
            assert browser.get(path).status_code == 200
        counts.append(len(queries))
    assert counts[0] == counts[1]


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"success": ["ops"], "failure": ["ops"], "recovery": False, "group_repeats": True, "remind_after_seconds": 100},
        {"late": {"after_seconds": 1}},
        {"late": {"after_seconds": 36000, "by": "06:00", "since": "22:00", "timezone": "Europe/Berlin"}},
    ],
)
@pytest.mark.parametrize("user", ["editor", "outsider"])
def test_an_untouched_alerts_form_changes_nothing(request, project, ops, settings, user):
    saved = AlertSettings.checked(settings)
    options = {"user": request.getfixturevalue(user), "project": project, "settings": saved, "prefix": "alerts"}
    form = AlertsForm(as_posted(AlertsForm(**options)), **options)
    assert form.is_valid(), form.errors
    assert AlertSettings.checked(form.document()) == saved


def test_switching_an_alert_off_drops_what_it_hides(project, editor, ops):
    form = AlertsForm({"failure": ["ops"], "late__by": "06:00", "recovery": "on"}, user=editor, project=project)
    assert form.is_valid() and AlertSettings.checked(form.document()) == AlertSettings()


@pytest.mark.parametrize(
    ("typed", "field"),
    [
        ({"on_failure": "on"}, "failure"),
        ({"on_success": "on", "success": ["unknown"]}, "success"),
        ({"on_late": "on"}, "on_late"),
        ({"on_late": "on", "late__by": "noon"}, "late__by"),
        ({"on_late": "on", "late__after_seconds": "1e400"}, "late__after_seconds"),
    ],
)
def test_a_mistake_in_the_alerts_form_lands_on_its_field(project, editor, typed, field):
    assert list(AlertsForm(typed, user=editor, project=project).errors) == [field]


def test_a_refusal_of_the_save_lands_on_its_field(project, editor):
    form = AlertsForm({}, user=editor, project=project)
    assert form.is_valid()
    with form.catching():
        raise Invalid("There is no channel `ops`.", "alerts.failure")
    assert list(form.errors) == ["failure"]


def test_the_section_has_the_documented_labels_and_offers_only_permitted_channels(project, editor, outsider, ops):
    shown, hidden = (
        render_to_string("core/alerts/section.html", {"form": AlertsForm(user=user, project=project, prefix="alerts")})
        for user in (editor, outsider)
    )
    assert "Alert on Success" in shown and "Alert on Failure" in shown and 'data-show-when="alerts-on_failure"' in shown
    assert 'value="ops"' in shown and 'value="ops"' not in hidden


def test_a_mail_channel_saved_from_an_old_view_keeps_the_newer_server_and_encryption(channel, logged_in, owner):
    keys = {"kind": "email", "to": ["team@example.com"]}
    channel(url="smtp://old.example.test", tls="if_offered", **keys)
    browser, url = logged_in(owner), "/projects/sales/channels/ops/edit"
    opened = fields_of(browser.get(url))
    channel(url="smtp://new.example.test", **keys)

    refused = browser.post(url, opened | {"to": "lead@example.com"})
    assert "changed since you opened it" in refused.text and fields_of(refused)["tls"] == ["verify"]
    contested = browser.post(url, opened | {"url": "smtp://mine.example.test"})
    assert "Secret values" in contested.text and ".example.test" not in contested.text
    assert browser.post(url, fields_of(refused)).status_code == 302
    saved = Channel.objects.get(name="ops")
    assert (saved.url, saved.tls, saved.to) == ("smtp://new.example.test", "verify", ["lead@example.com"])
