"""`python -m benchmarks.large_site SMALL` (or `LARGE`) fills the stopped site in JOBSITE_HOME.

It prints the addresses to ask for, and the headers with which each person logs in.
"""

import json
import sys
import time
from typing import Any

from jobsite.core.home import Home
from jobsite.site.startup.django_setup import load_django
from jobsite.site.startup.postgres import Postgres

EVENTS = {"SMALL": 2000, "LARGE": 20_000_000}
WEEK_SECONDS = 7 * 24 * 3600


def fill(size_name: str) -> dict[str, Any]:
    from django.conf import settings
    from django.test.utils import override_settings

    from benchmarks import log_events
    from jobsite.core.access.models import ApiToken, User
    from tests.large_site import growing
    from tests.large_site.copying import execute
    from tests.large_site.routes import addresses_of
    from tests.site.furnished import closed_address, documents, furnish
    from transformations.logstores.models import Logstore

    User.objects.filter(username="admin").update(username="first-admin")
    with closed_address() as address, override_settings(ALLOWED_HOSTS=["testserver"]):
        site = furnish(documents(address))
        growing.grow(getattr(growing, size_name))
    now = int(time.time())
    log_events.fill(Logstore.objects.get(name="raw-events"), EVENTS[size_name], now - WEEK_SECONDS, now)
    # Nothing that furnishing left queued is to run.
    execute("DELETE FROM django_q_ormq")
    # As autovacuum would have, over the year.
    execute("VACUUM ANALYZE")
    people = {}
    for username in ("admin", growing.SCATTERED):
        person = site.people[username]
        people[username] = {
            "Cookie": f"{settings.SESSION_COOKIE_NAME}={person.pages.session.session_key}",
            "Authorization": f"Bearer {ApiToken.issue(person.user, 'benchmark')[1]}",
        }
    return {"headers": people, "addresses": addresses_of(site)}


database = Postgres(
    Home.from_environment(), {"fsync": "off", "wal_level": "minimal", "max_wal_senders": 0, "max_wal_size": "4GB"}
)
database.start()
try:
    database.wait_until_ready()
    load_django()
    json.dump(fill(sys.argv[1]), sys.stdout)
finally:
    database.stop()
