from typing import Any

from django.db import migrations


def note_text(apps: Any, schema_editor: Any) -> None:
    """A pipeline whose types were not recorded got its files' amounts as text, and may rely on that."""
    Version = apps.get_model("definitions", "Version")
    reading_files = Version.objects.filter(shown_types={}, workflow_json__stages__contains=[{"type": "read_file"}])
    for key, workflow in reading_files.values_list("pk", "workflow_json").iterator():
        types = {stage["name"]: {"*": "string"} for stage in workflow["stages"] if stage["type"] == "read_file"}
        Version.objects.filter(pk=key).update(shown_types=types)


class Migration(migrations.Migration):
    dependencies = [("definitions", "0006_version_runs_as")]

    operations = [migrations.RunPython(note_text, migrations.RunPython.noop)]
