"""The kinds of object that a project's files hold, each tied to the actions behind its PUT and DELETE."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from django.db.models import QuerySet
from pydantic import Field

from jobs.definitions.documents import JobDocument
from jobs.definitions.models import Job, Version
from jobs.edits import actions as jobs
from jobs.edits.save import save_job
from jobsite.core.access.models import Project, Resource, Secret, User
from jobsite.core.access.resources import load
from jobsite.core.alerts import channels
from jobsite.core.alerts.documents import ChannelDocument
from jobsite.core.alerts.kinds import KINDS as CHANNEL_KINDS
from jobsite.core.alerts.models import Channel
from jobsite.core.alerts.policies import WITH_ALERTS
from jobsite.core.cron import AS_STORED
from jobsite.core.documents import MAIN, Document
from jobsite.core.faults import Fault
from jobsite.core.teams import secrets
from jobsite.site.as_code.yaml_text import plain
from schedules.definitions.documents import ScheduleDocument
from schedules.definitions.models import Schedule
from schedules.scheduler import actions as schedules
from schedules.scheduler.hidden_names import Sight
from transformations.connections import actions as connections
from transformations.connections.documents import PLAIN_KEYS, SETTINGS_KEYS, ConnectionDocument
from transformations.connections.drivers.settings import KINDS as CONNECTION_KINDS
from transformations.connections.drivers.settings import Settings, settings_from
from transformations.connections.models import Connection
from transformations.datasets import actions as datasets
from transformations.datasets.models import Dataset
from transformations.logstores import actions as logstores
from transformations.logstores.models import Logstore
from transformations.streams import actions as streams
from transformations.streams.documents import StreamDocument
from transformations.streams.models import Stream
from transformations.streams.unrouted import unrouted_warning
from transformations.workbench import saved as queries
from transformations.workbench.models import SavedQuery

NOTE = "Applied from files"


class ScheduleEntry(ScheduleDocument):
    read_only = ScheduleDocument.read_only - {"paused"}

    paused: bool | None = Field(None, description="False when created; left out, it keeps its value.")


@dataclass
class Stored:
    """An object as an export shows it, and its secret values by field."""

    row: Any
    document: dict[str, Any]
    secrets: dict[str, str | None] = field(default_factory=dict, repr=False)
    warning: Fault | None = None
    branch: str = MAIN
    # A job has added it, so files need no entry for it.
    is_implied: bool = False


@dataclass(frozen=True)
class Section:
    key: str
    model: type[Resource]
    document: type[Document]
    describe: Callable[..., Iterable[Stored]]
    put: Callable[..., object]
    delete: Callable[[User, str, str], object]
    secret_keys: tuple[str, ...] = ()
    # It is also set on the site alone, as by a button. Left out, it keeps its value.
    kept_key: str = ""

    @property
    def label(self) -> str:
        return str(self.model._meta.verbose_name)

    def stored(self, user: User, project: Project, branch: str = MAIN) -> dict[str, Stored]:
        """Those that the user may see, by name. Only jobs have branches."""
        rows = self.model.objects.permitted(user).filter(project=project)
        found = self.describe(user, project, rows, *[branch] * (self.model is Job))
        return {each.row.name: each for each in sorted(found, key=lambda each: each.row.name)}


def _fields(row: Resource, *keys: str) -> dict[str, Any]:
    return {key: getattr(row, key) for key in keys}


def _secrets(user: User, project: Project, rows: QuerySet[Secret]) -> Iterator[Stored]:
    for row in rows:
        document = secrets.SecretDocument(**_fields(row, "description", "same_in_development"))
        warning = Fault("It has no value yet, so runs that use it will fail.", hint=_how_to_set("value"))
        yield Stored(row, plain(document), _fields(row, "value", "development_value"), None if row.value else warning)


def _put_secret(user: User, project: str, name: str, document: secrets.SecretDocument) -> None:
    # As for every other kind, these go back to their defaults when they are left out.
    whole = document.model_copy(update=document.model_dump(include={"description", "same_in_development"}))
    secrets.put_secret(user, project, name, whole, value_may_follow=True)


def _channels(user: User, project: Project, rows: QuerySet[Channel]) -> Iterator[Stored]:
    for row in rows:
        stored = Stored(row, plain(ChannelDocument(**channels.channel_document(row))))
        stored.secrets = _fields(row, *channels.SECRET_KEYS)
        if CHANNEL_KINDS[row.service].lacks_url(row):
            stored.warning = Fault("It has no URL yet, so its alerts cannot be sent.", hint=_how_to_set("url"))
        yield stored


def _how_to_set(key: str) -> str:
    return f"Set it on the site, or add `{key}: ${{env:NAME}}`."


def plain_settings(settings: Settings) -> dict[str, Any]:
    return plain(settings) | settings.model_dump(include=set(settings.exported_keys))


def _connections(user: User, project: Project, rows: QuerySet[Connection]) -> Iterator[Stored]:
    for row in rows:
        document = plain(ConnectionDocument(kind=row.service, settings={}, **_fields(row, *PLAIN_KEYS)))
        stored, secret_keys = Stored(row, document), CONNECTION_KINDS[row.service].secret_keys
        for part in SETTINGS_KEYS:
            if settings := getattr(row, part):
                shown = plain_settings(settings_from(settings))
                document[part] = {key: value for key, value in shown.items() if key not in secret_keys}
                stored.secrets |= {f"{part}.{key}": settings[key] for key in secret_keys}
        yield stored


def _datasets(user: User, project: Project, rows: QuerySet[Dataset]) -> Iterator[Stored]:
    for row in rows.select_related("database"):
        yield Stored(row, plain(datasets.DatasetDocument(**datasets.document_of(row))), is_implied=row.is_found)


def _logstores(user: User, project: Project, rows: QuerySet[Logstore]) -> Iterator[Stored]:
    return (
        Stored(row, plain(logstores.LogstoreDocument(**logstores.document_of(row))))
        for row in rows.select_related(WITH_ALERTS)
    )


def _queries(user: User, project: Project, rows: QuerySet[SavedQuery]) -> Iterator[Stored]:
    return (Stored(row, plain(queries.QueryDocument(**queries.document_of(row)))) for row in rows)


def _jobs(user: User, project: Project, rows: QuerySet[Job], branch: str) -> Iterator[Stored]:
    """Not those that exist only on another branch."""
    in_force = Version.objects.in_force(branch).filter(job__project=project)
    heads = {head.job: head for head in in_force.values_list("job", "branch", "workflow_json", named=True)}
    for row in rows:
        if head := heads.get(row.pk):
            saved = row.settings_json | head.workflow_json | {"active": row.active or None}
            yield Stored(row, plain(JobDocument.model_validate(saved, context=AS_STORED)), branch=head.branch)


def _delete_job(user: User, project: str, name: str) -> None:
    jobs.delete_job(user, load(Job, user, project, name))


def _schedules(user: User, project: Project, rows: QuerySet[Schedule]) -> Iterator[Stored]:
    sight = Sight(user, [(project, row.document_json) for row in rows])
    for row in rows:
        if (seen := sight.document(project, row.document_json)) == row.document_json:
            seen = plain(ScheduleEntry.model_validate(seen | {"paused": row.paused or None}, context=AS_STORED))
        yield Stored(row, seen)


def _put_schedule(user: User, project: str, name: str, entry: ScheduleEntry) -> None:
    schedule = schedules.save_schedule(user, project, name, ScheduleDocument(**entry.model_dump()), note=NOTE)
    if entry.paused is not None:
        schedules.set_paused(schedule, entry.paused)


def _delete_schedule(user: User, project: str, name: str) -> None:
    schedules.delete_schedule(user, load(Schedule, user, project, name))


def _streams(user: User, project: Project, rows: QuerySet[Stream]) -> Iterator[Stored]:
    for row in rows.select_related(WITH_ALERTS):
        pending = f"It keeps its earlier settings until you {row.pending} it." if row.pending else ""
        message = f"{pending} {unrouted_warning(row.saved)}".strip()
        warning = Fault(message) if message else None
        yield Stored(row, plain(StreamDocument(**row.document | {"version": None})), warning=warning)


SECRETS = Section(
    "secrets",
    Secret,
    secrets.SecretDocument,
    _secrets,
    _put_secret,
    secrets.delete_secret,
    secret_keys=("value", "development_value"),
)
CHANNELS = Section(
    "channels",
    Channel,
    ChannelDocument,
    _channels,
    partial(channels.put_channel, url_may_follow=True),
    channels.delete_channel,
    secret_keys=channels.SECRET_KEYS,
    kept_key="tls",
)
CONNECTIONS = Section(
    "connections",
    Connection,
    ConnectionDocument,
    _connections,
    connections.put_connection,
    connections.delete_connection,
)
DATASETS = Section(
    "datasets", Dataset, datasets.DatasetDocument, _datasets, datasets.put_dataset, datasets.delete_dataset
)
LOGSTORES = Section(
    "logstores", Logstore, logstores.LogstoreDocument, _logstores, logstores.put_logstore, logstores.delete_logstore
)
QUERIES = Section("queries", SavedQuery, queries.QueryDocument, _queries, queries.put_query, queries.delete_query)
JOBS = Section(
    "jobs", Job, JobDocument, _jobs, partial(save_job, note=NOTE, in_batch=True), _delete_job, kept_key="active"
)
SCHEDULES = Section(
    "schedules", Schedule, ScheduleEntry, _schedules, _put_schedule, _delete_schedule, kept_key="paused"
)
STREAMS = Section("transformations", Stream, StreamDocument, _streams, streams.put_stream, streams.delete_stream)

# These name only each other. Among them is all that holds data or secret values.
FOUNDATIONS = (SECRETS, CHANNELS, CONNECTIONS, DATASETS, LOGSTORES, QUERIES)
SECTIONS = (*FOUNDATIONS, JOBS, SCHEDULES, STREAMS)
