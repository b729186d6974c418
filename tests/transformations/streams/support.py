"""Streams in this process, with the test as their worker."""

from django.utils.module_loading import import_string
from django_q.models import OrmQ
from django_q.signing import SignedPackage

from jobsite.core.alerts.models import Delivery
from tests.transformations.logstores.support import lines
from transformations import spl
from transformations.logstores import appends, arrival_order
from transformations.logstores.models import Logstore

JOB = "/projects/sales/transformations/split"
SPLIT = ".let odd = * | where cast(id as bigint) % 2 = 1; .let every = *; $odd; $every;"
TO_BOTH = [
    {"name": "odd", "logstore": "odd", "result_sets": ["odd"]},
    {"name": "every", "logstore": "out", "result_sets": ["every"]},
]
FAILED = f"{JOB}/failed"
STRICT = "* | where cast(size as bigint) >= 0"
FIXED = "* | where coalesce(try_cast(size as bigint), 0) >= 0"
FORM = {
    "source": "raw",
    "rule": "*",
    "destinations-name": "main",
    "destinations-logstore": "out",
    "destinations-result_sets": "default",
    "node_pool": "default",
    "alerts__lag_seconds": "15",
}


def sized(sizes):
    """Events from their ids and sizes."""
    return [{"id": number, "size": size} for number, size in sizes.items()]


def document(rule="*", to="out", **keys):
    project, _, logstore = to.rpartition("/")
    destination = {"name": "main", "logstore": logstore, "project": project or None}
    return {"source": "raw", "rule": rule, "destinations": [destination], **keys}


def post(events, logstore="raw", shard=0):
    store = Logstore.objects.get(name=logstore)
    events = [event if isinstance(event, dict) else {"id": event} for event in events]
    appends.commit(appends.stage(store, spl.from_json_lines(lines(events))), store.shards.get(number=shard))


def events_in(logstore="out"):
    return arrival_order.oldest_first(Logstore.objects.get(name=logstore), 0, 10_000)[1]


def ids_in(logstore="out"):
    return [int(event["id"]) for event in events_in(logstore)]


def queued():
    return OrmQ.objects.filter(key__endswith=":streams").order_by("id")


def call(row):
    task = SignedPackage.loads(row.payload)
    import_string(task["func"])(*task["args"])


def work(tasks=None):
    """Do that many tasks, or else all, due or not."""
    for _ in range(tasks or 500):
        if not (row := queued().first()):
            return
        call(row)
        row.delete()
    assert tasks, "The queue never empties."


def alerts():
    return [(delivery.event, delivery.message.text) for delivery in Delivery.objects.order_by("id")]
