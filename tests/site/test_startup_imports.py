import subprocess
import sys

import pytest

LOAD = """
import sys, django
django.setup()
from django.urls import reverse
from jobsite.site.commands import parts
reverse("health"), parts.subject_modules("tasks")
print(*sys.modules)
"""


@pytest.mark.long
def test_no_data_library_is_loaded_before_the_site_forks():
    """They would cost every process memory, and their threads do not survive a fork."""
    command = [sys.executable, "-c", LOAD]
    loaded = set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())
    assert "jobs.execution.tasks" in loaded
    assert not loaded & {"pyarrow", "numpy", "pandas", "polars", "duckdb", "pyspark"}
