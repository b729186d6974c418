"""A Logstore of generated access-log lines, and a running job that splits errors from the rest."""

import json
import random
import time

from django.db import transaction

from jobsite.core.access.models import User
from jobsite.site.access_log import LINE, requests
from transformations import spl
from transformations.logstores.actions import LogstoreDocument, put_logstore
from transformations.streams.actions import put_stream
from transformations.streams.documents import StreamDocument

LINES, SECONDS = 6000, 6 * 3600
_LOGSTORES = {
    "access-log": ("Access log", "Generated lines in nginx's format. No real visitor is in them."),
    "access-errors": ("Access errors", "Generated requests that ended with a status of 400 or more."),
    "access-ok": ("Served requests", "Generated requests that succeeded."),
}
_RULE = r""".let parsed = *
  | parse-regexp content, '^(\S+) \S+ \S+ \[[^\]]+\] "(\S+) (\S+) [^"]*" (\d+) (\d+)' as ip, method, path, status, bytes
  | project-away content
  | extend status = cast(status as bigint);
.let errors = $parsed | where status >= 400;
.let served = $parsed | where status < 400;
$errors;
$served;
"""


@transaction.atomic
def load(admin: User, project: str) -> None:
    from transformations.logstores.appends import append

    source, *_ = [
        put_logstore(admin, project, name, LogstoreDocument.checked({"display_name": label, "description": about}))
        for name, (label, about) in _LOGSTORES.items()
    ]
    if not source.shards.filter(next_position__gt=0).exists():
        now = int(time.time())
        times = sorted(random.Random(0).choices(range(now - SECONDS, now), k=LINES))
        events = [
            {"__time__": second, "content": LINE.format_map(request)}
            for second, request in zip(times, requests(times), strict=True)
        ]
        for half in (events[::2], events[1::2]):
            append(source, spl.from_json(json.dumps(half).encode()))
    document = {
        "display_name": "Split the access log",
        "description": "Parses each line, and keeps errors apart from the rest.",
        "source": source.name,
        "rule": _RULE,
        "destinations": [
            {"name": "errors", "logstore": "access-errors", "result_sets": ["errors"]},
            {"name": "served", "logstore": "access-ok", "result_sets": ["served"]},
        ],
    }
    put_stream(admin, project, "split-access-log", StreamDocument.checked(document))
