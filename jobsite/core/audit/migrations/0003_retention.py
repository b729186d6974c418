from django.db import migrations

GUARD = """
    CREATE OR REPLACE FUNCTION audit_refuse() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
        IF TG_OP = 'DELETE' AND current_setting('jobsite.audit_retention', true) = 'on' THEN
            RETURN NULL;
        END IF;
        RAISE integrity_constraint_violation USING MESSAGE = 'Audit entries cannot be changed or deleted.';
    END $$;
"""


class Migration(migrations.Migration):
    dependencies = [("audit", "0002_append_only")]
    operations = [migrations.RunSQL([GUARD], migrations.RunSQL.noop)]
