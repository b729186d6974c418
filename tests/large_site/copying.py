"""Many rows from one that the product wrote, so that a column which is not named here gets a valid value."""

from contextlib import contextmanager

from django.db import connection

from jobsite.core.access.models import Resource


def execute(sql):
    with connection.cursor() as cursor:
        cursor.execute(sql)
        return cursor.fetchall() if cursor.description else None


def numbers(count):
    return f"generate_series(0, {count - 1}) n"


def copy(row, source, model=None, **columns):
    """One copy of `row` for each row of `source`. `columns` are SQL, in which the original is `o`."""
    meta = (model or type(row))._meta
    kept = {field.column: f'o."{field.column}"' for field in meta.local_concrete_fields if not field.primary_key}
    values = kept | columns
    names = ", ".join(f'"{name}"' for name in values)
    original = f"(SELECT * FROM {meta.db_table} WHERE {meta.pk.column} = {row.pk}) o"
    execute(
        f"INSERT INTO {meta.db_table} ({names}) SELECT {', '.join(map(str, values.values()))} FROM {original}, {source}"
    )


def copy_resource(resource, count, first_id, project="o.project_id", **columns):
    """The copies are named after their kind, as `job-0`."""
    key, name = f"{first_id} + n", f"'{resource.kind}-' || n"
    texts = {"name": name, "display_name": "''", "description": f"'What ' || {name} || ' is for.'"}
    copy(resource, numbers(count), Resource, id=key, uuid="gen_random_uuid()", project_id=project, **texts)
    copy(resource, numbers(count), **{resource._meta.pk.column: key}, **columns)


def replaced(column, **texts):
    """The original's JSON, with each of these texts replaced by the value of some SQL."""
    value = f"o.{column}::text"
    for text, sql in texts.items():
        value = f"replace({value}, '{text}', ({sql})::text)"
    return f"{value}::jsonb"


@contextmanager
def indexed_afterwards(*models):
    """Building an index is several times quicker than adding to it."""
    tables = ", ".join(f"'{model._meta.db_table}'::regclass" for model in models)
    indexes = execute(f"""
        SELECT indexrelid::regclass::text, pg_get_indexdef(indexrelid) FROM pg_index
        WHERE indrelid IN ({tables}) AND indexrelid NOT IN (SELECT conindid FROM pg_constraint)
    """)
    execute(f"DROP INDEX {', '.join(name for name, _ in indexes)}")
    for model in models:
        # This moves the table to a new file, which a rollback removes whole. Dead rows would slow later tests.
        execute(f"CLUSTER {model._meta.db_table} USING {model._meta.db_table}_pkey")
    yield
    for _, definition in indexes:
        execute(definition)
