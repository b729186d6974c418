"""Seeded random SQL, made of what is on the proven list. An optimiser goes wrong where entries meet."""

import random
from collections import defaultdict
from contextlib import suppress
from functools import cache

from jobsite.core.faults import Invalid
from tests.transformations.proof import edges, entries
from tests.transformations.proof.answers import Case, columns_of
from transformations.pipelines import proven
from transformations.pipelines.proven.entries import FUNCTIONS, OPERATORS, Literal

CONSTANTS = "null|0|1|2|-1|12|0.5|1.05|2.50|1.0D|0D|true|false|''|'a'|'12'|date '2024-02-29'|'2023-12-31'"
FORMS = [
    "cast({0} as {type})",
    "try_cast({0} as {type})",
    "case when {0} then {1} else {2} end",
    "case {0} when {1} then {2} end",
    "{0} between {1} and {2}",
    "{0} not in ({1}, {2})",
]


def expressions(seed, count):
    """Each new one is an entry applied to columns, constants and earlier ones."""
    numbers, found = random.Random(seed), []
    listed = [(table, entry) for table in (OPERATORS, FUNCTIONS) for named in table.values() for entry in named]
    listed = [(table, entry) for table, entry in listed if entry.takes]
    # Comparisons are what an optimiser rewrites most.
    listed += [(table, entry) for table, entry in listed if table is OPERATORS] * 3
    leaves, made = defaultdict(list), defaultdict(list)
    for sql in [*(f"{name}_{position}" for name in edges.SAMPLES for position in (0, 1)), *CONSTANTS.split("|")]:
        leaves[entries.typed(sql).kind].append(sql)

    def argument(takes):
        if isinstance(takes, Literal):
            return numbers.choice(entries.LITERALS[takes.name])
        kind = numbers.choice(sorted(takes & leaves.keys()))
        return (
            f"({numbers.choice(made[kind])})" if made[kind] and numbers.random() < 0.6 else numbers.choice(leaves[kind])
        )

    while len(found) < count:
        if numbers.random() < 0.4:
            kinds = numbers.choice([leaves.keys(), {"boolean", "int", "decimal", "double", "void"}])
            given = [argument(set(kinds)) for _ in range(3)]
            sql = numbers.choice(FORMS).format(*given, type=numbers.choice(entries.CAST_TYPES))
        else:
            table, entry = numbers.choice(listed)
            sql = entries.spelled(table, entry.name, [argument(takes) for takes in entry.takes])
        if len(sql) < 160 and (value := entries.typed(sql)) and "_" in sql:
            made[value.kind].append(sql)
            found += [sql] if sql.count("(") > 1 and sql not in found else []
    return [Case(sql, by_row=True, may_fail=True) for sql in found]


