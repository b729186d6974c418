"""Calls the entry functions in a process of their own, as the launcher does."""

import json
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[3]
CALLER = """
import json, pkgutil, sys
result = pkgutil.resolve_name(sys.argv[1])(json.loads(sys.argv[2]))
print(json.dumps(result))
"""


def python(code, *arguments, path=()):
    environment = {key: value for key, value in os.environ.items() if not key.startswith("SPARK_")}
    environment["PYTHONPATH"] = os.pathsep.join(map(str, [ROOT, *path]))
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)


def start(function, request, path=()):
    return python(CALLER, function, request.model_dump_json(), path=path)


def finish(process):
    """What the process printed, and its last line as JSON."""
    try:
        *log, result = process.communicate(timeout=200)[0].splitlines()
    finally:
        process.kill()
    assert process.returncode == 0
    return log, json.loads(result)
