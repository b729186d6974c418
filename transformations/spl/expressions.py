"""An expression's syntax tree to a typed node."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from lark import Token, Tree

from jobsite.core.faults import did_you_mean

from . import casts
from .budget import Budget
from .calls import Argument, OpenLambda, call
from .errors import rule_error
from .functions import FUNCTIONS
from .functions.conditional import branches
from .nodes import Node, Rows, constant, converted, unified, variable
from .syntax import first_token, unquote
from .types import BIGINT, BOOLEAN, DOUBLE, NULL, SCALARS, VARCHAR, Type
from .vectors import flags, pick

DEEPEST_LAMBDA = 4
_SUBJECT = "\ud800"  # The variable for what a `case` or `in` compares. No field can have this name.
_AGGREGATES = ("sum", "count", "avg", "min", "max")


@dataclass(frozen=True)
class Compiler:
    """Each method compiles the syntax of its name. `types` has the fields and variables that are not text."""

    types: dict[str, Type]
    budget: Budget
    lambdas: int = 0

    def __call__(self, tree: Tree) -> Node:
        self.budget.allow()
        return getattr(self, f"_{tree.data}")(*tree.children)

    def condition(self, tree: Tree) -> Node:
        node = self(tree)
        if node.type not in (BOOLEAN, NULL):
            raise rule_error(first_token(tree), f"A condition must be boolean, and this is {node.type}.")
        return converted(node, BOOLEAN)

    def _apply(self, name: str, token: Token, *arguments: Argument) -> Node:
        return call(name, token, arguments, self.budget)

    def _negated(self, negation: Token | None, node: Node) -> Node:
        return self._apply("operator not", negation, node) if negation else node

    def _literal(self, token: Token, sign: int = 1) -> Node:
        return constant(*_value_of(token, sign), token)

    def _field(self, token: Token) -> Node:
        name = unquote(token)
        return variable(name, self.types.get(name, VARCHAR), token)

    def _unary(self, operator: Token, operand: Tree) -> Node:
        if operator == "-" and operand.data == "literal" and first_token(operand).type == "NUMBER":
            return self._literal(first_token(operand), -1)
        return self._apply(f"operator {operator.lower()}", operator, self(operand))

    def _binary(self, left: Tree, operator: Token, right: Tree) -> Node:
        return self._apply(f"operator {operator}", operator, self(left), self(right))

    def _concatenation(self, *parts: Any) -> Node:
        return self._apply("concat", parts[1], *map(self, parts[::2]))

    def _logic(self, *parts: Any) -> Node:
        return _connect(parts[1], list(map(self.condition, parts[::2])), decisive=parts[1].type == "OR")

    def _between(self, value: Tree, negation: Token | None, word: Token, low: Tree, _and: Token, high: Tree) -> Node:
        return self._negated(negation, self._apply("operator between", word, self(value), self(low), self(high)))

    def _like(self, value: Tree, negation: Token | None, word: Token, pattern: Tree, escape: Tree | None) -> Node:
        operands = map(self, filter(None, [value, pattern, escape]))
        return self._negated(negation, self._apply("operator like", word, *operands))

    def _is_null(self, value: Tree, word: Token, negation: Token | None, _null: Token) -> Node:
        return self._negated(negation, self._apply("operator is null", word, self(value)))

    def _among(self, value: Tree, negation: Token | None, word: Token, *choices: Tree) -> Node:
        subject, *nodes = unified([self(value), *map(self, choices)], word)
        stand_in = variable(_SUBJECT, subject.type, word)
        listed, tests = [], []
        for choice, node in zip(choices, nodes, strict=True):
            known = _value_of(node.token)[0] if choice.data == "literal" else None
            if known is None:
                tests.append(self._apply("operator =", word, stand_in, node))
            else:
                listed.append(known)
        if listed:
            members = pl.Series(listed, dtype=subject.type.dtype, strict=False).implode()
            tests.insert(0, Node(BOOLEAN, word, lambda rows: stand_in(rows).is_in(members)))
        return self._negated(negation, _with_subject(subject, _connect(word, tests, decisive=True)))

    def _case(self, word: Token, subject: Tree | None, *parts: Any) -> Node:
        *cases, default = parts
        trees = [case.children[1] for case in cases] + ([default] if default else [])
        results = unified(list(map(self, trees)), word)
        value = self(subject) if subject else None
        tests = [
            self._apply("operator =", word, variable(_SUBJECT, value.type, word), self(case.children[0]))
            if value
            else self.condition(case.children[0])
            for case in cases
        ]
        fixed = all(node.constant for node in tests + results)
        node = Node(results[0].type, word, lambda rows: branches(rows, tests, results), fixed)
        return _with_subject(value, node) if value else node

    def _subscript(self, base: Tree, bracket: Token, *indexes: Tree) -> Node:
        word = first_token(base)
        is_bare = base.data == "field" and word.type == "NAME"
        if is_bare and word.lower() == "array" and word not in self.types:
            return self._apply("operator array", word, *map(self, indexes))
        if len(indexes) != 1:
            raise rule_error(bracket, "A subscript is one index or key.")
        return self._apply("operator []", bracket, self(base), self(indexes[0]))

    def _call(self, word: Token, *parameters: Any) -> Node:
        name = word.lower()
        if name in ("cast", "try_cast"):
            raise rule_error(word, "A cast needs a type.", f"Write `{name}(x as bigint)`.")
        if name in _AGGREGATES:
            raise rule_error(word, f"`{name}` is not available: a rule sees one row at a time.")
        if name not in FUNCTIONS:
            named = [known for known in FUNCTIONS if " " not in known]
            raise rule_error(word, "There is no such function.", did_you_mean(name, named))
        arguments = [self._lambda(*tree.children) if tree.data == "function" else self(tree) for tree in parameters]
        return self._apply(name, word, *arguments)

    def _lambda(self, head: Any, arrow: Token, body: Any) -> OpenLambda:
        variables = head.children if head.data == "names" else [head]
        names = [unquote(first_token(tree)) for tree in variables if tree.data == "field"]
        if len(set(names)) != len(variables):
            raise rule_error(arrow, "A lambda is `x -> …` or `(x, y) -> …`.")
        if self.lambdas == DEEPEST_LAMBDA:
            raise rule_error(arrow, f"Lambdas may nest at most {DEEPEST_LAMBDA} levels deep.")

        def compile_body(kinds: Sequence[Type]) -> Node:
            return replace(self, types=self.types | dict(zip(names, kinds, strict=True)), lambdas=self.lambdas + 1)(
                body
            )

        return OpenLambda(names, compile_body)

    def _names(self, *parts: Tree) -> Node:
        raise rule_error(first_token(parts[1]), "A list is not expected here.")

    def _cast(self, word: Token, value: Tree, kind: Tree) -> Node:
        if word.lower() not in ("cast", "try_cast"):
            raise rule_error(word, "Only `cast` and `try_cast` take `as`.")
        node, target = self(value), _type_of(*kind.children)
        if not casts.can_cast(node.type, target):
            raise rule_error(word, f"There is no cast from {node.type} to {target}.")
        if word.lower() == "cast" or node.type == target:
            return converted(node, target, word)
        return Node(target, node.token, lambda rows: casts.cast(node(rows), node.type, target), node.constant)


def _value_of(token: Token, sign: int = 1) -> tuple[Any, Type]:
    if token.type == "STRING":
        return unquote(token), VARCHAR
    if token.type != "NUMBER":
        return (None, NULL) if token.type == "NULL" else (token.lower() == "true", BOOLEAN)
    if not token.isdigit() and math.isfinite(float(token)):
        return sign * float(token), DOUBLE
    if token.isdigit() and len(token) < 100 and -(2**63) <= sign * int(token) < 2**63:
        return sign * int(token), BIGINT
    raise rule_error(token, "This number is too large.")


def _type_of(word: Any, *parts: Any) -> Type:
    name = word.lower()
    if name in SCALARS and not parts:
        return SCALARS[name]
    if {"array": 1, "map": 2}.get(name) != len(parts):
        raise rule_error(word, "There is no such type.", f"The types are {', '.join(SCALARS)}, array(T) and map(K, V).")
    return Type(name, tuple(_type_of(*part.children) for part in parts))


def _with_subject(subject: Node, body: Node) -> Node:
    return Node(body.type, body.token, lambda rows: body(rows.binding({_SUBJECT: subject(rows)})))


def _connect(token: Token, operands: list[Node], decisive: bool) -> Node:
    """`or` if true is decisive, `and` if false is. An operand is computed only for the rows still undecided."""
    if len(operands) == 1:
        return operands[0]

    def compute(rows: Rows) -> pl.Series:
        decided, unknown = np.zeros((2, rows.height), bool)
        for operand in operands:
            held = rows.run.budget.held
            positions = np.flatnonzero(~decided)
            values = operand(rows.subset(positions))
            decided[positions] = flags(values if decisive else ~values)
            unknown[positions] |= flags(values.is_null())
            rows.run.budget.held = held
        return pick(pl.Series(decided | ~unknown), pl.Series(decided == decisive))

    return Node(BOOLEAN, token, compute, all(operand.constant for operand in operands))