class Queries:
    """Every relation has the columns `k`, `n`, `s`, `m` and `f`, so any can stand in another."""

    def __init__(self, seed):
        self.numbers, self.names = random.Random(seed), (f"t{number}" for number in range(10**6))

    def one(self, *choices):
        return self.numbers.choice(choices)

    def value(self, column, tables):
        own, other = (f"{self.one(*tables)}.{column}" for _ in range(2))
        if column == "s":
            return self.one(own, own, own, f"coalesce({own}, 'x')", f"upper({own})", f"{own} || {other}", "'a'")
        changed = [f"{own} + {other}", f"coalesce({own}, 0)", f"if({other} > 1, {own}, null)", "1", f"nullif({own}, 1)"]
        return self.one(own, own, own, own, own, *changed)

    def equality(self, left, right):
        columns = self.one("kk", "kk", "kn", "ss", "mk", "ff", "nn")
        first, sign = self.value(columns[0], left), self.one("=", "=", "=", "=", "<=>", "<", "<>")
        return f"{first} {sign} {self.value(columns[1], right)}"

    def condition(self, tables, depth):
        number, inner = self.value(self.one(*"knmf"), tables), next(self.names)
        plain = [
            lambda: f"{number} {self.one('=', '>', '<=', '<>')} {self.one('0', '1', '1.05', '2')}",
            lambda: f"{number} is {self.one('', 'not ')}null",
            lambda: f"{number} {self.one('', 'not ')}in (1, 2)",
            lambda: self.equality(tables, tables),
            lambda: f"({self.condition(tables, depth - 1)} {self.one('or', 'or', 'and')} {self.condition(tables, 0)})",
            lambda: f"not ({self.condition(tables, depth - 1)})",
        ]

        def source(correlated):
            terms = [self.equality([inner], tables)] * correlated + [self.condition([inner], 0)] * self.one(0, 1)
            return f"from {self.relation(depth - 1)} {inner}{' where ' * bool(terms)}{' and '.join(terms)}"

        nested = [
            lambda: f"{self.one('', 'not ')}exists (select 1 {source(self.one(1, 1, 2, 0))})",
            lambda: f"{number} {self.one('', 'not ')}in (select {self.value(self.one(*'knm'), [inner])} {source(0)})",
            lambda: (
                f"{number} >= (select {self.one('max', 'sum', 'min', 'count')}({inner}.k) {source(self.one(0, 1))})"
            ),
        ]
        return self.one(*plain, *nested * (depth > 0))()

    def relation(self, depth):
        return (
            self.one("a", "a", "b", "b", "c", "c", "c", "empty")
            if depth <= 0 or self.one(0, 1)
            else f"({self.query(depth)})"
        )

    def sources(self, depth):
        tables = [next(self.names)]
        sql = f"{self.relation(depth)} {tables[0]}"
        for _ in range(self.one(0, 0, 1, 1, 2)):
            name, kind = next(self.names), self.one("", "left", "left", "right", "full", "left semi", "left anti")
            more = self.one("", "", f" and {self.condition([*tables, name], 0)}")
            sql += f" {kind} join {self.relation(depth)} {name} on {self.equality(tables, [name])}{more}"
            tables += [] if " " in kind else [name]
        return sql, tables

    def query(self, depth):
        if self.one(0, 0, 0, 0, 1):
            word = self.one("union all", "union", "intersect", "except")
            return f"({self.query(depth - 1)}) {word} ({self.query(depth - 1)})"
        sources, tables = self.sources(depth - 1)
        k, n, s, m, f = (self.value(column, tables) for column in "knsmf")
        rest = f"from {sources}" + self.one("", f" where {self.condition(tables, depth)}")
        measure = self.one(f"sum({n})", "count(*)", f"count(distinct {n})", f"max({n})", f"count({n})")
        ranking = self.one("rank()", "dense_rank()", f"sum({n})", "count(*)", f"min({n})")
        grouping = self.one(f"{k}, {s}", f"{k}, {s}", f"rollup({k}, {s})", f"cube({k}, {s})")
        having = self.one("", "", " having count(*) > 1", f" having {measure} is not null")
        return self.one(
            f"select {k} k, {n} n, {s} s, {m} m, {f} f {rest}",
            f"select {k} k, {n} n, {s} s, {m} m, {f} f {rest}",
            f"select distinct {k} k, {n} n, {s} s, {m} m, {f} f {rest}",
            f"select {k} k, {n} n, {s} s, {m} m, {f} f {rest} order by 1 desc, 2, 3, 4, 5 limit {self.one(1, 5)}",
            f"select {k} k, {measure} n, {s} s, avg({m}) m, max(if({f} < 9, {f}, null)) f "
            f"{rest} group by {grouping}{having}",
            f"select min({k}) k, {measure} n, max({s}) s, sum({m}) m, sum({f}) f {rest}",
            f"select {k} k, {ranking} over (partition by {s} order by {k}) n, {s} s, {m} m, {f} f {rest}",
        )


@cache
def tables():
    return {name: proven.table(name, columns_of(name)) for name in ("a", "b", "c", "empty")}


def queries(seed, count):
    maker, found = Queries(seed), []
    while len(found) < count:
        sql = maker.query(maker.one(1, 1, 2))
        with suppress(proven.Unproven, Invalid):
            proven.query(sql, tables())
            found += [Case(sql, may_fail=True)] if len(sql) < 900 else []
    return found
