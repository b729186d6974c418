"""The outside tables that a job uses without naming them as datasets: through its stages, or through dbt."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from jobs.definitions.documents import Workflow
from jobs.definitions.models import Port, Version
from transformations.connections.drivers import lake_formats
from transformations.connections.drivers.settings import settings_from
from transformations.connections.models import Connection
from transformations.datasets import outside
from transformations.datasets.models import Dataset
from transformations.pipelines.fields import has_macro
from transformations.pipelines.protocol import StageDocument
from transformations.sql_lineage import tables_in

DIALECTS = {"read_postgresql": "postgres", "read_mysql": "mysql", "read_sqlalchemy": ""}
# The parser's names for SQLAlchemy's dialects.
_BACKENDS = {"postgresql": "postgres", "mariadb": "mysql", "mssql": "tsql"}
_BACKENDS |= {name: name for name in ("mysql", "sqlite", "oracle", "snowflake")}


class TableUse(NamedTuple):
    stage: str
    connection: Connection
    table: str
    is_output: bool


def uses_in(workflow: Workflow, connections: Mapping[str, Connection]) -> Iterator[TableUse]:
    """Not a table whose name holds a macro, which stands for many."""
    for stage in workflow.stages:
        connection = connections.get(str(stage.config.get("connection")))
        if connection:
            is_output = stage.type.startswith("write_")
            yield from (TableUse(stage.name, connection, table, is_output) for table in _tables(stage, connection))


def _tables(stage: StageDocument, connection: Connection) -> list[str]:
    table, query, kind = stage.config.get("table"), stage.config.get("query"), stage.type.partition("_")[2]
    is_database = kind == connection.service and kind in outside.DATABASES
    is_lake = kind in lake_formats.FORMATS and connection.service in lake_formats.KINDS
    if not (stage.type.startswith(("read_", "write_")) and (is_database or is_lake)):
        return []
    if isinstance(table, str) and table:
        return [] if has_macro(table) else [lake_formats.name_of(kind, table) if is_lake else table]
    if not (isinstance(query, str) and stage.type in DIALECTS):
        return []
    backend = settings_from(connection.settings).backend if kind == "sqlalchemy" else ""
    found = tables_in(query, _BACKENDS.get(backend, DIALECTS[stage.type]))
    # As SQLAlchemy shows the names that these keep in capitals.
    return [name.lower() if name.isupper() and backend in ("oracle", "snowflake") else name for name in found]


def awaited_stages(workflow: Workflow, connections: Mapping[str, Connection]) -> list[str]:
    """Those that read a table which a job is known to write, and none has yet."""
    reads = [use for use in uses_in(workflow, connections) if not use.is_output]
    known = [(use.stage, outside.find(use.connection, use.table)) for use in reads]
    return [
        stage for stage, table in known if table and not table.head_id and table.ports.filter(is_output=True).exists()
    ]


def connect_stages(version: Version, connections: Mapping[str, Connection]) -> None:
    """A table that the job both reads and writes is only its output, like a dataset."""
    stages: dict[tuple[Dataset, bool], list[str]] = defaultdict(list)
    for use in uses_in(version.workflow, connections):
        stages[outside.registered(use.connection, use.table), use.is_output].append(use.stage)
    replace_found(
        version,
        [
            Port(dataset=dataset, is_output=is_output, stages=names)
            for (dataset, is_output), names in stages.items()
            if is_output or (dataset, True) not in stages
        ],
    )


def replace_found(version: Version, ports: list[Port]) -> None:
    """In place of those that were found before. One that the workflow names itself stays as it is."""
    version.ports.filter(is_found=True).delete()
    for port in ports:
        port.pk, port.version, port.is_found, port.reference = None, version, True, f"table {port.dataset_id}"
    Port.objects.bulk_create(ports, ignore_conflicts=True)
