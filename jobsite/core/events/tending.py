import logging
from collections.abc import Callable, Iterable
from datetime import timedelta

from django.db import transaction

from jobsite.core.database import OUTAGES

logger = logging.getLogger(__name__)

# For a row that was in another transaction's hands, as that may never commit.
LOOK_AGAIN = timedelta(milliseconds=50)
AFTER_A_FAULT = timedelta(seconds=2)


def tend_each(kind: str, ids: Iterable[int], tend: Callable[[int], bool]) -> timedelta | None:
    """Each in a transaction of its own. `tend` is False for a row that is held. Returns how soon to try again."""
    waits = []
    for pk in ids:
        try:
            with transaction.atomic():
                if not tend(pk):
                    waits.append(LOOK_AGAIN)
        except OUTAGES:
            raise
        except Exception:
            logger.exception("The %s with the id %s could not go on.", kind, pk)
            waits.append(AFTER_A_FAULT)
    return min(waits, default=None)
