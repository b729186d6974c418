"""What someone who holds one grant finds by following links from their home page."""

import re
from html import unescape

import pytest

from jobsite.core.access.models import Grant, Resource, Role

OBJECTS = {
    "jobs/load": {"type": "python", "code": "pass", "outputs": ["orders"]},
    "datasets/orders": {},
    "schedules/nightly": {"build": {"type": "single", "targets": ["orders"]}},
    "channels/ops": {"kind": "webhook", "url": "http://127.0.0.1/hook"},
    "connections/warehouse": {"kind": "postgresql", "settings": {"host": "127.0.0.1", "database": "a", "user": "b"}},
    "logstores/raw": {},
    "logstores/clean": {},
    "transformations/tidy": {"source": "raw", "rule": "*", "destinations": [{"name": "all", "logstore": "clean"}]},
}


@pytest.fixture
def objects(api, owner):
    calls = api(owner)
    replies = [calls.put(f"/projects/sales/{path}", document) for path, document in OBJECTS.items()]
    assert [reply.text for reply in replies if reply.status_code != 200] == []


def links_in(page):
    found = re.findall(r'(?:href|hx-get)="(/(?:projects|share|runs|builds)/[^"#]*)', page)
    return {link for link in map(unescape, found) if "sort=" not in link}


@pytest.mark.long
@pytest.mark.parametrize("name", ["load", "orders", "nightly", "ops", "warehouse", "raw", "tidy"])
def test_a_guest_finds_the_object_and_every_link_that_they_see_is_open_to_them(
    objects, logged_in, outsider, owner, name
):
    resource, browser = Resource.objects.get(name=name), logged_in(outsider)
    share = f"/share/{resource.rid}"
    assert share in links_in(logged_in(owner).get(resource.page_url).text)
    for role in (Role.VIEWER, Role.EDITOR):
        Grant.objects.update_or_create(resource=resource, user=outsider, defaults={"role": role})
        assert resource.page_url in links_in(browser.get("/").text)
        waiting, refused = {resource.page_url}, {}
        seen = set(waiting)
        while waiting:
            reply = browser.get(link := waiting.pop(), follow=True)
            if reply.status_code >= 400:
                refused[link] = reply.status_code
            elif not reply.streaming:
                # The sidebar is the same for every object.
                links = links_in(reply.text if name == "load" else reply.text.split("<main")[-1]) - seen
                waiting |= links
                seen |= links
        assert refused == {}
        assert not [link for link in seen if link == share or link.endswith("/clone")]


def test_the_share_dialog_says_who_has_access_and_why(logged_in, owner, secret, guest):
    Grant.objects.create(resource=secret, group=guest.groups.create(name="team"), role=Role.EDITOR)
    text = " ".join(re.sub("<[^>]+>", " ", logged_in(owner).get(f"/share/{secret.rid}").text).split())
    for line in ("owner You Member of Sales Owner", "team Group Given on this secret", "guest Given on this secret"):
        assert line in text
