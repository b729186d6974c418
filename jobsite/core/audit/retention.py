from django.conf import settings
from django.contrib.admin.models import LogEntry
from django.db import connection
from django.db.models import QuerySet

from jobsite.core.audit.models import Entry
from jobsite.core.retention import Sweep


def old_entries(sweep: Sweep) -> QuerySet[Entry]:
    return Entry.objects.filter(at__lt=sweep.before(settings.KEEP_AUDIT_DAYS))


def remove_entries(entries: QuerySet[Entry]) -> None:
    """The table's trigger lets a deletion through only while this is set."""
    with connection.cursor() as cursor:
        cursor.execute("SET LOCAL jobsite.audit_retention = on")
        entries.delete()
        cursor.execute("SET LOCAL jobsite.audit_retention = off")


def old_admin_entries(sweep: Sweep) -> QuerySet[LogEntry]:
    return LogEntry.objects.filter(action_time__lt=sweep.before(settings.KEEP_AUDIT_DAYS))
