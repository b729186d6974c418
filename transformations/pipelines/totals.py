"""The stages that total only the new rows, so that their result for a key is not that of all its rows."""

from collections.abc import Iterator
from itertools import pairwise

from transformations.pipelines import fields
from transformations.pipelines.clauses import Clause, clauses_of, name_in
from transformations.pipelines.columns import lowered, table_name
from transformations.pipelines.graph import Graph, Node
from transformations.pipelines.stage import Source
from transformations.pipelines.stages.aggregates import AggregateConfig, PivotConfig
from transformations.pipelines.stages.joins import JoinConfig
from transformations.pipelines.stages.sql import SqlConfig

_TOTALS = frozenset(
    """approx_count_distinct approx_percentile array_agg avg bool_and bool_or collect_list collect_set corr count
    count_if listagg max mean median min min_by mode percentile percentile_approx std stddev stddev_pop stddev_samp
    string_agg sum try_avg try_sum var_pop var_samp variance""".split()  # noqa: SIM905
)


def totalling_stage(graph: Graph, sink: Node, incremental: set[str]) -> str:
    """One above the sink, if there is any. `incremental` are the stages that give only new rows."""
    above = graph.above([sink.name])
    nodes = [node for node in graph.nodes.values() if node.name in above and node.stage]
    # Running totals: what is there is read, and the new rows are added to it.
    if any(isinstance(node.stage, Source) and _subjects(node) & _subjects(sink) for node in nodes):
        return ""
    # The highest of these among the new rows is the highest of all.
    configs = [node.stage.config for node in nodes if node.stage]
    growing = lowered(*(getattr(config, key, None) for config in configs for key in ("mark_column", "order_by")))
    partial = set(incremental)
    for node in nodes:
        config = node.stage and node.stage.config
        inputs = [name for name, parent in zip(node.inputs, node.parents, strict=True) if parent in partial]
        if isinstance(config, JoinConfig) and config.how in ("semi", "anti"):
            inputs = [name for name in inputs if name == node.inputs[0]]
        if inputs and isinstance(config, SqlConfig):
            query = _Query({table_name(name).lower() for name in inputs}, growing)
            inputs = inputs if query.gives_new_rows(clauses_of(config.query)) else []
            if query.totals_them:
                return node.name
        elif inputs and any(_is_total(*measure, growing) for measure in _measures(config)):
            return node.name
        partial |= {node.name} if inputs else set()
    return ""


def _subjects(node: Node) -> set[tuple[bool, str]]:
    kinds = (fields.DATASET_READ, fields.DATASET_WRITTEN, fields.TABLE)
    return {(each.kind == fields.TABLE, each.text.lower()) for each in node.settings if each.kind in kinds}


def _measures(config: object) -> list[tuple[str, str | None]]:
    if isinstance(config, PivotConfig):
        return [(config.function, None)]
    return [(each.function, each.column) for each in config.measures] if isinstance(config, AggregateConfig) else []


def _is_total(function: str, column: str | None, growing: frozenset[str]) -> bool:
    return function != "max" or (column or "").lower() not in growing


class _Query:
    def __init__(self, partial_tables: set[str], growing: frozenset[str]) -> None:
        self.partial_tables, self.growing, self.totals_them = partial_tables, growing, False

    def gives_new_rows(self, clauses: list[Clause]) -> bool:
        """Not if they only pick among other rows, as in `where k in (select k from new)`."""
        gives, has_totals = False, False
        for clause in clauses:
            if clause.keyword == "select":
                has_totals = any(_is_total(*call, self.growing) for call in _calls(clause))
            elif clause.keyword in ("", "with", "from", "join") and self._names_new_rows(clause):
                gives |= clause.keyword != "with"
                self.totals_them |= has_totals
        return gives

    def _names_new_rows(self, clause: Clause) -> bool:
        found = False
        for index, part in enumerate(clause.parts):
            if isinstance(part, str):
                found |= name_in(part) in self.partial_tables
            elif self.gives_new_rows(part):
                found = True
                names = [name_in(each) for each in clause.parts[:index] if isinstance(each, str)]
                self.partial_tables.update(names[-2:-1] if clause.keyword == "with" else [])
        return found


def _calls(clause: Clause) -> Iterator[tuple[str, str | None]]:
    """Each total outside subqueries, with its column if that is all that it takes."""
    for before, part in pairwise(["", *clause.parts]):
        if not isinstance(part, str):
            if isinstance(before, str) and before.lower() in _TOTALS:
                tokens = [*part[0].tokens()]
                is_column = len(tokens) == 1 or tokens[1:-1] == ["."]
                yield before.lower(), name_in(tokens[-1]) if is_column else None
            yield from _calls(part[0])
