"""Generated lines of a web server's access log, for the demo and the benchmarks."""

import random
import time
from collections.abc import Iterator, Sequence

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
