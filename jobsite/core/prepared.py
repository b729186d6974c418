"""Queries that every run waits for. Django builds each once, and PostgreSQL plans it once for a connection."""

from collections.abc import Callable
from copy import copy
from functools import cached_property
from typing import Any, Generic, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import BooleanField, Expression, Field, Func, QuerySet

from jobsite.core.database import fetch

T = TypeVar("T")


class Blank(Expression):
    """Stands for one of a call's values."""

    def __init__(self, position: int) -> None:
        super().__init__(output_field=Field())
        self.position = position

    def as_sql(self, compiler: object, connection: object) -> tuple[str, tuple[Any, ...]]:
        return "%s", (self,)

    def holds(self, field: str) -> Func:
        """For a list, in place of `__in`."""
        return Func(field, self, template="%(expressions)s)", arg_joiner=" = ANY(", output_field=BooleanField())


class Prepared(Generic[T]):
    """`BY_NAME = Prepared(lambda name: Job.objects.filter(name=name))`, and then `BY_NAME("load")` gives a list."""

    def __init__(self, build: Callable[..., QuerySet[Any, T]]) -> None:
        self._build = build

    def __call__(self, *values: object) -> list[T]:
        template, compiled, statement, blanks = self._compiled
        rows = fetch(statement, *(values[each.position] if isinstance(each, Blank) else each for each in blanks))
        # Django makes its objects of these rows as if it had fetched them.
        compiler, query = copy(compiled), copy(template.query)
        compiler.connection = connections[DEFAULT_DB_ALIAS]
        compiler.execute_sql = lambda *_, **__: [rows]
        query.get_compiler = lambda *_, **__: compiler
        filled = type(template)(template.model, query)
        return list(template._iterable_class(filled))

    @cached_property
    def _compiled(self) -> tuple[Any, Any, str, tuple[Any, ...]]:
        template = self._build(*map(Blank, range(self._build.__code__.co_argcount)))
        compiler = template.query.get_compiler(DEFAULT_DB_ALIAS)
        statement, blanks = compiler.as_sql()
        return template, compiler, statement, tuple(blanks)
