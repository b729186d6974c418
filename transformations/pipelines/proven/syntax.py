"""The part of Spark SQL that may run on Sail. What this grammar does not read is left to Apache Spark.

It is our own, because a general parser also reads other dialects' SQL, and tidies away what Spark tells apart.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

from lark import Lark, Token
from lark.exceptions import UnexpectedToken

from transformations.pipelines.stage import Unproven

GRAMMAR = r"""
query: [ctes] body [order] [limit]
ctes: "with" cte ("," cte)*
cte: name [names] "as" subquery
subquery: "(" query ")"
?body: intersection
    | body "union" "all" intersection -> union_all
    | body "union" "distinct"? intersection -> union
    | body "except" "distinct"? intersection -> subtract
?intersection: member | intersection "intersect" "distinct"? member -> intersect
?member: select | subquery
select: "select" [distinct] items [sources] [where] [groups] [having] [windows]
distinct: "distinct"
items: item ("," item)*
item: expression [alias] | "*" -> star | column "." "*" -> table_star
?alias: "as" name | name -> bare_alias
?sources: "from" joined
?joined: source
    | joined kind "join" source (on | using) -> join
    | joined ("," | "cross" "join") source -> cross_join
kind: "inner"? -> inner | "left" "outer"? -> left | "right" "outer"? -> right | "full" "outer"? -> full
    | "left"? "semi" -> semi | "left"? "anti" -> anti
on: "on" expression
using: "using" names
source: name [alias [names]] -> table | subquery [alias [names]] -> derived
names: "(" name ("," name)* ")"
where: "where" expression
groups: "group" "by" expressions | "group" "by" "all" -> group_all
    | "group" "by" "rollup" "(" expressions ")" -> rollup | "group" "by" "cube" "(" expressions ")" -> cube
having: "having" expression
windows: "window" name "as" window ("," name "as" window)*
order: "order" "by" sort_key ("," sort_key)*
!sort_key: expression ("asc" | "desc")? ("nulls" ("first" | "last"))?
limit: "limit" NUMBER

expressions: expression ("," expression)*
?expression: conjunction | expression "or" conjunction -> either
?conjunction: negation | conjunction "and" negation -> both
?negation: predicate | "not" negation -> opposite | "exists" subquery -> exists
?predicate: comparison
    | comparison [negated] "between" comparison "and" comparison -> between
    | comparison [negated] "in" "(" expressions ")" -> in_list
    | comparison [negated] "in" subquery -> in_query
    | comparison [negated] matching comparison -> matches
    | comparison "is" [negated] state -> has_state
    | comparison "is" [negated] "distinct" "from" comparison -> distinct_from
negated: "not"
!matching: "like" | "ilike" | "rlike"
!state: "null" | "true" | "false"
!?comparison: sum | sum ("=" | "==" | "<>" | "!=" | "<" | "<=" | ">" | ">=" | "<=>") sum -> operator
!?sum: product | sum ("+" | "-" | "||") product -> operator
!?product: signed | product ("*" | "/" | "%" | "div") signed -> operator
?signed: atom | "-" signed -> negative
?atom.2: column | subquery -> scalar
    | NUMBER -> number | STRING -> text | NAME STRING -> typed_text
    | "null" -> null | "true" -> true | "false" -> false
    | "interval" (STRING | NUMBER) NAME -> interval | "interval" STRING -> interval
    | "interval" "-" NUMBER NAME -> interval_back
    | "(" expression ")" -> brackets
    | "case" [expression] when+ ["else" expression] "end" -> case
    | "cast" "(" expression "as" type ")" -> cast | atom "::" type -> cast
    | "try_cast" "(" expression "as" type ")" -> try_cast
    | NAME "(" [distinct] [arguments] ")" [only] [over] -> call
    | NAME "(" expression "from" expression ["for" expression] ")" -> call_from
    | atom "[" expression "]" -> element
column: name | column "." name
?arguments: expressions | "*" -> every_row
when: "when" expression "then" expression
only: "filter" "(" where ")"
?over: "over" (window | name)
window: "(" [partition] [order] [frame] ")"
partition: "partition" "by" expressions
frame: "rows" "between" bound "and" bound | "rows" bound
!bound: ("unbounded" | NUMBER) ("preceding" | "following") | "current" "row"
type: NAME ["(" NUMBER ["," NUMBER] ")"]
name: NAME | QUOTED

