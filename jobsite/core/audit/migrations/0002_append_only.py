from django.db import migrations

GUARD = """
    CREATE FUNCTION audit_refuse() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
        RAISE integrity_constraint_violation USING MESSAGE = 'Audit entries cannot be changed or deleted.';
    END $$;
    CREATE TRIGGER append_only BEFORE UPDATE OR DELETE ON audit_entry EXECUTE FUNCTION audit_refuse();
"""


class Migration(migrations.Migration):
    dependencies = [("audit", "0001_initial")]
    operations = [migrations.RunSQL([GUARD], "DROP FUNCTION audit_refuse CASCADE")]
