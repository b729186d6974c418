"""Calling a stage's hooks, in the same way for a validation and a run."""

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pyspark.sql.types import StructType

from transformations.pipelines import fields, proven, queries
from transformations.pipelines.context import Context
from transformations.pipelines.engine_errors import ENGINE_ERRORS
from transformations.pipelines.graph import ERRORS, Node
from transformations.pipelines.stage import Postponed, Stage, Unproven
from transformations.pipelines.tables import Table


def call(context: Context, hook: Callable[[], object]) -> str | None:
    """Whatever goes wrong ends up in `context.faults`. Returns why the hook was postponed, if it was.

    Unproven is raised on, unless the stage is faulty whatever the engine.
    """
    try:
        with context.checking(None):
            try:
                hook()
            except ENGINE_ERRORS:
                if not context.faults:  # otherwise it only follows from a fault that is known
                    raise
    except Postponed as reason:
        return str(reason)
    except Unproven:
        if not context.faults:
            raise
    except Exception as error:
        traceback.print_exc()
        context.fault(f"The stage failed with {type(error).__name__}: {error}")
    return None


def screen(stage: Stage) -> None:
    """Raise Unproven if the stage's SQL shows that without any columns. Its macros must be resolved."""
    for setting in fields.settings_of(stage.config):
        if setting.kind == fields.EXPRESSION:
            proven.screen(setting.text, "value")
        elif setting.kind == fields.QUERY:
            proven.screen(queries.single_query(setting.text), "query")


def _without_rows(context: Context, schema: StructType) -> Table:
    return Table(schema.toNullable(), lambda: context.store.empty(schema).frame)


@contextmanager
def hand_schemas(node: Node, context: Context, schemas: dict[str, StructType]) -> Iterator[None]:
    """Give a stage empty inputs with the known `schemas`, and afterwards add its own to them."""
    context.tables = {name: _without_rows(context, schemas[name]) if name in schemas else None for name in node.inputs}
    yield
    if context.output_schema is not None and not context.faults:
        schemas[node.name] = context.output_schema
        if context.error_schema is not None:
            schemas[node.name + ERRORS] = context.error_schema
