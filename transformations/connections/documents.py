from typing import Any

from pydantic import Field

from jobsite.core.documents import Description, DisplayName, Document
from transformations.connections.drivers.settings import KINDS, Kind
from transformations.connections.models import Connection

_KEYS = " ".join(f"`{name}`: {', '.join(kind.model_fields)}." for name, kind in KINDS.items())


class ConnectionDocument(Document):
    """Secret settings are never returned. Left out, they keep their value unless the server changes; "" removes one."""

    read_only = Document.read_only | {"secrets_set"}

    kind: Kind
    display_name: DisplayName = ""
    description: Description = ""
    settings: dict[str, Any] = Field(repr=False, description=f"The keys of each kind. {_KEYS}")
    development_settings: dict[str, Any] | None = Field(
        None, repr=False, description="The same keys, for development-mode and branch runs."
    )
    same_in_development: bool = Field(False, description="Give those runs the production settings instead.")
    max_runs: int | None = Field(None, ge=1, le=100_000, description="How many runs may use it at once.")


PLAIN_KEYS = ("display_name", "description", "same_in_development", "max_runs")
SETTINGS_KEYS = ("settings", "development_settings")


def document_of(connection: Connection) -> dict[str, Any]:
    """Everything but its secrets; `secrets_set` names those that have a value."""
    secret_keys = KINDS[connection.service].secret_keys
    document: dict[str, Any] = {key: getattr(connection, key) for key in PLAIN_KEYS} | {
        "kind": connection.service,
        "secrets_set": [],
    }
    for part in SETTINGS_KEYS:
        stored = getattr(connection, part)
        document[part] = stored and {key: value for key, value in stored.items() if key not in ("kind", *secret_keys)}
        document["secrets_set"] += [f"{part}.{key}" for key in secret_keys if stored and stored[key]]
    return document
