"""Parts of lists that may have millions of rows."""

from typing import TypeVar

from django.db.models import Model, QuerySet, Value

M = TypeVar("M", bound=Model)

MOST_COUNTED = 10_000
_FAR = 1000


def count_up_to(rows: QuerySet[M], most: int) -> int:
    # With no column asked for, an index alone can answer.
    counted = rows.values("pk") if rows.query.distinct else rows.values(one=Value(1))
    return counted.order_by()[:most].count()


def part_of(rows: QuerySet[M], start: int, stop: int) -> QuerySet[M]:
    """Far down a list, only the keys of the rows before it are read."""
    return rows[start:stop] if start < _FAR else rows.filter(pk__in=rows.values("pk")[start:stop])
