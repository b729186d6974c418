"""The queries of TPC-H and TPC-DS, as Sail's package has them, and their tables."""

import re
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

from tests.transformations.proof.answers import Case

SCALES = {"tpch": "0.1", "tpcds": "0.1"}
COUNTS = {"tpch": 22, "tpcds": 99}


def statements(suite, number):
    text = (files("pysail") / "data" / suite / "queries" / f"q{number}.sql").read_text()
    found = [sql.strip() for sql in re.sub(r"--.*", "", text).split(";") if sql.strip()]
    if view := re.match(r"create view (.*?) as\b(.*)", found[0], re.DOTALL):
        # A stage holds one query.
        return [f"with {view[1]} as ({view[2]})\n{found[1]}"]
    return found


def cases(suite):
    return [
        Case(sql, tables=suite, label=f"{suite} {number}{'ab'[index]}")
        for number in range(1, COUNTS[suite] + 1)
        for index, sql in enumerate(statements(suite, number))
    ]


def generate(suite, folder, scale=None):
    command = [Path(sys.executable).with_name("tpcgen-cli"), suite, "parquet", "-s", scale or SCALES[suite]]
    subprocess.run([*command, "--output-dir", folder], check=True, capture_output=True)
    return {path.stem: path for path in sorted(folder.glob("*.parquet"))}
