from typing import Any

from django.core.signing import BadSignature
from django.db import migrations
from django_q.signing import SignedPackage

MOVED = {
    "jobs.runs.tasks.execute_run": "jobs.execution.tasks.execute_run",
    "schedules.definitions.watching.poll_on_worker": "schedules.scheduler.file_watches.poll_on_worker",
}


def follow_moves(apps: Any, _: Any) -> None:
    for row in apps.get_model("django_q", "OrmQ").objects.iterator():
        try:
            task = SignedPackage.loads(row.payload)
        except BadSignature:  # no worker would run it either
            continue
        if task["func"] in MOVED:
            row.payload = SignedPackage.dumps(task | {"func": MOVED[task["func"]]})
            row.save(update_fields=["payload"])


class Migration(migrations.Migration):
    dependencies = [("workers", "0003_encrypt_spark_settings"), ("django_q", "0007_ormq")]

    operations = [migrations.RunPython(follow_moves, migrations.RunPython.noop)]
