"""A Logstore of generated access-log lines, and a running job that splits errors from the rest."""

import json
import random
import time
from collections.abc import Iterator, Sequence

from django.db import transaction

from jobsite.core.access.models import User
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
_STATUSES = {200: 82, 304: 8, 404: 6, 500: 3, 503: 1}
_AIRPORTS = ["JFK", "LGA", "EWR", "ORD", "ATL", "LAX", "SFO", "BOS"]
_AGENTS = [
    "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0",
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/126.0.0.0 Safari/537.36",
    "Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Mobile/15E148",
]
LINE = '{ip} - {user} [{time}] "{method} {path} HTTP/1.1" {status} {bytes} "{referer}" "{agent}"'


def requests(times: Sequence[int], seed: int = 0) -> Iterator[dict[str, object]]:
    """The fields of `LINE`, for a request at each Unix time."""
    chance = random.Random(seed)
    for second, status in zip(times, chance.choices(list(_STATUSES), [*_STATUSES.values()], k=len(times)), strict=True):
        yield {
            "ip": f"10.{chance.getrandbits(8)}.{chance.getrandbits(8)}.{chance.getrandbits(8)}",
            "user": "-",
            "time": time.strftime("%d/%b/%Y:%H:%M:%S +0000", time.gmtime(second)),
            "method": "POST" if chance.random() < 0.1 else "GET",
            "path": f"/flights/{chance.getrandbits(13)}?to={chance.choice(_AIRPORTS)}",
            "status": status,
            "bytes": chance.getrandbits(15),
            "referer": f"https://example.com/{chance.choice(_AIRPORTS)}",
            "agent": chance.choice(_AGENTS),
        }


@transaction.atomic
def load(admin: User, project: str) -> None:
    from transformations.logstores.writing import append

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
