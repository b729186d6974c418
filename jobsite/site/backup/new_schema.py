"""The tables of a new site, made from the models. Replaying every migration would take most of a first start."""

from django.apps import apps
from django.core.management.sql import emit_post_migrate_signal
from django.db import connection, transaction
from django.db.migrations import RunSQL
from django.db.migrations.executor import MigrationExecutor


@transaction.atomic
def create_schema() -> None:
    executor = MigrationExecutor(connection)
    plan = [migration for migration, _ in executor.migration_plan(executor.loader.graph.leaf_nodes())]
    with connection.schema_editor() as editor:
        for model in apps.get_models():
            if model._meta.managed and not model._meta.proxy:
                editor.create_model(model)
    # What models cannot say, such as triggers. SQL that only carries rows over is marked `elidable`.
    with connection.schema_editor() as editor:
        for migration in plan:
            for operation in migration.operations:
                if isinstance(operation, RunSQL) and not operation.elidable:
                    operation.database_forwards(migration.app_label, editor, None, None)  # type: ignore[arg-type]
            executor.record_migration(migration)  # type: ignore[call-arg, arg-type]  # The stubs are of Django 6.
    executor.check_replacements()
    emit_post_migrate_signal(0, False, connection.alias, apps=apps, plan=[])
