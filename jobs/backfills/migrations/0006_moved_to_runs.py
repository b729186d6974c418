from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("backfills", "0005_table_of_runs"), ("builds", "0004_backfill")]

    operations = [migrations.SeparateDatabaseAndState(state_operations=[migrations.DeleteModel("Backfill")])]
