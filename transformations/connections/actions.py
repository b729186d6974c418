"""What users do with connections, from a page or the API."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from pydantic import BaseModel

from jobsite.core.access.models import Project, Role, User
from jobsite.core.access.resources import load, load_for_put, save_changes
from jobsite.core.audit import entries as audit
from jobsite.core.documents import check_name
from jobsite.core.faults import Conflict, Forbidden, Invalid
from jobsite.core.teams.deletion import delete_resource
from jobsite.core.workers.site_launcher import require_confinement_here
from transformations.connections.confined_calls import call_with
from transformations.connections.documents import PLAIN_KEYS, SETTINGS_KEYS, ConnectionDocument, document_of
from transformations.connections.drivers.database_urls import SQLITE
from transformations.connections.drivers.settings import KINDS, FolderSettings, SqlAlchemySettings
from transformations.connections.folders import checked_folder
from transformations.connections.models import Connection

TEST_SECONDS = 25


class Verdict(BaseModel):
    ok: bool
    message: str


def connections_of(user: User, project: Project) -> QuerySet[Connection]:
    return Connection.objects.permitted(user).filter(project=project).select_related("project").order_by("name")


@transaction.atomic
def put_connection(
    user: User, project: str, name: str, document: ConnectionDocument, *, new: bool = False
) -> Connection:
    check_name(name)
    connection = load_for_put(Connection, user, project, name, Role.OWNER)
    if connection.pk and new:
        raise Conflict(f"There is already a connection `{name}`.", "name")
    if connection.pk and connection.service != document.kind:
        raise Conflict("A connection keeps its kind.", "kind", hint="Add another connection.")
    _check_right(user, connection, document)
    if document.same_in_development and document.development_settings is not None:
        raise Invalid("Give development settings, or use the production ones; not both.", "development_settings")
    values = {"service": document.kind} | {key: getattr(document, key) for key in PLAIN_KEYS}
    faults = []
    for part in SETTINGS_KEYS:
        given = getattr(document, part)
        try:
            values[part] = None if given is None else _to_store(document.kind, given, getattr(connection, part))
        except Invalid as refusal:
            faults += [replace(fault, field=".".join(filter(None, [part, fault.field]))) for fault in refusal.faults]
    if faults:
        raise Invalid.of(faults)
    before = audit.snapshot(connection)
    save_changes(connection, values)
    audit.saved(user, connection, before)
    return connection


def _check_right(user: User, connection: Connection, document: ConnectionDocument) -> None:
    if user.is_superuser:
        return
    if document.kind == "folder":
        raise Forbidden("Only site admins may connect a server folder, or change such a connection.", "kind")
    if document.kind == "sqlalchemy":
        urls = [str((getattr(document, part) or {}).get("url")) for part in SETTINGS_KEYS]
        if any(url.lower().startswith("sqlite") for url in urls) or (connection.pk and connection.needs_admin):
            raise Forbidden("Only site admins may connect a SQLite file, or change such a connection.", "settings.url")
        # A driver is code of the user's choice, and Test runs it here.
        require_confinement_here(user)
    asks_for_role = any((getattr(document, part) or {}).get("role_arn") for part in SETTINGS_KEYS)
    if asks_for_role or (connection.pk and connection.needs_admin):
        message = "Only site admins may let a connection use the machine's identity, or change such a connection."
        raise Forbidden(message, "settings.role_arn")


@audit.state_of.register
def _audited(connection: Connection) -> audit.State:
    state = document_of(connection)
    for place in state.pop("secrets_set"):
        part, key = place.split(".")
        state[place] = audit.Hidden(getattr(connection, part)[key])
    return state


def _to_store(kind: str, given: dict[str, Any], stored: dict[str, Any] | None) -> dict[str, Any]:
    settings = KINDS[kind].replacing(stored, given)
    if isinstance(settings, FolderSettings):
        settings.path = str(checked_folder(settings.path, settings.writable))
    if isinstance(settings, SqlAlchemySettings) and settings.file:
        file = Path(settings.file).resolve()
        settings.url = f"{SQLITE}{checked_folder(str(file.parent), settings.writable, 'url') / file.name}"
    values = {"kind": kind} | settings.model_dump()
    for key in settings.secret_keys:
        if stored and stored[key] and given.get(key) is None:
            if moved := settings.redirections(stored):
                message = f"A stored secret is sent only where it was meant for, and `{moved[0]}` has changed."
                raise Invalid(message, key, hint="Enter it again.")
            values[key] = stored[key]
    return values


@transaction.atomic
def delete_connection(user: User, project: str, name: str) -> None:
    delete_resource(user, load(Connection, user, project, name, Role.OWNER))


def try_connection(user: User, project: str, name: str, *, production: bool = True) -> Verdict:
    """Log in and look, from a confined process on this machine. It writes nothing."""
    connection = load(Connection, user, project, name, Role.EDITOR)
    entry = "transformations.connections.drivers.probe:probe"
    try:
        return Verdict.model_validate(call_with(connection, entry, TEST_SECONDS, production=production, what="test"))
    except Invalid as refusal:
        return Verdict(ok=False, message=str(refusal))
