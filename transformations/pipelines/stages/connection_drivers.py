"""A connection's driver, as stages use it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from jobsite.core.faults import Invalid
from transformations.connections.drivers import NoSuchTable, Unreachable
from transformations.connections.drivers.probe import driver_for
from transformations.connections.drivers.settings import KINDS
from transformations.pipelines.fields import connection_to
from transformations.pipelines.protocol import TABLE_MAY_FOLLOW
from transformations.pipelines.stage import Postponed

if TYPE_CHECKING:
    from transformations.pipelines.context import Context

TABLE = "Its name, or `schema.name`."
_CONNECTION = Field(title="Connection", description="One of the project's connections.")

PostgresConnection = Annotated[str, *connection_to("postgresql"), _CONNECTION]
MySqlConnection = Annotated[str, *connection_to("mysql"), _CONNECTION]
OtherConnection = Annotated[str, *connection_to("sqlalchemy"), _CONNECTION]


def driver(context: Context, name: str, *kinds: str) -> Any:
    settings = context.connection(name)
    if settings["kind"] not in kinds:
        wanted = " or ".join(f"`{KINDS[kind].label}`" for kind in kinds)
        message = f"The connection `{name}` is of the kind `{KINDS[settings['kind']].label}`."
        raise Invalid(message, "connection", hint=f"Choose one of the kind {wanted}.")
    return driver_for(settings)


@contextmanager
def while_editing(table_may_follow: bool = False) -> Iterator[None]:
    """A server that is down, or that only the workers can reach, must not keep a job from being saved."""
    try:
        yield
    except Unreachable as error:
        raise Postponed(f"It is checked when it runs. {error}") from None
    except NoSuchTable as error:
        if not table_may_follow:
            raise
        raise Postponed(f"{TABLE_MAY_FOLLOW} {error}") from None
