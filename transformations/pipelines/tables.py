"""What a stage's names and SQL refer to."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Self

from pyspark.sql import DataFrame
from pyspark.sql.types import StructField, StructType

from transformations.pipelines import proven
from transformations.pipelines.columns import POSITION


class Table:
    """Columns, and a frame that has them. Asking an engine for a frame's columns costs more than most checks do."""

    def __init__(self, fields: Iterable[StructField], make_frame: Callable[[], DataFrame]) -> None:
        self.fields = [field for field in fields if field.name != POSITION]
        self.names = [field.name for field in self.fields]
        self.by_name = {field.name.lower(): field for field in self.fields}
        self._make_frame = make_frame
        self._scopes: dict[bool, proven.Scope] = {}

    @classmethod
    def of(cls, frame: DataFrame, fields: Iterable[StructField] | None = None) -> Self:
        return cls(frame.schema if fields is None else fields, lambda: frame)

    @cached_property
    def frame(self) -> DataFrame:
        return self._make_frame()

    @property
    def schema(self) -> StructType:
        return StructType(self.fields)

    def scope(self, complete: bool) -> proven.Scope:
        if complete not in self._scopes:
            self._scopes[complete] = proven.scope_of(list(self.by_name.values()), complete)
        return self._scopes[complete]