%declare NAME QUOTED NUMBER STRING
"""
TOKEN = re.compile(
    r"""(?P<SPACE>[ \t\r\n]+ | --[^\r\n\\]*(?![^\r\n]) | /\*(?!\+)(?:(?!/\*).)*?\*/)
    | (?P<STRING>[rR]'[^']*' | [rR]"[^"]*" | '(?:[^'\\]|\\.)*+' | "(?:[^"\\]|\\.)*+")
    | (?P<NUMBER>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?(?i:bd|[dlsy])?(?![\w.]))
    | (?P<NAME>[A-Za-z_][A-Za-z0-9_]*+(?!\w))
    | (?P<QUOTED>`(?:[^`]|``)++`)
    | (?P<SIGN><=> | <> | <= | >= | == | != | \|\| | :: | -- | /\* | \w+ | .)""",
    re.VERBOSE | re.DOTALL,
)
# Without backticks, these may mean more than a name to Apache Spark.
RESERVED = frozenset(
    """all and anti as between by case cross current_path current_time current_user distinct else end except exists from
    full grouping__id having identifier in inner intersect interval into is join lateral like limit minus natural not
    null on or outer over recursive select semi session_user table then true false union using values when where
    with""".split()  # noqa: SIM905
)
# And these where they follow something without `as`.
CLAUSES = frozenset(
    """cluster collate distribute div escape ilike left offset pivot qualify regexp right rlike sort tablesample
    unpivot window""".split()  # noqa: SIM905
)
LONGEST = 200_000


@dataclass
class Node:
    """Its children are nodes, tokens, and None for each part in square brackets that is left out."""

    data: str
    children: list[Any]

    def walk(self, into_subqueries: bool = True) -> Iterator["Node"]:
        waiting = [self]
        while waiting:
            yield (node := waiting.pop())
            if into_subqueries or node.data != "subquery":
                waiting += [child for child in reversed(node.children) if isinstance(child, Node)]

    def find(self, data: str) -> Iterator["Node"]:
        return (node for node in self.walk() if node.data == data)


class Unread(Unproven):
    """`place` is that of the first token that the grammar does not take, or None if the SQL ends too soon."""

    def __init__(self, sql: str, token: Token | None) -> None:
        self.place = token.start_pos if token else None
        super().__init__("SQL that ends too soon" if self.place is None else f"The SQL `{_around(sql, self.place)}`")


def _around(sql: str, place: int) -> str:
    """The grammar often gives up a word or two after the start of what it lacks, as at the `(` of `values (`."""
    tokens = list(tokens_of(sql))
    at = [token.start_pos for token in tokens].index(place)
    first, text, end = max(0, at - 2), "", None
    for token in tokens[first : at + 3]:
        text += " " * (end not in (None, token.start_pos)) + " ".join(token[:40].replace("`", "").split())
        end = (token.start_pos or 0) + len(token)
    return "… " * bool(first) + text + " …" * bool(tokens[at + 3 :])


@cache
def parser() -> tuple[Lark, dict[str, str]]:
    """With the terminal of each keyword and sign."""
    lark = Lark(GRAMMAR + "value: expression", parser="lalr", lexer="basic", tree_class=Node, start=["query", "value"])
    return lark, {terminal.pattern.value: terminal.name for terminal in lark.terminals}


def tokens_of(sql: str) -> Iterator[Token]:
    for found in TOKEN.finditer(sql):
        if found.lastgroup != "SPACE":
            yield Token(str(found.lastgroup), found[0], found.start())


@lru_cache(1024)
def parse(sql: str, start: str) -> Node:
    """A `query`, or the `value` of an expression."""
    if len(sql) > LONGEST:
        raise Unproven("SQL of this length")
    lark, terminals = parser()
    reading = lark.parse_interactive(start=start)
    try:
        for token in tokens_of(sql):
            # Most keywords are names wherever they could not be keywords.
            if (terminal := terminals.get(token.lower())) in reading.choices():
                token.type = str(terminal)
            reading.feed_token(token)
        tree = reading.feed_eof()
    except UnexpectedToken as error:
        raise Unread(sql, None if error.token.type == "$END" else error.token) from None
    for node in tree.walk():
        if node.data in ("name", "bare_alias"):
            word = node.children[0] if node.data == "name" else node.children[0].children[0]
            if word.lower() in (RESERVED if node.data == "name" else CLAUSES):
                raise Unread(sql, word)
    return tree if start == "query" else tree.children[0]


def name_of(node: Node) -> str:
    [token] = next(node.find("name")).children
    return token[1:-1].replace("``", "`") if token.type == "QUOTED" else str(token)


def parts_of(column: Node) -> list[str]:
    *before, last = column.children
    return [*(parts_of(before[0]) if before else []), name_of(last)]


def within(node: Node) -> Iterator[Node]:
    return node.walk(into_subqueries=False)


def columns_in(node: Node) -> Iterator[Node]:
    """Each whole dotted name, outside subqueries."""
    if node.data == "column":
        yield node
    elif node.data != "subquery":
        for child in node.children:
            yield from columns_in(child) if isinstance(child, Node) else ()


def unwrapped(node: Node) -> Node:
    return unwrapped(node.children[0]) if node.data == "brackets" else node


def joined_by(rule: str, node: Node) -> Iterator[Node]:
    """The conditions of a chain of `both` or of `either`."""
    if node.data in (rule, "brackets"):
        for child in node.children:
            yield from joined_by(rule, child)
    else:
        yield node
