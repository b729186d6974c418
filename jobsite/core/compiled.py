"""Queries that the ORM writes once. On a path that someone waits for, writing one takes longer than running it."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import lru_cache
from typing import Any, Generic, NamedTuple, TypeVar

from django.db import connection
from django.db.models import Model, QuerySet
from django.db.models.expressions import RawSQL

from jobsite.core.database import fetch

M = TypeVar("M", bound=Model)
_MOST_VARIANTS = 2048


class _Place(NamedTuple):
    position: int


class Argument(RawSQL):
    """Stands for a value that is given later. It goes to the database as it is, so not one of a JSON field."""

    def __init__(self, position: int, sql: str = "%s") -> None:
        super().__init__(sql, [_Place(position)])
        self._position = position

    @property
    def each(self) -> "Argument":
        """For `__in`, if the value is a list of ids."""
        return Argument(self._position, "SELECT unnest(%s::bigint[])")


class Compiled(Generic[M]):
    """Decorates a function that gives a query set of whole objects, and makes it give a list of them.

    The function gets an `Argument` for each positional argument. It is called once for each set of keyword arguments,
    so the query must depend on nothing else. `select_related` may follow foreign keys, forwards.
    """

    def __init__(self, build: Callable[..., QuerySet[M]]) -> None:
        self._build = build
        self._written = lru_cache(_MOST_VARIANTS)(self._write)

    def __call__(self, *values: object, **variant: Hashable) -> list[M]:
        statement, parameters, shape = self._written(len(values), **variant)
        given = (values[each.position] if isinstance(each, _Place) else each for each in parameters)
        return [shape.object_from(iter(row)) for row in fetch(statement, *given)]

    def _write(self, count: int, **variant: Hashable) -> tuple[str, Sequence[Any], "_Shape"]:
        found = self._build(*map(Argument, range(count)), **variant)
        annotations = {name: each.output_field for name, each in found.query.annotation_select.items()}
        shape = _Shape(found.model, found.query.select_related or {}, annotations)
        return *found.values_list(*shape.columns()).query.sql_with_params(), shape


class _Shape:
    """Which columns make an object and those that come with it."""

    def __init__(self, model: Any, related: Any, annotations: dict[str, Any]) -> None:
        self._model, self._annotations = model, list(annotations)
        self._names = [field.attname for field in model._meta.concrete_fields]
        fields = [*model._meta.concrete_fields, *annotations.values()]
        self._decoders = [getattr(field, "from_db_value", None) for field in fields]
        self._related = {
            name: _Shape(model._meta.get_field(name).related_model, further, {}) for name, further in related.items()
        }

    def columns(self) -> list[str]:
        related = [f"{name}__{column}" for name, shape in self._related.items() for column in shape.columns()]
        return [*self._names, *self._annotations, *related]

    def object_from(self, row: Iterator[Any]) -> Any:
        pairs = zip(self._decoders, row, strict=False)
        values = [decode(value, None, connection) if decode else value for decode, value in pairs]
        made = self._model.from_db(connection.alias, self._names, values[: len(self._names)])
        vars(made).update(zip(self._annotations, values[len(self._names) :], strict=True))
        for name, shape in self._related.items():
            other = shape.object_from(row)
            setattr(made, name, None if other.pk is None else other)
        return made
