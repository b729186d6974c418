from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("backfills", "0004_periods"), ("builds", "0003_periods")]

    operations = [migrations.AlterModelTable("backfill", "runs_backfill")]
