"""`jobsite spl` on a large file, from the start of its process to its end."""

import json
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.table import Row
from jobsite.site.access_log import requests
from tests.running_site import JOBSITE

RULE = "* | extend status = cast(status as bigint) | where status < 400"
LINES, COPIES, MB = 50_000, 20, 10**6


def measure() -> Iterator[Row]:
    lines = "".join(json.dumps(request) + "\n" for request in requests(range(LINES)))
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "events.jsonl")
        size = file.write_text(lines * COPIES) / MB
        began = time.perf_counter()
        subprocess.run([JOBSITE, "spl", RULE, file], stdout=subprocess.DEVNULL, check=True)
        seconds = time.perf_counter() - began
    yield Row(f"`jobsite spl`, cast and filter, {size:.0f} MB of JSON lines", size / seconds, "MB/s")
