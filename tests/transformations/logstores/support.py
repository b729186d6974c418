import json
from datetime import timedelta

from django.db.models import F
from django.utils.module_loading import import_string
from django_q.models import OrmQ
from django_q.signing import SignedPackage

from jobsite.core.database import database_now
from jobsite.core.workers.broker import UPKEEP_QUEUE
from transformations import spl
from transformations.logstores import appends, shard_reads

URL = "/projects/sales/logstores/web"


def lines(events):
    return "".join(json.dumps(event) + "\n" for event in events).encode()


def numbered(ids, **fields):
    return spl.from_json_lines(lines({"id": number, **fields} for number in ids))


def add(shard, ids, **fields):
    appends.commit(appends.stage(shard.logstore, numbered(ids, **fields)), shard)


def ids_of(batch):
    return [int(row["id"]) for row in spl.to_rows(batch)]


def read_ids(shard, position=0, max_bytes=1 << 20):
    ids = []
    while chunk := shard_reads.read(shard, position, max_bytes):
        ids, position = ids + ids_of(chunk.batch), chunk.end
    return ids


def age(shard, **time):
    """Make the events that it has now that much older, as retention sees them."""
    shard.segments.update(last_received_at=F("last_received_at") - timedelta(**time))


def do_upkeep(**time):
    """Run the tasks that fall due within this time, and those that they queue for at once."""
    rows = OrmQ.objects.filter(key=UPKEEP_QUEUE).order_by("id")
    due = list(rows.filter(lock__lte=database_now() + timedelta(**time)))
    while due:
        for row in due:
            task = SignedPackage.loads(row.payload)
            row.delete()
            import_string(task["func"])(*task["args"])
        due = list(rows.filter(lock__lte=database_now()))


def post(client, body, content_type="application/x-ndjson", headers=None):
    return client.client.post(f"/api/v1{URL}/events", body, content_type, headers=headers)


def stored(client, url=URL):
    """All events, without their times."""
    events = client.get(f"{url}/events?limit=10000").json()["items"]
    return [{name: value for name, value in event.items() if not name.startswith("__time")} for event in events]
