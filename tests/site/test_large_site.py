import re
from dataclasses import replace

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from jobs.definitions.models import Job
from jobs.runs.models import Run
from tests.large_site.copying import execute
from tests.large_site.growing import LARGE, SCATTERED, SMALL, grow
from tests.large_site.polls import polls_in
from tests.large_site.routes import addresses_of
from tests.site.walking import rolled_back

pytestmark = [pytest.mark.django_db, pytest.mark.long, pytest.mark.slowest]


def query_counts(site):
    """By person and route, for all that they can read."""
    counts, addresses = {}, addresses_of(site)
    for username in ("admin", SCATTERED):
        person = site.people[username]

        def ask(name, url, headers=None, person=person):
            client = person.api if url.startswith("/api/") else person.pages
            with CaptureQueriesContext(connection) as queries:
                reply = client.get(url, headers=headers)
            counts[person.user.username, name] = (reply.status_code, len(queries))
            return reply

        for name, url in addresses.items():
            # The health check's answer depends on how long ago the site was filled.
            if re.search("^/admin|^/healthz|/export$|/download$", url):
                continue
            reply = ask(name, url)
            if "text/html" in reply.get("Content-Type", ""):
                for number, poll in enumerate(polls_in(url, reply.text)):
                    ask(f"{name}, poll {number}", poll.url, poll.headers)
    return counts


@pytest.mark.timeout(900)
def test_no_page_poll_or_call_makes_more_queries_with_2000_jobs_and_a_million_runs_than_with_10_jobs(furnished):
    with rolled_back():
        grow(SMALL)
        few = query_counts(furnished)
    with rolled_back():
        # Freshness does take a few queries for each job that goes by period.
        grow(replace(LARGE, detailed_runs=2000, transactions=200, daily_pairs=SMALL.daily_pairs))
        execute("ANALYZE")
        assert Job.objects.count() > 2000 and Run.objects.count() > 1_000_000
        many = query_counts(furnished)
    assert sum(status == 200 for status, _ in many.values()) > 200
    assert {key: status for key, (status, _) in many.items()} == {key: status for key, (status, _) in few.items()}
    assert {key: (few[key][1], count) for key, (_, count) in many.items() if count > few[key][1]} == {}
