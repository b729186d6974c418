"""A queued task names its function by dotted path, and may be taken by a later version than the one that queued it."""

import ast
import inspect
from importlib import import_module
from pathlib import Path

import pytest
from django.utils.module_loading import import_string

ROOT = Path(__file__).parents[3]
# With their numbers of arguments. Never change or remove a line: a migration says where a function has moved.
STORED = {
    "jobs.runs.tasks.execute_run": 1,
    "jobs.runs.children.advance_parent": 1,
    "jobs.runs.waits.look": 1,
    "jobs.runs.waits.mail_approver": 2,
    "jobsite.core.accounts.passwords.mail_reset_links": 1,
    "jobsite.core.alerts.tasks.deliver": 2,
    "jobsite.site.retention.tasks.sweep_machine": 0,
    "jobsite.site.retention.tasks.work": 0,
    "schedules.definitions.watching.poll_on_worker": 2,
    "transformations.datasets.duties.check": 2,
    "transformations.logstores.compaction.compact": 1,
    "transformations.logstores.upkeep.do_round": 2,
    "transformations.logstores.upkeep.expire": 1,
    "transformations.logstores.upkeep.remove_folder": 1,
    "transformations.logstores.upkeep.sweep": 1,
    "transformations.logstores.word_index.extend": 2,
    "transformations.streams.turns.resend": 3,
    "transformations.streams.turns.review": 1,
    "transformations.streams.turns.work": 2,
}
MOVED = import_module("jobsite.core.workers.migrations.0004_paths_of_tasks").MOVED


def _queued_paths():
    files = (
        file for layer in ("jobsite", "transformations", "jobs", "schedules") for file in (ROOT / layer).rglob("*.py")
    )
    for file in files:
        name = ".".join(file.relative_to(ROOT).with_suffix("").parts)
        if "enqueue" not in (source := file.read_text()) or name == "jobsite.core.workers.broker":
            continue
        for node in ast.walk(ast.parse(source)):
            called = ast.unparse(node.func).rpartition(".")[2] if isinstance(node, ast.Call) else None
            if called in ("enqueue", "enqueue_each"):
                task = eval(ast.unparse(node.args[1]), vars(import_module(name)))
                yield task if isinstance(task, str) else f"{task.__module__}.{task.__name__}"


@pytest.mark.parametrize(("path", "arguments"), STORED.items())
def test_a_task_that_may_be_in_a_queue_can_still_be_called(path, arguments):
    inspect.signature(import_string(MOVED.get(path, path))).bind(*range(arguments))


def test_every_task_that_is_queued_is_listed():
    queued = set(_queued_paths())
    assert "jobs.execution.tasks.execute_run" in queued
    assert queued <= {MOVED.get(path, path) for path in STORED}
