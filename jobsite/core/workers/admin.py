from importlib import import_module

from django.contrib import admin
from django_q.models import Failure, OrmQ, Schedule, Success

from jobsite.core.web.admin import ReadOnlyAdmin, deletion
from jobsite.core.workers import pools
from jobsite.core.workers.models import NodePool, Share, Ticket, Worker

# Jobsite keeps its own schedules and results, and django-q2's pages could queue any function.
import_module("django_q.admin")
admin.site.unregister([Schedule, Success, Failure, OrmQ])


@admin.register(NodePool)
class NodePoolAdmin(ReadOnlyAdmin):
    list_display = ["name", "display_name", "all_projects", "trusted", "updated_at"]
    list_filter = ["all_projects", "trusted"]
    search_fields = ["name", "display_name"]
    fields = ["name", "display_name", "all_projects", "trusted", "updated_at", "description", "projects", "rid"]
    actions = [deletion(lambda user, pool: pools.delete_pool(user, pool.name))]


@admin.register(Worker)
class WorkerAdmin(ReadOnlyAdmin):
    list_display = ["host", "pid", "pool", "slots", "memory_mb", "confined", "started_at", "seen_at"]
    list_filter = ["pool", "confined", "seen_at"]
    search_fields = ["host"]


@admin.register(OrmQ)
class QueuedTaskAdmin(ReadOnlyAdmin):
    list_display = ["id", "key", "func", "lock"]
    list_filter = ["key"]
    search_fields = ["key"]
    fields = ["id", "key", "func", "lock"]


@admin.register(Ticket)
class TicketAdmin(ReadOnlyAdmin):
    list_display = ["task_id", "run", "project", "job", "priority", "slot", "taken_at"]
    list_filter = ["taken_at"]
    search_fields = ["run", "job"]


@admin.register(Share)
class ShareAdmin(ReadOnlyAdmin):
    list_display = ["owner", "pool", "used"]
    list_filter = ["pool"]
    search_fields = ["owner"]
