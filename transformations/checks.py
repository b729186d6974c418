"""A dataset's checks, and asking them of DuckDB or of a database. That happens in a confined process."""

import re
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from operator import not_
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, model_validator

from jobsite.core.documents import Name, Part
from jobsite.core.faults import did_you_mean
from transformations.duck import without_semicolons

MOST_CHECKS, MOST_VALUES = 100, 1000
SAMPLE_ROWS, SAMPLE_COLUMNS, LONGEST_CELL = 20, 50, 200
FRESHNESS = "fresh_within"
Status = Literal["passed", "warned", "failed"]
Column = Annotated[str, Field(min_length=1, max_length=300)]
# Gives a query's names and rows. It raises CannotAsk.
Ask = Callable[[str], tuple[list[str], list[Any]]]
# Types, as DuckDB names them.
_TEXT, _ANY_NUMBER = "VARCHAR", "DECIMAL"
_EXACT = re.compile(r"U?(?:TINY|SMALL|BIG|HUGE)INT|U?INTEGER|DECIMAL(?:\(\d+,(\d+)\))?")
_FLOATS = ("FLOAT", "DOUBLE")
_NUMERAL = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?", re.ASCII)


class CannotAsk(Exception):
    pass


class AcceptedValues(Part):
    column: Column
    values: list[bool | int | float | str] = Field(min_length=1, max_length=MOST_VALUES)


class References(Part):
    column: Column
    dataset: Name = Field(description="Of the same project. For an outside table, one in the same database.")
    to: Column | None = Field(None, exclude_if=not_, description="Its column; by default that of the same name.")


class Check(Part):
    """Give its name and one kind. A NULL fails only `not_null`."""

    name: str = Field(min_length=1, max_length=100, pattern=r"^[^\x00-\x1f`]+$")
    not_null: list[Column] = Field([], exclude_if=not_, description="Each of these columns has a value.")
    unique: list[Column] = Field([], exclude_if=not_, description="Together, these are a key.")
    accepted_values: AcceptedValues | None = Field(None, exclude_if=not_)
    references: References | None = Field(None, exclude_if=not_, description="Each value is in that dataset.")
    row_count_change: float | None = Field(None, gt=0, exclude_if=not_, description="At most so many percent.")
    failing_rows: str = Field(
        "", max_length=20_000, exclude_if=not_, description="A query on `dataset` that finds none."
    )
    severity: Literal["fail", "warn"] = Field(
        "fail", description="`fail` publishes nothing. `warn` publishes and alerts."
    )

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if sum(bool(getattr(self, kind)) for kind in KINDS) != 1:
            raise ValueError(f"Give exactly one of `{'`, `'.join(KINDS)}`.")
        if self.name == FRESHNESS:
            raise ValueError(f"The name `{FRESHNESS}` is taken.")
        return self

    @property
    def kind(self) -> str:
        return next(kind for kind in KINDS if getattr(self, kind))


KINDS = [key for key in Check.model_fields if key not in ("name", "severity")]


class FreshWithin(Part):
    column: Column = Field(description="A time or a date.")
    seconds: float = Field(ge=1, le=10**9, description="It warns when the newest value is older.")


class Sample(BaseModel):
    columns: list[str]
    rows: list[list[str | None]]


class Finding(BaseModel):
    name: str
    status: Status
    failing_count: int = 0
    message: str = ""
    sample: Sample | None = None
    measured: int | None = None
    fresh_until: datetime | None = None


class Look(BaseModel):
    """At an outside table. Without columns, it is not there."""

    columns: list[dict[str, str]] = []
    rows: list[list[Any]] = []
    findings: list[Finding] = []


class Count(BaseModel):
    before: int | None
    after: int
    partition: str = ""


class Examination(BaseModel):
    """Of the table that SQL knows as `dataset`."""

    checks: list[Check] = []
    fresh_within: FreshWithin | None = None
    others: dict[str, str] = Field({}, description="SQL for the datasets that are referred to.")
    counts: list[Count] = Field([], description="What a write does to the number of rows, where that is known.")
    rows_before: int | None = Field(None, description="Otherwise the rows are counted, and compared with this.")
    is_confirmed: bool = Field(False, description="A person has said that a change in the number of rows is meant.")

    def findings(self, ask: Ask, quote_mark: str | None = None) -> list[Finding]:
        """A database gives its `quote_mark`. Without one, it is DuckDB that is asked."""
        return list(_Examiner(self, ask, quote_mark).findings())


