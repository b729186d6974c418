"""SQL's `pivot` clause."""

from sqlglot import exp
from sqlglot.tokens import TokenType

from transformations.pipelines.parity.spans import span, tokens_of
from transformations.pipelines.parity.typed import TypedText


def bracketed(sql: str) -> str:
    """The embedded engine reads `for (month) in` in a pivot, but not the usual `for month in`."""
    tokens = tokens_of(sql) if "pivot" in sql.lower() else []
    names, clause = [], None
    for token, name, after in zip(tokens, tokens[1:], tokens[2:], strict=False):
        if token.token_type in (TokenType.PIVOT, TokenType.UNPIVOT):
            clause = token.token_type
        elif (clause, token.token_type, after.token_type) == (TokenType.PIVOT, TokenType.FOR, TokenType.IN):
            names.append(name)
    for name in reversed(names):
        sql = f"{sql[: name.start]}({sql[name.start : name.end + 1]}){sql[name.end + 1 :]}"
    return sql


def keep_names(text: TypedText, pivot: exp.Pivot) -> None:
    """With several measures, a column is called after its own, such as `may_sum(price)`."""
    for measure in pivot.expressions if len(pivot.expressions) > 1 else ():
        if span(measure) and text.of(measure) != (written := text.written(measure)):
            for field in text.fields(text.before(pivot, written)):
                measure.meta["name"] = field.name
