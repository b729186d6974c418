"""The query of a `wait_for`."""

from jobs.definitions.documents import WaitFor
from jobsite.core.faults import Invalid
from transformations.connections.models import Connection
from transformations.pipelines import fields, macros

QUERY_KINDS = {"postgresql": fields.POSTGRESQL_QUERY, "mysql": fields.MYSQL_QUERY, "sqlalchemy": fields.STANDARD_QUERY}


def filled_query(condition: WaitFor, connection: Connection, values: macros.Values) -> str:
    if connection.service not in QUERY_KINDS:
        raise Invalid(f"`{connection.name}` is not a database.", "wait_for.connection")
    setting = fields.Setting((), QUERY_KINDS[connection.service], condition.sql or "")
    try:
        if any(function == "secret" for function, _ in macros.used_in(setting)):
            raise Invalid("A secret cannot be used here, where everyone could read it.")
        return macros.fill(setting, values.lookup)
    except Invalid as refusal:
        raise Invalid(refusal.faults[0].message, "wait_for.sql", hint=refusal.faults[0].hint) from None