class _Examiner:
    def __init__(self, examination: Examination, ask: Ask, quote_mark: str | None) -> None:
        self.given, self.ask, self.mark, self.is_duckdb = examination, ask, quote_mark or '"', not quote_mark
        self.columns: dict[str, list[str]] = {}

    def findings(self) -> Iterator[Finding]:
        for check in self.given.checks:
            is_let_off = check.severity == "warn" or (check.row_count_change and self.given.is_confirmed)
            bad: Status = "warned" if is_let_off else "failed"
            try:
                yield self._of_number(check, bad) if check.row_count_change else self._of_rows(check, bad)
            except CannotAsk as error:
                yield Finding(name=check.name, status=bad, message=f"It could not be asked. {error}")
        if self.given.fresh_within:
            try:
                yield self._of_age(self.given.fresh_within)
            except CannotAsk as error:
                yield Finding(name=FRESHNESS, status="warned", message=f"It could not be asked. {error}")

    def _of_rows(self, check: Check, bad: Status) -> Finding:
        failing = f"({self._failing_rows(check)}\n) failing"
        if not (count := self._value(f"select count(*) from {failing}")):
            return Finding(name=check.name, status="passed")
        names, rows = self.ask(f"select * from {failing} limit {SAMPLE_ROWS}")
        cells = [[None if cell is None else str(cell)[:LONGEST_CELL] for cell in row[:SAMPLE_COLUMNS]] for row in rows]
        sample = Sample(columns=names[:SAMPLE_COLUMNS], rows=cells)
        return Finding(name=check.name, status=bad, failing_count=count, sample=sample)

    def _failing_rows(self, check: Check) -> str:
        for column in check.not_null or check.unique:
            self._require(column)
        if check.not_null:
            return f"select * from dataset d where {' or '.join(f'{self._in(key)} is null' for key in check.not_null)}"
        if check.unique:
            keys = ", ".join(map(self._in, check.unique))
            shared = f"select {keys} from dataset d group by {keys} having count(*) > 1"
            same = " and ".join(f"{self._in(key)} = {self._in(key, 'shared')}" for key in check.unique)
            return f"select d.* from dataset d join ({shared}) shared on {same} order by {keys}"
        if accepted := check.accepted_values:
            own, type = self._in(accepted.column), self._type_of(accepted.column)
            listed = ", ".join(filter(None, (type and self._as(type, value) for value in accepted.values))) or "null"
            unlisted = f"case when {own} in ({listed}) then 0 else 1 end = 1"
            return f"select * from dataset d where {own} is not null and {unlisted}"
        if reference := check.references:
            if reference.dataset not in self.given.others:
                raise CannotAsk(f"`{reference.dataset}` has not been written, or is now kept in another place.")
            own, to = self._in(reference.column), reference.to or reference.column
            types = {own: self._type_of(reference.column), self._in(to, "other"): self._type_of(to, reference.dataset)}
            match = f"select 1 from {self.given.others[reference.dataset]} other where {self._are_same(types)}"
            return f"select * from dataset d where {own} is not null and not exists ({match})"
        return without_semicolons(check.failing_rows).strip().rstrip(";")

    def _as(self, type: str, value: bool | float | str) -> str | None:
        """SQL for it, or None if no value of that type equals it. An engine would round or convert it to fit."""
        text = str(value).lower() if isinstance(value, bool) else str(value)
        if type == _ANY_NUMBER and isinstance(value, bool):
            return str(int(value))  # MySQL and SQLite have no other booleans
        if exact := _EXACT.fullmatch(type):
            if not _NUMERAL.fullmatch(text := text.strip()):
                return None
            text = f"{Decimal(text):f}"
            if type == _ANY_NUMBER:
                return text
            if len(text.partition(".")[2].rstrip("0")) > int(exact[1] or 0):
                return None
        literal = self._literal(text)
        if not self.is_duckdb or type == _TEXT:
            return literal
        cast = f"try_cast({literal} as {type})"
        return f"if({cast} = try_cast({literal} as timestamp), {cast}, null)" if type == "DATE" else cast

    def _are_same(self, types: dict[str, str]) -> str:
        """Of two columns. An engine would cast one to the other's type, and so round `1.4` or take `01` for 1."""
        (one, its), (other, others) = sorted(types.items(), key=lambda pair: (pair[1] != _TEXT, pair[1] not in _FLOATS))
        if its == _TEXT and (_EXACT.fullmatch(others) or others in _FLOATS):
            if not self.is_duckdb:
                return f"{one} = concat({other}, '')"
            # Zeros at the end of a fraction come from a number's type.
            return " = ".join(rf"regexp_replace({each}::varchar, '(\.\d*[1-9])0+$|\.0+$', '\1')" for each in types)
        if self.is_duckdb and its == _TEXT and others == "DATE":
            return f"try_cast({one} as timestamp) = {other}"
        if its in _FLOATS and (exact := _EXACT.fullmatch(others)) and not int(exact[1] or 0):
            return f"{one} = {other} and try_cast({one} as {others}) = {other}"
        return f"{one} = {other}" if its and others else "1 = 0"

    def _type_of(self, column: str, dataset: str = "") -> str:
        """Empty if it has no value. A database tells only what kind of value it gives."""
        table, cell = self._require(column, dataset), self._in(column)
        present = f"from {table} d where {cell} is not null"
        if self.is_duckdb:
            return next((type for [type] in self.ask(f"select typeof({cell}) {present} limit 1")[1]), "")
        try:
            rows = self.ask(f"select {cell} {present} limit 1")[1]
        except CannotAsk:  # SQL Server and Oracle have no `limit`
            numbered = f"select {cell} as v, row_number() over (order by {cell}) as n {present}"
            rows = self.ask(f"select v from ({numbered}) numbered where n = 1")[1]
        if not rows:
            return ""
        is_number = isinstance(found := rows[0][0], int | float | Decimal) and not isinstance(found, bool)
        return _TEXT if isinstance(found, str) else _ANY_NUMBER if is_number else "OTHER"

    def _require(self, column: str, dataset: str = "") -> str:
        """In the checked dataset, or in one that it refers to. Gives SQL for that."""
        table = self.given.others[dataset] if dataset else "dataset"
        if table not in self.columns:
            self.columns[table] = self.ask(f"select * from {table} d where 1 = 0")[0]
        names = {name.lower(): name for name in self.columns[table]}
        if column.lower() not in names:
            hint = did_you_mean(column, names.values()) or did_you_mean(column.lower(), names) or ""
            raise CannotAsk(f"{f'`{dataset}`' if dataset else 'The dataset'} has no column `{column}`. {hint}".strip())
        return table

    def _of_number(self, check: Check, bad: Status) -> Finding:
        counts = self.given.counts or [
            Count(before=self.given.rows_before, after=self._value("select count(*) from dataset"))
        ]
        for count in counts:
            before, after = count.before, count.after
            if before and 100 * (change := abs(after - before)) > (check.row_count_change or 0) * before:
                rows = f"The rows of `{count.partition}`" if count.partition else "The rows"
                message = f"{rows} went from {before:,} to {after:,}."
                return Finding(name=check.name, status=bad, failing_count=change, message=message, measured=after)
        return Finding(name=check.name, status="passed", measured=counts[-1].after)

    def _of_age(self, limit: FreshWithin) -> Finding:
        self._require(limit.column)
        if (newest := self._value(f"select max({self._in(limit.column)}) from dataset d")) is None:
            return Finding(name=FRESHNESS, status="warned", message=f"`{limit.column}` has no value.")
        try:
            time = datetime.fromisoformat(text := str(newest))
        except ValueError:
            raise CannotAsk(f"`{limit.column}` is not a time or a date.") from None
        # A date stands for all of its day.
        end = (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp() + 86_400 * (len(text) == 10)
        now = datetime.now(UTC)
        until = now + timedelta(seconds=max(min(end - now.timestamp(), 0), -(10**10)) + limit.seconds)
        status: Status = "passed" if until > now else "warned"
        return Finding(
            name=FRESHNESS, status=status, message=f"The newest `{limit.column}` is {text}.", fresh_until=until
        )

    def _value(self, query: str) -> Any:
        return self.ask(query)[1][0][0]

    def _in(self, column: str, table: str = "d") -> str:
        return f"{table}.{self.mark}{column.replace(self.mark, self.mark * 2)}{self.mark}"

    def _literal(self, value: str) -> str:
        # Only MySQL quotes names with backticks, and only it reads a backslash as an escape.
        return "'" + (value.replace("\\", "\\\\") if self.mark == "`" else value).replace("'", "''") + "'"


def in_words(findings: Sequence[Finding]) -> str:
    """With no value of the data, so that it may stand in a run's error and in an alert."""
    named = [f"`{each.name}`" + _rows(each.failing_count) for each in findings]
    return ", ".join(named[:10]) + (f" and {len(named) - 10:,} more" if named[10:] else "")


def _rows(count: int) -> str:
    return f" ({count:,} row{'s' * (count != 1)})" if count else ""
