"""Opening a connection of any kind, and testing it."""

from typing import Any

from jobsite.core.faults import Refusal
from transformations.connections.drivers import Unreachable
from transformations.connections.drivers.libraries import driver_module
from transformations.connections.drivers.settings import settings_from

# By name, as each brings a library that the others do not need.
DRIVERS = {
    "postgresql": "postgresql:Postgres",
    "mysql": "mysql:MySql",
    "sqlalchemy": "alchemy:open_database",
    "s3": "s3:Bucket",
    "sftp": "sftp:SftpServer",
    "http": "http:WebServer",
    "folder": "folder:Folder",
}


def driver_for(stored: dict[str, Any]) -> Any:
    module, _, name = DRIVERS[stored["kind"]].partition(":")
    return getattr(driver_module(module), name)(settings_from(stored))


def probe(asked: dict[str, Any]) -> dict[str, Any]:
    try:
        return {"ok": True, "message": driver_for(asked["settings"]).probe()}
    except Refusal as refusal:
        return {"ok": False, "message": str(refusal)}


def which_give_rows(asked: dict[str, Any]) -> list[bool | str]:
    """For each of the `queries`, or else what went wrong."""
    answers: list[bool | str] = []
    while len(answers) < len(queries := asked["queries"]):
        try:
            with driver_for(asked["settings"]).session() as database:
                for query in queries[len(answers) :]:
                    answers.append(database.has_rows(f"({query}) q"))
        except Refusal as refusal:
            answers += [str(refusal)] * (len(queries) - len(answers) if isinstance(refusal, Unreachable) else 1)
    return answers
