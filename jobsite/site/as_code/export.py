"""A project as one YAML file. Nothing in it depends on the site or the time."""

from django.db import connection, transaction

from jobs.definitions.models import Port, Version
from jobsite.core.access.models import Project, Use, User
from jobsite.core.access.resources import load_project
from jobsite.core.documents import MAIN
from jobsite.core.teams.projects import ProjectDocument
from jobsite.site.as_code.sections import DATASETS, JOBS, SECTIONS
from jobsite.site.as_code.yaml_text import as_text, plain
from jobsite.site.client.projects import SCHEMA_FILE
from jobsite.site.client.variables import with_variables_escaped

_HEADING = f"""\
# yaml-language-server: $schema={SCHEMA_FILE}
# `jobsite export --to FOLDER` saves that schema beside this file. Your site serves it at /api/v1/{SCHEMA_FILE}.
"""


def project_document(project: Project) -> dict[str, str]:
    return plain(ProjectDocument(display_name=project.display_name, description=project.description))


def export_project(user: User, name: str) -> str:
    """What the user may see of it, as of one instant."""
    is_first = not connection.in_atomic_block
    with transaction.atomic(), connection.cursor() as cursor:
        if is_first:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        project = load_project(user, name)
        stored = {section: section.stored(user, project) for section in SECTIONS}
        ports = Port.objects.filter(version__in=Version.objects.in_force(MAIN), is_output=True)
        producers = dict(ports.filter(dataset__project=project).values_list("dataset", "version__job"))
        named = set(Use.objects.filter(resource__project=project).values_list("resource", flat=True))
    # A job's outputs come with the job. So do the tables that it adds, but too late for whatever names them.
    jobs = {job.row.pk for job in stored[JOBS].values()}
    stored[DATASETS] = {
        key: each
        for key, each in stored[DATASETS].items()
        if (each.row.pk in named if each.is_implied else each.document or producers.get(each.row.pk) not in jobs)
    }
    parts = [_HEADING + as_text({"project": {"name": name} | project_document(project)})]
    parts += [
        as_text({section.key: {key: each.document for key, each in objects.items()}})
        for section, objects in stored.items()
        if objects
    ]
    return with_variables_escaped("---\n".join(parts))
