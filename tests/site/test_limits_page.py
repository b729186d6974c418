"""docs/reference/limits.md has the code's numbers."""

import re
from pathlib import Path

import pytest
from django.conf import settings

from jobs.definitions import documents as jobs
from jobs.execution import handbacks, room
from jobs.runs import artifacts, bulk, children
from jobsite.core import faults, handover
from jobsite.core.teams import secrets
from jobsite.core.web import api, bodies
from jobsite.core.workers import short_work
from jobsite.site.as_code import api as apply
from jobsite.site.client import yaml_lines as yaml
from jobsite.site.startup import spare
from schedules.definitions import documents as schedules
from schedules.definitions.documents import MAX_SELECTED
from schedules.lineage import saved
from transformations import checks
from transformations.datasets import contents, downloads, excel
from transformations.files import leftovers, store
from transformations.logstores import actions as logstores
from transformations.logstores import intake, otlp
from transformations.pipelines import graph
from transformations.reader import delimited, source
from transformations.spl import formats, rule, syntax
from transformations.streams import documents as streams
from transformations.streams import preview
from transformations.workbench import answering, calls, queries, views
from transformations.workbench.saved import MOST_PINNED

PAGE = (Path(__file__).parents[2] / "docs/reference/limits.md").read_text()
UNITS = {"": 1, "KB": 2**10, "MB": 2**20}


def longest(field):
    return jobs.Workflow.model_fields[field].metadata[0].max_length


IN_CODE = {
    "A JSON document or a form": [settings.DATA_UPLOAD_MAX_MEMORY_SIZE],
    "Values in a document": [bodies.MOST_VALUES],
    "Nesting of a document": [bodies.DEEPEST_JSON],
    "Fields in a form": [settings.DATA_UPLOAD_MAX_NUMBER_FIELDS],
    "Faults listed in a reply": [faults.MOST_FAULTS],
    "Items in one page of a list": [api.MAX_LIMIT],
    "An upload": [settings.MAX_UPLOAD_BYTES],
    "A path": [leftovers.LONGEST_PATH, store.LONGEST_NAME],
    "Files that a run leaves in one output": [leftovers.MOST_FILES],
    "A table in a file": [source.MOST_COLUMNS, source.LONGEST_ROW, delimited.LONGEST_QUOTE],
    "A download as Excel": [
        downloads.MOST_EXCEL_ROWS,
        downloads.MOST_EXCEL_COLUMNS,
        downloads.MOST_EXCEL_CELLS,
        excel.LONGEST_TEXT,
    ],
    "A post of lines": [intake.LARGEST_POST],
    "An uploaded file of lines": [settings.MAX_UPLOAD_BYTES],
    "A line": [intake.LONGEST_LINE],
    "A JSON array or object": [intake.LARGEST_DOCUMENT],
    "Nesting of an event": [formats.DEEPEST_EVENT],
    "An OTLP request": [otlp.LARGEST_MESSAGE, otlp.MOST_RECORDS, otlp.DEEPEST_MESSAGE, otlp.MOST_JSON_VALUES],
    "Shards of a Logstore": [logstores.MOST_SHARDS],
    "A rule": [syntax.LONGEST_RULE, rule.MOST_STAGES],
    "Events in a preview": [preview.MOST_EVENTS],
    "Destinations of a transformation job": [streams.MOST_DESTINATIONS],
    "Failed events of a transformation job, compressed": [settings.MAX_FAILED_EVENTS_BYTES],
    "Inline code": [jobs.MAX_CODE_CHARACTERS],
    "Parameters": [jobs.MAX_PARAMS_BYTES],
    "Nesting of a parameter or a stage's setting": [jobs.DEEPEST_VALUE],
    "Stages, also in a draft": [graph.MOST_STAGES],
    "Inputs, outputs and requirements": [longest("inputs"), longest("outputs"), longest("requirements")],
    "A secret": [secrets.MAX_VALUE_BYTES],
    "An attempt's log": [settings.MAX_LOG_BYTES],
    "Files that a run keeps": [artifacts.MOST_FILES, artifacts.MOST_BYTES],
    "A result, and a state": [handover.LARGEST_VALUE, handbacks.DEEPEST],
    "Items of a `for_each`": [jobs.MOST_ITEMS, jobs.MAX_PARAMS_BYTES],
    "The results of a run's children together": [children.LARGEST_RESULTS],
    "Queued runs of one job, and again as many in its backfills": [settings.MAX_QUEUED_RUNS],
    "Runs cancelled, or run again, at once": [*bulk.MOST.values()],
    "Runs in a backfill, or periods' steps in a build": [settings.MAX_BACKFILL_RUNS],
    "Waiting ticks of one job": [settings.MAX_WAITING_TICKS],
    "Missed ticks that are caught up": [settings.MAX_CAUGHT_UP_TICKS],
    "Conditions in one `all` or `any`": [schedules.MAX_CONDITIONS, schedules.MAX_DEPTH],
    "Datasets or jobs in one list of a build": [MAX_SELECTED],
    "Nodes in a saved graph": [saved.MAX_NODES],
    "Rows in a chart": [views.CHART_ROWS],
    "Queries pinned to an overview": [MOST_PINNED],
    "A query, a profile or a comparison": [
        calls.QUERY_SECONDS,
        calls.QUERY_MEMORY_MB * UNITS["MB"],
        calls.QUERY_DISK_MB * UNITS["MB"],
    ],
    "An answer, unless it is downloaded": [
        queries.MOST_ROWS,
        answering.MOST_ANSWER_BYTES,
    ],
    "Checks": [checks.MOST_CHECKS, checks.MOST_VALUES],
    "One page of rows": [contents.MOST_REPLY_BYTES],
    "A YAML file, with its aliases written out": [yaml.MAX_SIZE, yaml.MAX_DEPTH],
    "One apply": [apply.MAX_BODY_BYTES, apply.MOST_VALUES],
}


def numbers_in(text):
    found = re.findall(r"(\d[\d,]*) ?([KM]B)?", text)
    return [int(digits.replace(",", "")) * UNITS[unit] for digits, unit in found]


def test_the_table_has_the_numbers_of_the_code():
    rows = [line.split("|") for line in PAGE.partition("\n## ")[0].splitlines() if line.startswith("| ")][1:]
    assert {row[2].strip().partition(". ")[0]: numbers_in(row[3]) for row in rows} == IN_CODE


def test_so_has_the_part_on_a_full_disk():
    numbers = [
        number for number in numbers_in(PAGE.partition("\n## A full disk")[2]) if number != faults.DiskFull.status
    ]
    assert numbers == [2 * room.KEPT_LOG_BYTES, room.PATIENCE_SECONDS, spare.SPARE_BYTES, spare.NEEDED_BYTES]


def test_the_nesting_of_a_document_is_the_parsers_limit():
    def nested(depth):
        return b"[" * depth + b"0" + b"]" * depth

    assert bodies.parse_json(nested(bodies.DEEPEST_JSON))
    with pytest.raises(faults.Invalid, match="nested at most"):
        bodies.parse_json(nested(bodies.DEEPEST_JSON + 1))


def test_so_has_the_part_on_queries_checks_and_previews():
    part = PAGE.partition("\n## Queries")[2].partition("\n## ")[0]
    assert f"at most {short_work.MOST_PLACES}." in part and f"up to {short_work.WAIT_SECONDS} s" in part
