"""Half of the jobs are in `sales`, in chains of five with a schedule each; the others are in projects of twenty.

Every fourth chain ends in an outside table, and a few more jobs write partitions.
"""

from dataclasses import dataclass

from django.contrib.auth.models import Group
from django.db import transaction

from jobs.definitions.models import Job
from jobsite.core.access.models import Grant, Project, Resource, Role, Use, User
from schedules.definitions.models import Schedule
from tests.cast import Api
from tests.large_site import contents, history
from tests.large_site.copying import copy, copy_resource, execute, numbers, replaced
from tests.large_site.history import CHAIN, DATASETS, JOBS, PROJECTS, SCHEDULES
from tests.site.furnished import NAMES

USERS = 10**9
# A guest of `sales`, with grants on some of its objects, directly and through a group, and on some small projects.
SCATTERED = "guest"


@dataclass(frozen=True)
class Size:
    jobs: int
    runs: int
    # The newest runs have attempts and dataset accesses, and builds, alerts and audit entries in proportion.
    detailed_runs: int
    users: int
    transactions: int
    daily_pairs: int


SMALL = Size(jobs=10, runs=200, detailed_runs=200, users=2, transactions=10, daily_pairs=1)
LARGE = Size(jobs=2000, runs=1_000_000, detailed_runs=1_000_000, users=200, transactions=10_000, daily_pairs=10)


@transaction.atomic
def grow(size):
    """On the furnished site."""
    sales = Project.objects.get(name="sales")
    job, schedule = _save_originals()
    contents.fill_dataset(size.transactions)
    _add_daily_jobs(size.daily_pairs)
    # Checking foreign keys would take longer than all the rest.
    execute("SET CONSTRAINTS ALL IMMEDIATE; SET LOCAL session_replication_role = replica")
    execute("SET LOCAL maintenance_work_mem = '256MB'; SELECT setseed(0.5)")
    copy_resource(sales, size.jobs // 20 + 1, PROJECTS)
    project = f"CASE WHEN n < {size.jobs // 2} THEN {sales.pk} ELSE {PROJECTS} + n / 20 END"
    _add_jobs(job, size.jobs, project)
    _add_schedules(schedule, size.jobs // CHAIN, project.replace("n ", f"n * {CHAIN} "))
    _add_users(size.users, sales)
    history.add(size)
    execute("SET LOCAL session_replication_role = DEFAULT; SET CONSTRAINTS ALL DEFERRED")


def _save_originals():
    api, yearly = Api(User.objects.get(username="admin")), {"cron": "0 3 1 1 *"}
    job = {"type": "python", "code": "pass", "inputs": ["upstream"], "outputs": ["downstream"], "schedule": yearly}
    for path, document in {
        "datasets/upstream": {},
        "jobs/original": job | {"active": True},
        "schedules/original": {"build": {"type": "full", "targets": ["downstream"]}, "trigger": yearly},
    }.items():
        reply = api.put(f"/projects/sales/{path}", document)
        assert reply.status_code == 200, reply.content
    return Job.objects.get(name="original"), Schedule.objects.get(name="original")


def _add_jobs(job, count, project):
    version = job.head()
    read, written = version.ports.order_by("is_output")
    copy_resource(written.dataset, count, DATASETS, project)
    contents.add_heads(count, DATASETS)
    outside = f"resource_ptr_id >= {DATASETS} AND resource_ptr_id % {4 * CHAIN} = {CHAIN - 1}"
    execute(f"""UPDATE datasets_dataset SET "table" = 'public.t' || resource_ptr_id WHERE {outside}""")
    copy_resource(job, count, JOBS, project, active="n % 9 <> 0", next_tick="CASE WHEN n % 9 <> 0 THEN o.next_tick END")
    workflow = replaced("workflow_json", upstream="'dataset-' || n - 1", downstream="'dataset-' || n")
    workflow = f"CASE n % {CHAIN} WHEN 0 THEN jsonb_set({workflow}, '{{inputs}}', '[]') ELSE {workflow} END"
    copy(version, numbers(count), id=f"{JOBS} + n", job_id=f"{JOBS} + n", workflow_json=workflow)
    for port, dataset, where in ((written, "n", ""), (read, "n - 1", f" WHERE n % {CHAIN} > 0")):
        source, key = numbers(count) + where, f"{DATASETS} + {dataset}"
        copy(port, source, version_id=f"{JOBS} + n", dataset_id=key, reference=f"'dataset-' || {dataset}")
        copy(Use.objects.first(), source, dependant_id=f"{JOBS} + n", resource_id=key)


def _add_daily_jobs(pairs):
    """Each second one reads the first one's day, and both hold a year."""
    api, daily = Api(User.objects.get(username="admin")), {"cron": "0 3 * * *"}
    for number in range(pairs):
        raw = {"schedule": daily}
        clean = {"inputs": [{"dataset": f"raw-{number}", "partition": "${logical_date}"}]}
        for name, more in ((f"raw-{number}", raw), (f"clean-{number}", clean)):
            job = {"type": "python", "code": "pass", "outputs": [{"dataset": name, "mode": "partition"}]}
            reply = api.put(f"/projects/sales/jobs/daily-{name}", job | more)
            assert reply.status_code == 200, reply.content
            contents.add_days(Job.objects.get(name=f"daily-{name}").head())


def _add_schedules(schedule, count, project):
    last = f"n * {CHAIN} + {CHAIN - 1}"
    document = replaced("document_json", downstream=f"'dataset-' || {last}")
    selection = f"jsonb_set(o.selection_json, '{{targets}}', jsonb_build_array({DATASETS} + {last}))"
    copy_resource(schedule, count, SCHEDULES, project, document_json=document, selection_json=selection)
    copy(schedule.versions.get(), numbers(count), schedule_id=f"{SCHEDULES} + n", document_json=document)


def _add_users(count, sales):
    copy(User.objects.get(username="viewer"), numbers(count), id=f"{USERS} + n", username="'user-' || n")
    scattered, group = User.objects.get(username=SCATTERED), Group.objects.get(name="analysts")
    scattered.groups.add(group)
    grant, grown = Grant.objects.filter(group=None).first(), f"access_resource r WHERE r.id >= {PROJECTS}"
    copy(grant, f"{grown} AND r.id % 11 = 1", resource_id="r.id", user_id=scattered.pk, role=Role.OPERATOR.value)
    copy(grant, f"{grown} AND r.id % 13 = 3", resource_id="r.id", user_id="NULL", group_id=group.pk, role=1)
    first_chain = ["schedule-0", *(f"{kind}-{number}" for kind in ("job", "dataset") for number in range(CHAIN))]
    for resource in Resource.objects.filter(project=sales, name__in=[*NAMES.values(), "clean-events", *first_chain]):
        Grant.objects.update_or_create(resource=resource, user=scattered, defaults={"role": Role.EDITOR})
    everyone = {"user_id": f"{USERS} + n", "role": "1 + n % 4"}
    copy(grant, f"{numbers(count)}, {grown} AND (r.id + n) % 50 = 0", resource_id="r.id", **everyone)
    copy(grant, f"{numbers(count)} WHERE n % 2 = 0", resource_id=sales.pk, **everyone)
