"""A save made from an old view is a conflict, in every form that edits something."""

import pytest

from tests.jobs.pages.browsing import agreed, fields_of
from tests.site.furnished import SECRET
from tests.site.walking import listed

pytestmark = pytest.mark.django_db

CONFLICT = "this has changed since you opened it"
# For each form: a field, and two other values for it.
DESCRIBED = ("description", "theirs", "mine")
EDITS = {
    "project-settings": DESCRIBED,
    "nodepool-edit": DESCRIBED,
    "dataset-edit": DESCRIBED,
    "logstore-edit": DESCRIBED,
    "channel-edit": DESCRIBED,
    "connection-edit": DESCRIBED,
    "secret-edit": DESCRIBED,
    "job-settings": DESCRIBED,
    "job": ("code", "theirs = 1", "mine = 1"),
}


@pytest.fixture
def admin(furnished):
    return furnished.people["admin"].pages


@pytest.fixture
def address(furnished):
    return lambda key: furnished.request(next(route for route in listed() if route.key == key))[0]


@pytest.mark.long
@pytest.mark.parametrize("key", EDITS)
def test_a_save_from_an_old_view_shows_the_difference_and_offers_a_way_on(admin, address, key):
    url, (field, theirs, mine) = address(key), EDITS[key]

    def saved():
        return fields_of(admin.get(url))[field]

    opened = fields_of(admin.get(url))
    admin.post(url, opened | {field: theirs})
    assert saved() == [theirs]

    untouched = admin.post(url, opened)
    assert CONFLICT in untouched.text and fields_of(untouched)[field] == [theirs]
    assert admin.post(url, fields_of(untouched)).status_code == 302 and saved() == [theirs]

    contested = admin.post(url, opened | {field: mine})
    assert CONFLICT in contested.text and f"{theirs}</del>" in contested.text and f"{mine}</ins>" in contested.text
    assert SECRET not in contested.text and "<img data-planted" not in untouched.text + contested.text
    again = admin.post(url, fields_of(contested))
    assert CONFLICT in again.text and saved() == [theirs]
    assert admin.post(url, agreed(again)).status_code == 302 and saved() == [mine]


@pytest.mark.long
def test_a_jobs_alerts_are_not_undone_from_an_old_view(admin, address):
    url, field = address("job-settings"), "alerts-remind_after_seconds"
    opened = fields_of(admin.get(url))
    admin.post(url, opened | {field: "7"})
    refused = admin.post(url, opened | {"description": "mine"})
    assert CONFLICT in refused.text and admin.post(url, fields_of(refused)).status_code == 302
    saved = fields_of(admin.get(url))
    assert (saved[field], saved["description"]) == (["7"], ["mine"])


def test_the_same_save_twice_is_no_conflict(admin, address):
    url = address("dataset-edit")
    sent = fields_of(admin.get(url)) | {"description": "Once"}
    assert [admin.post(url, sent).status_code for _ in range(2)] == [302, 302]
