"""Limits on how often something may be tried. They are counted in the database, so all web processes share them."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

from django.db import connection
from django.db.models import F
from django.db.models.functions import Now
from django.utils.crypto import salted_hmac

from jobsite.core.accounts.models import Throttle
from jobsite.core.faults import Refusal

WINDOW_MINUTES = 15

_COUNT = """
    INSERT INTO accounts_throttle AS seen (key, kind, tries, ends_at)
    VALUES (%s, %s, 1, clock_timestamp() + make_interval(mins => %s))
    ON CONFLICT (key) DO UPDATE SET tries = seen.tries + 1
    RETURNING tries, ends_at - clock_timestamp()
"""


class TooManyTries(Refusal):
    status = 429


@dataclass(frozen=True)
class Limit:
    kind: str
    subject: str
    tries: int

    @property
    def key(self) -> str:
        return salted_hmac(f"jobsite.throttle.{self.kind}", self.subject, algorithm="sha256").hexdigest()


def count(limits: Iterable[Limit]) -> None:
    """Refuses at the first limit that is passed, leaving the later ones uncounted. Call it outside a transaction."""
    Throttle.objects.filter(ends_at__lte=Now()).delete()
    for limit in limits:
        with connection.cursor() as cursor:
            cursor.execute(_COUNT, [limit.key, limit.kind, WINDOW_MINUTES])
            tries, left = cursor.fetchone()
        if tries > limit.tries:
            minutes = max(math.ceil(left / timedelta(minutes=1)), 1)
            raise TooManyTries(
                "There were too many tries.", hint=f"Try again in {minutes} minute{'s' * (minutes > 1)}."
            )


@contextmanager
def counting_failures(*limits: Limit) -> Iterator[None]:
    """A try counts from its start, so that many at once cannot pass a limit. It is taken back if nothing is raised."""
    count(limits)
    yield
    for limit in limits:
        Throttle.objects.filter(key=limit.key, tries__gt=0).update(tries=F("tries") - 1)
