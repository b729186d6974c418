"""Fills a Logstore with a web server's events, far faster than posting them. It needs Django to be set up."""

import json

import numpy as np
import pyarrow as pa
from django.db import transaction

from jobsite.site.access_log import LINE, requests
from transformations import spl
from transformations.logstores import appends
from transformations.logstores.models import Logstore

# So many are generated, and then repeated. They are more than a segment holds, so they compress no better for it.
DISTINCT = 50_000


@transaction.atomic
def fill(logstore: Logstore, count: int, first: int, last: int, post: int = DISTINCT) -> None:
    """Events with rising times from `first` to `last` (Unix seconds), `post` at a time.

    Each has an access log's line in `content`, an `id` of its own, and `ip`, `method`, `path`, `status` and `bytes`.
    """
    fields = ("ip", "method", "path", "status", "bytes")
    events = (
        {"content": LINE.format_map(request)} | {name: request[name] for name in fields}
        for request in requests([first + number // 50 for number in range(DISTINCT)])
    )
    distinct = spl.from_json_lines("\n".join(map(json.dumps, events)).encode())
    for start in range(0, count, post):
        numbers = np.arange(start, min(start + post, count))
        batch = distinct.take(numbers % DISTINCT).append_column("id", pa.array(numbers).cast(pa.large_string()))
        appends.append(logstore, batch.append_column("__time__", pa.array(first + numbers * (last - first) // count)))
