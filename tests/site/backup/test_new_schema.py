from django.contrib.contenttypes.models import ContentType
from django.db import connection

from jobsite.core.database import fetch
from jobsite.site.backup.new_schema import create_schema
from jobsite.site.backup.upgrades import applied_migrations, is_behind

# Without the names that Django makes up, which keep what a table or column was called at first.
SHAPE = r"""
    SELECT table_name, concat_ws(' ', column_name, udt_name, character_maximum_length, is_nullable, column_default,
        is_identity, collation_name, generation_expression)
    FROM information_schema.columns WHERE table_schema = current_schema
        -- Django's own models and migrations disagree on this one's width.
        AND (table_name, column_name) <> ('auth_group_permissions', 'id')
    UNION ALL SELECT conrelid::regclass::text, pg_get_constraintdef(oid) FROM pg_constraint
    WHERE connamespace = current_schema::regnamespace
    UNION ALL SELECT tablename, regexp_replace(indexdef, 'INDEX \S+ ON \S+', '') FROM pg_indexes
    WHERE schemaname = current_schema
    UNION ALL SELECT event_object_table, concat_ws(' ', action_timing, event_manipulation, action_statement)
    FROM information_schema.triggers WHERE trigger_schema = current_schema
    UNION ALL SELECT proname, prosrc FROM pg_proc WHERE pronamespace = current_schema::regnamespace
"""


def described():
    tables = connection.introspection.table_names()
    filled = [table for table in tables if fetch(f"SELECT 1 FROM {table} LIMIT 1")]
    return sorted(fetch(SHAPE)), applied_migrations(), filled


def test_a_new_site_gets_the_tables_and_rows_that_the_migrations_would_give_it(db, request):
    request.addfinalizer(ContentType.objects.clear_cache)
    migrated = described()
    connection.cursor().execute("CREATE SCHEMA new_site; SET LOCAL search_path = new_site")
    assert described() == ([], [], [])

    create_schema()

    assert described() == migrated
    assert not is_behind()
