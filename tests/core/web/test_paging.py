import re

import pytest

from jobsite.core.access.models import User
from jobsite.core.web import tables
from jobsite.core.web.paging import count_up_to


@pytest.fixture
def usernames(site_admin):
    User.objects.bulk_create(User(username=f"user-{number:04}") for number in range(1100))
    return sorted(User.objects.values_list("username", flat=True))


def test_a_long_list_is_counted_only_ahead_of_its_page_and_can_be_paged_to_its_end(
    usernames, site_admin, logged_in, monkeypatch
):
    monkeypatch.setattr(tables, "MOST_COUNTED", 100)
    client = logged_in(site_admin)
    for page, foot, goes_on in (
        (1, "1–25 of more than 100", True),
        (4, "76–100 of more than 200", True),
        (45, "1,101–1,101 of 1,101", False),
        (9999, "1,101–1,101 of 1,101", False),
    ):
        text = client.get(f"/users?page={page}").text
        assert foot in text
        assert ("list-next" in text) == goes_on


def test_distinct_rows_are_each_counted(usernames):
    assert count_up_to(User.objects.distinct(), 2000) == len(usernames)


def test_a_part_far_down_a_list_has_the_right_rows_in_order(usernames, site_admin, logged_in, api):
    listed = api(site_admin).get("/users?offset=1050&limit=30").json()
    assert (listed["count"], [user["name"] for user in listed["items"]]) == (1101, usernames[1050:1080])
    page = logged_in(site_admin).get("/users?page=42&sort=-username").text
    assert list(dict.fromkeys(re.findall(r"user-\d{4}", page))) == usernames[::-1][1025:1050]
