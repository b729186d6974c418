from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("system", "0001_initial")]

    operations = [
        migrations.AlterModelTable("clock", "system_clock"),
        migrations.RenameModel("Clock", "ClockProcess"),
        migrations.AlterModelOptions("clockprocess", {"verbose_name": "clock"}),
    ]
