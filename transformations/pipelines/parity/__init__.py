"""Changes users' SQL so that the embedded engine gives Apache Spark's answer, or an error."""

from collections.abc import Callable
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from sqlglot import exp

from jobsite.core.faults import Invalid
from transformations.engines import is_sail
from transformations.pipelines.parity import branches, functions, numbers, pivots
from transformations.pipelines.parity.spans import IT, span
from transformations.pipelines.parity.typed import TypedText
from transformations.pipelines.queries import as_expression

Rule = Callable[[TypedText, Any], None]

FOR_NODES: list[tuple[Any, Rule]] = [
    (exp.Add | exp.Sub, functions.date_arithmetic),
    (exp.Add | exp.Sub | exp.Mul | exp.Div, numbers.arithmetic),
    (exp.Cast, numbers.decimal_cast),
    (exp.Case | exp.If, branches.choice),
    (exp.SetOperation, branches.union),
    (exp.Pivot, pivots.keep_names),
    (exp.DayOfWeek, functions.day_of_week),
    (exp.Ordered, functions.order_by_place),
    (exp.RegexpLike, functions.regular_expression),
]
FOR_CALLS: dict[str, Rule] = {
    name: rule
    for names, rule in {
        "sum avg mean": numbers.aggregate,
        "nvl2": branches.nvl2,
        "round": numbers.rounding,
        "date_part datepart": functions.day_of_week,
        "datediff date_diff timestampdiff": functions.whole_days,
        "left right": functions.no_negative_length,
        "initcap": functions.initcap,
        "split rlike regexp regexp_like regexp_count regexp_instr regexp_substr": functions.regular_expression,
        "regexp_replace regexp_extract regexp_extract_all": functions.regular_expression,
    }.items()
    for name in names.split()
}
# A part's type can depend on those before it.
FIRST = ["with_", "from_", "joins", "laterals", "this", "expressions"]


def matched(
    sql: str, spark: SparkSession, frame: DataFrame | None = None, ask: Callable[[str], DataFrame] | None = None
) -> str:
    """For a query, or an expression over `frame`, that the engine has accepted as it is.

    `ask` stands in for `spark.sql` where the query has parameters or tables of its own.
    """
    if not is_sail(spark):
        return sql
    if IT in sql:
        raise Invalid("SQL cannot hold a NUL character.", hint="Write it as `\\u0000`.")
    try:
        text = TypedText(sql if frame is None else as_expression(sql), ask or spark.sql, frame)
        change(text, text.tree)
        return text.of(text.root)
    except RecursionError:
        raise Invalid("The SQL is nested too deeply.", hint="Work it out in several steps.") from None


def change(text: TypedText, node: exp.Expr) -> None:
    # The engine takes only plain values in these. Those of a pivot also name its columns.
    if isinstance(node, exp.Interval | exp.WindowSpec) or (isinstance(node, exp.In) and node.arg_key == "fields"):
        return
    for child in sorted(node.iter_expressions(), key=lambda child: [*FIRST, child.arg_key].index(child.arg_key)):
        change(text, child)
    if isinstance(node, exp.Anonymous) and (rule := FOR_CALLS.get(node.name.lower())):
        rule(text, node)
    for kind, rule in FOR_NODES:
        if isinstance(node, kind) and (span(node) or isinstance(node, exp.SetOperation | exp.RegexpLike | exp.Ordered)):
            rule(text, node)
    node.meta["done"] = True
