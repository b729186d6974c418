"""Translates a query. Every name is resolved here, and Sail sees only made-up ones in a few plain shapes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import Any

from transformations.pipelines.proven import values
from transformations.pipelines.proven.casts import alike, comparable
from transformations.pipelines.proven.clauses import Correlated, Groups, Rows, is_late
from transformations.pipelines.proven.expressions import Expressions, is_aggregate, operate, sort_key
from transformations.pipelines.proven.scopes import Field, Relation, Scope
from transformations.pipelines.proven.syntax import Node, columns_in, joined_by, name_of, parts_of, unwrapped, within
from transformations.pipelines.proven.values import Value
from transformations.pipelines.stage import Unproven

SET_OPERATIONS = {"union_all": "union all", "union": "union", "intersect": "intersect", "subtract": "except"}
JOINS = {"inner": "inner", "left": "left", "right": "right", "full": "full", "semi": "left semi", "anti": "left anti"}
# In a subquery that is worked out for each row: what gives NULL when that row has no match.
NULL_WITHOUT_ROWS = ("sum", "avg", "mean", "min", "max")
MOST_CUBE_KEYS = 6


Tables = Mapping[str, Relation]


def listed(columns: Iterable[Value]) -> str:
    return ", ".join(f"{column} as c{index}" for index, column in enumerate(columns))


class Query:
    """One whole query, with all its subqueries."""

    def __init__(self, complete: bool) -> None:
        self.complete = complete
        self.ctes: list[str] = []
        self._numbers = count()

    def translate(self, node: Node, tables: Tables) -> Relation:
        result = self.query(node, tables, None)
        if any(column.kind not in values.ANY for column in result.columns):
            raise Unproven("An interval as a result")
        if any(column.name is None for column in result.columns):
            raise Unproven("The name of a result without `as`")
        ctes = f"with {', '.join(self.ctes)} " if self.ctes else ""
        return replace(result, sql=ctes + result.sql[1:-1])

    def new_name(self) -> str:
        return f"r{next(self._numbers)}"

    def opened(self, relation: Relation) -> tuple[str, list[Value]]:
        return relation.opened(self.new_name())

    def query(self, node: Node, tables: Tables, outer: Scope | None, correlation: str = "") -> Relation:
        ctes, body, order, limit = node.children
        names = [name_of(cte.children[0]).lower() for cte in ctes.children] if ctes else []
        if len(set(names)) < len(names):
            raise Unproven("Two `with` queries of one name")
        for name, cte in zip(names, ctes.children if ctes else [], strict=True):
            defined = renamed(self.query(cte.children[2].children[0], tables, outer), cte.children[1])
            self.ctes.append(f"{(alias := self.new_name())} as {defined.sql}")
            tables = {**tables, name: replace(defined, sql=alias)}
        if body.data == "select":
            return Select(self, tables, outer, "" if order or limit else correlation).translate(body, order, limit)
        combined = self.combined(body, tables, outer)
        return Select(self, tables, outer, "").around(combined, order, limit) if order or limit else combined

    def combined(self, node: Node, tables: Tables, outer: Scope | None) -> Relation:
        if node.data == "select":
            return Select(self, tables, outer, "").translate(node, None, None)
        if node.data == "subquery":
            return self.query(node.children[0], tables, outer)
        members = [self.combined(member, tables, outer) for member in node.children]
        (left, lefts), (right, rights) = map(self.opened, members)
        if len(lefts) != len(rights):
            raise Unproven("Combining queries with different numbers of columns")
        pairs = [pair if _same(*pair) else alike(pair) for pair in zip(lefts, rights, strict=True)]
        if node.data != "union_all":
            pairs = [list(map(comparable, pair)) for pair in pairs]
        firsts, seconds = zip(*pairs, strict=True)
        sql = f"(select {listed(firsts)} from {left} {SET_OPERATIONS[node.data]} select {listed(seconds)} from {right})"
        columns = [replace(first, rough=first.rough or second.rough) for first, second in pairs]
        return Relation(sql, columns, any(member.ordered for member in members))


def _same(one: Value, other: Value) -> bool:
    return one.type.simpleString() == other.type.simpleString()


def renamed(relation: Relation, names: Node | None) -> Relation:
    if not names:
        return relation
    if len(names.children) != len(relation.columns):
        raise Unproven("A list of names that does not fit its columns")
    columns = [replace(old, name=name_of(new)) for old, new in zip(relation.columns, names.children, strict=True)]
    return replace(relation, columns=columns)


class Select:
    def __init__(self, query: Query, tables: Tables, outer: Scope | None, correlation: str) -> None:
        self.query, self.tables, self.outer, self.correlation = query, tables, outer, correlation
        self.from_ordered = False
        self.is_correlated = False

    def scope(self, fields: Iterable[Field]) -> Scope:
        return Scope(fields, self.outer, self.query.complete)

    def subquery(self, node: Node, outer: Scope, correlation: str) -> Relation:
        return self.query.query(node, self.tables, outer, correlation)

    def around(self, relation: Relation, order: Node | None, limit: Node | None) -> Relation:
        source, columns = self.query.opened(relation)
        self.from_ordered = relation.ordered
        rows = Expressions(self.scope(Field(None, column) for column in columns))
        keys = [self.by_place(key.children[0], columns) or rows.value(key.children[0]) for key in _keys(order)]
        return self.finished(columns, keys, f" from {source}", False, order, limit)

    def translate(self, node: Node, order: Node | None, limit: Node | None) -> Relation:
        distinct, items, sources, where, groups, having, windows = node.children
        tables, fields = self.joined(sources) if sources else ("", [])
        tail, scope = f" from {tables}" if sources else "", self.scope(fields)
        written = [item for item in items.children if item.data == "item"]
        aliased = [(name.lower(), item.children[0]) for item in written if (name := _new_name(item, scope))]
        scope.results = {name for name, _ in aliased}
        tail += self.where(where, scope) if where else ""

        rows = Rows(scope, self.subquery)
        if groups or any(is_aggregate(part) for each in [*written, *filter(None, [having])] for part in within(each)):
            keys = self.keys(groups, items.children, aliased, scope) if groups else []
            form = groups.data if groups and groups.data in ("rollup", "cube") else ""
            # Sail finds the outer columns only in the subquery itself, and not in one within it.
            rows = Groups(rows, keys, form, None if self.is_correlated else self.query.new_name())
        elif having:
            raise Unproven("`having` without groups")
        if self.is_correlated:
            self.check_correlated(node, isinstance(rows, Groups))
        rows.windows = self.named_windows(windows)
        columns = [column for item in items.children for column in self.results(item, rows)]
        rows.windows = None
        scope.results |= {column.name.lower() for column in columns if column.name}
        keys = [self.sort_value(key.children[0], columns, rows, aliased, bool(distinct)) for key in _keys(order)]
        kept = [rows.condition(self.with_results(part, aliased, rows)) for part in _conditions(having)]
        if isinstance(rows, Groups):
            tail = rows.source(tail) + (f" where {' and '.join(map(str, kept))}" if kept else "")
        return self.finished(columns, keys, tail, bool(distinct), order, limit)

    def joined(self, node: Node) -> tuple[str, list[Field]]:
        if node.data in ("table", "derived"):
            return self.table(node.data, *node.children)
        if node.data == "cross_join":
            (left, lefts), (right, rights) = map(self.joined, node.children)
            return f"({left} cross join {right})", lefts + rights
        (left, lefts), (right, rights) = map(self.joined, node.children[::2])
        kind, terms = node.children[1].data, node.children[3]
        if terms.data == "on":
            fields = lefts + rights
            condition = Expressions(self.scope(fields)).truth(terms.children[0]).sql
        else:
            condition, fields = self.using(kind, list(map(name_of, terms.children[0].children)), lefts, rights)
        if kind in ("semi", "anti"):
            fields = lefts if terms.data == "on" else fields[: len(fields) - len(rights)]
        return f"({left} {JOINS[kind]} join {right} on {condition})", fields

    def using(self, kind: str, names: list[str], lefts: list[Field], rights: list[Field]) -> tuple[str, list[Field]]:
        conditions, merged, used = [], [], set()
        for name in names:
            sides = [
                [field for field in side if not field.hidden and (field.value.name or "").lower() == name.lower()]
                for side in (lefts, rights)
            ]
            if not all(sides):
                raise Scope(lefts if sides[1] else rights, None, self.query.complete).missing([name])
            if [len(side) for side in sides] != [1, 1] or sides[0][0] in used:
                raise Unproven(f"`using ({name})`")
            [left], [right] = sides
            conditions.append(operate("=", left.value, right.value).sql)
            value = right.value if kind == "right" else left.value
            if kind == "full":
                pair = alike([left.value, right.value])
                value = replace(pair[0], sql=f"coalesce({pair[0]}, {pair[1]})")
            merged.append(Field(None, value))
            used |= {left, right}
        others = [replace(field, hidden=True) if field in used else field for field in lefts + rights]
        return " and ".join(conditions), merged + others

    def table(self, form: str, source: Node, alias: Node | None, names: Node | None) -> tuple[str, list[Field]]:
        if form == "derived":
            relation, name = self.query.query(source.children[0], self.tables, self.outer), None
        else:
            if (name := name_of(source).lower()) not in self.tables:
                raise Unproven(f"The table `{name}` in this place")
            relation = self.tables[name]
        self.from_ordered |= relation.ordered
        sql, columns = self.query.opened(renamed(relation, names))
        return sql, [Field(name_of(alias).lower() if alias else name, column) for column in columns]

    def where(self, where: Node, scope: Scope) -> str:
        rows, correlated, conditions = Rows(scope, self.subquery, may_correlate=True), Correlated(scope), []
        for part in _conditions(where):
            if not (self.correlation and True in correlated.sides(part)):
                conditions.append(rows.condition(part))
                continue
            signs = ("=",) if self.correlation == "equal" else ("=", "<>", "!=", "<", "<=", ">", ">=")
            is_plain = part.data == "operator" and part.children[1] in signs
            if not is_plain or [{False}, {True}] != sorted(map(correlated.sides, part.children[::2]), key=sorted):
                raise Unproven("Such a condition on the query around a subquery")
            conditions.append(correlated.truth(part))
            self.is_correlated = True
        return f" where {' and '.join(map(str, conditions))}"

    def check_correlated(self, node: Node, is_grouped: bool) -> None:
        """Sail makes a join of it, which is right only for the plainest subqueries."""
        distinct, items, _, _, groups, having, _ = node.children
        parts = list(within(items))
        if self.correlation == "any":
            is_plain = not is_grouped and not any(map(is_late, parts))
        else:
            calls = [part for part in parts if part.data == "call"]
            around = _outside_calls(items)
            is_plain = is_grouped and all(
                part.data in ("items", "item", "operator", "number", "brackets") for part in around
            )
            is_plain &= all(call.children[0].lower() in NULL_WITHOUT_ROWS and is_aggregate(call) for call in calls)
            is_plain &= not any(part.data == "operator" and part.children[1] == "<=>" for part in parts)
        if distinct or groups or having or not is_plain:
            raise Unproven("Such a subquery for each row")

    def keys(self, groups: Node, items: list[Node], aliased: list[tuple[str, Node]], scope: Scope) -> list[Value]:
        written = [item.children[0] if item.data == "item" else None for item in items]
        if groups.data == "group_all":
            if None in written or "all" in scope.by_name:
                raise Unproven("`group by all` with `*`")
            nodes = [node for node in written if node and not any(map(is_late, within(node)))]
        else:
            nodes = []
            for node in map(unwrapped, groups.children[0].children):
                name = parts_of(node)[0].lower() if node.data == "column" and len(node.children) == 1 else None
                meant = [each for alias, each in aliased if alias == name and not scope.find([alias])]
                if node.data == "number" and None not in written and groups.data == "groups":
                    meant = [self.by_place(node, written)]
                nodes.append(meant[0] if len(meant) == 1 else node)
        keys = [Expressions(scope).value(node) for node in nodes]
        varying = [key for key, node in zip(keys, nodes, strict=True) if any(columns_in(node))]
        is_cubed = groups.data in ("rollup", "cube")
        if nodes and (not varying or (is_cubed and len({key.sql for key in varying}) < len(keys))):
            raise Unproven("Grouping by a constant, or twice by one value")
        if any(node.data in ("number", "negative") and not any(columns_in(node)) for node in nodes):
            raise Unproven("Grouping by a number")
        if groups.data == "cube" and len(keys) > MOST_CUBE_KEYS:
            raise Unproven("A cube of so many keys")
        return varying

    def named_windows(self, windows: Node | None) -> dict[str, Node]:
        parts = windows.children if windows else []
        named = dict(zip(map(name_of, parts[::2]), parts[1::2], strict=True))
        if 2 * len(named) < len(parts):
            raise Unproven("Two windows of one name")
        return named

    def results(self, item: Node, rows: Rows) -> list[Value]:
        if item.data == "item":
            value, node = rows.value(item.children[0]), unwrapped(item.children[0])
            name = parts_of(node)[-1] if node.data == "column" and rows.scope.find(parts_of(node)) else value.name
            return [replace(value, name=_new_name(item, rows.scope) or name)]
        fields = [field for field in rows.scope.fields if not field.hidden]
        if item.data == "table_star":
            table = ".".join(parts_of(item.children[0])).lower()
            fields = [field for field in rows.scope.fields if field.table == table]
        if not fields or any(field.hidden for field in fields):
            raise Unproven("This `*`")
        return [rows.grouped(field.value) if isinstance(rows, Groups) else field.value for field in fields]

    def by_place(self, node: Node, results: Sequence[Any]) -> Any:
        """What a number in `order by` or `group by` stands for, or None for any other expression."""
        if any(columns_in(node)) or any(map(is_late, within(node))):
            return None
        place = node.children[0] if node.data == "number" else ""
        if not (place.isdigit() and len(place) < 6 and 1 <= int(place) <= len(results)):
            raise Unproven("Sorting or grouping by a constant")
        return results[int(place) - 1]

    def sort_value(
        self, node: Node, columns: list[Value], rows: Rows, aliased: list[tuple[str, Node]], distinct: bool
    ) -> Value:
        """The name of a result comes before that of a table's column."""
        if found := self.by_place(node, columns):
            return found
        for column in columns_in(node):
            name, *more = (part.lower() for part in parts_of(column))
            named = {each.sql: each for each in columns if (each.name or "").lower() == name}
            if len(named) > 1 or (named and more):
                raise Unproven(f"The name `{name}` in `order by`")
            if named and column is unwrapped(node):
                return named.popitem()[1]
        if distinct and unwrapped(node).data != "column":
            raise Unproven("Sorting distinct rows by an expression")
        return rows.value(self.with_results(node, aliased, rows, in_order=True))

    def with_results(self, node: Any, aliased: list[tuple[str, Node]], rows: Rows, in_order: bool = False) -> Any:
        """`node` of `having` or `order by`, with the expression of each result that it names in that name's place."""
        if not isinstance(node, Node) or node.data == "subquery":
            return node
        names = {name for name, _ in aliased}
        if is_aggregate(node):
            shadowed = [column for column in columns_in(node) if self.shadows(column, aliased, rows)]
            if in_order and shadowed:
                raise Unproven("The name of a result inside an aggregate in `order by`")
            return node
        if node.data != "column":
            return Node(node.data, [self.with_results(child, aliased, rows, in_order) for child in node.children])
        if len(node.children) > 1 or (name := parts_of(node)[0].lower()) not in names:
            return node
        meant, column = self.shadows(node, aliased, rows), rows.scope.find([name])
        is_key = isinstance(rows, Groups) and column and column[0].sql in rows.keys
        if len(meant) > 1 or (meant and is_key and not in_order):
            raise Unproven(f"The name `{name}` in this place")
        return Node("brackets", meant) if meant else node

    def shadows(self, column: Node, aliased: list[tuple[str, Node]], rows: Rows) -> list[Node]:
        """The results that have this column's name, and are not that very column."""
        name = ".".join(parts_of(column)).lower()
        return [node for alias, node in aliased if alias == name and node != column]

    def finished(
        self, columns: list[Value], keys: list[Value], tail: str, distinct: bool, order: Node | None, limit: Node | None
    ) -> Relation:
        places = {column.sql: index for index, column in enumerate(columns)}
        hidden = list({key.sql: key for key in keys if key.sql not in places}.values())
        if distinct and hidden:
            raise Unproven("Sorting distinct rows by something that is not a result")
        if limit and (not limit.children[0].isdigit() or len(limit.children[0]) > 9):
            raise Unproven("Such a `limit`")
        if limit and not order and self.from_ordered:
            raise Unproven("A `limit` that counts on the order of its input")
        selected = list(map(comparable, columns)) if distinct else columns + hidden
        sql = f"select {'distinct ' * distinct}{listed(selected)}{tail}"
        if order:
            places |= {key.sql: index for index, key in enumerate(hidden, len(columns))}
            source, opened = self.query.opened(Relation(f"({sql})", selected))
            sorts = (sort_key(opened[places[key.sql]], how) for key, how in zip(keys, order.children, strict=True))
            sql = f"select {listed(opened[: len(columns)])} from {source} order by {', '.join(sorts)}"
        sql += f" limit {limit.children[0]}" if limit else ""
        return Relation(f"({sql})", columns, bool(order) or self.from_ordered)


def _new_name(item: Node, scope: Scope) -> str | None:
    """The one after `as`. A cast of a column is called after that column."""
    node, alias = unwrapped(item.children[0]), item.children[1]
    if alias or node.data not in ("cast", "try_cast"):
        return alias and name_of(alias)
    inner = unwrapped(node.children[0])
    found = scope.find(parts_of(inner)) if inner.data == "column" else None
    return found[0].name if found and not found[1] else None


def _keys(order: Node | None) -> list[Node]:
    return order.children if order else []


def _conditions(clause: Node | None) -> list[Node]:
    return list(joined_by("both", clause.children[0])) if clause else []


def _outside_calls(node: Node) -> Iterator[Node]:
    if node.data not in ("call", "name", "bare_alias"):
        yield node
        for child in node.children:
            yield from _outside_calls(child) if isinstance(child, Node) else ()
