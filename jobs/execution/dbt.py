"""Running a dbt job. Its models and sources become outside tables, and its tests their checks."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

from django.db import transaction
from pydantic import BaseModel, ValidationError

from jobs.definitions import graph, tables
from jobs.definitions.documents import Dbt
from jobs.definitions.models import Port
from jobs.execution.code_jobs import code_run_of
from jobs.execution.sandbox import Product, Sandbox
from jobs.execution.spark import Spark
from jobs.runs.models import Attempt, Run
from jobs.runs.outcome import Checked, Load
from jobs.runtime import dbt_driver
from jobs.runtime.code import StepFailed, run_code
from jobsite.core import handover
from jobsite.core.database import persevere, storable
from jobsite.core.documents import MAIN
from jobsite.core.faults import Conflict, Fault, Invalid, Refusal
from transformations.checks import Check, Examination, Finding, Status
from transformations.connections.models import Connection
from transformations.datasets import check_results, outside
from transformations.datasets.models import Dataset

# 1.12 fetches a part of itself from outside the package index.
REQUIREMENTS = ["dbt-core>=1.10,<1.12", "dbt-postgres"]
LARGEST_ACCOUNT = 256 * 2**20
MOST_SAMPLES = 20
ACCOUNT = "dbt-account.json"
GOOD = ("success", "pass", "warn", "no-op")
_CHECK_STATUSES: dict[str, Status] = {"pass": "passed", "warn": "warned", "fail": "failed", "error": "failed"}
# A survey connects to nothing.
_NOWHERE = {"host": "localhost", "port": 5432, "user": "nobody", "password": "", "tls": "disable"}


class Node(BaseModel):
    name: str
    kind: str
    description: str
    parents: list[str]
    """Of a test: the tables that it is about."""
    is_chosen: bool
    table: str = ""
    digest: str = ""

    @property
    def is_test(self) -> bool:
        return self.kind in dbt_driver.TESTS


class Result(BaseModel):
    id: str
    status: str = "skipped"
    seconds: float = 0
    message: str = ""
    failures: int = 0
    rows: int = 0
    query: str = ""


class Account(BaseModel):
    nodes: dict[str, Node] = {}
    due: list[str] = []
    results: list[Result] = []
    error: str = ""


def run_dbt(sandbox: Sandbox, _: Spark) -> Product:
    run, dbt = sandbox.run, sandbox.version.workflow.dbt
    assert dbt is not None
    connection = persevere(Connection.objects.filter(project=run.project_id, name=dbt.connection).first)
    if connection is None:
        raise Conflict(f"The connection `{dbt.connection}` was deleted.")
    earlier = persevere(partial(_earlier_try, sandbox))
    account = _account(sandbox, _request(sandbox, dbt, connection, earlier))
    found = {each.id: each for each in account.results}
    results = [each for each in account.results if each.id in account.nodes]
    results += [Result(id=key) for key in account.due if key not in found]
    product = Product({}, {}, {"dbt": _lines(account, results, earlier)}, _error(account, results))
    if account.nodes and (run.is_production or run.is_survey):
        known = persevere(partial(_register, sandbox, connection, account))
        product.loads = list(_loads(account, results, known))
        product.checked = _checked(account, results, known)
    return product


def _earlier_try(sandbox: Sandbox) -> Attempt | None:
    run = sandbox.run
    tries = Attempt.objects.filter(run__in=[run.pk, run.retry_of or 0], report__has_key="dbt").exclude(report__dbt=[])
    return tries.order_by("-pk").first()


def _request(sandbox: Sandbox, dbt: Dbt, connection: Connection, earlier: Attempt | None) -> dict[str, Any]:
    run, ports = sandbox.run, [port for port in sandbox.tables if port.node]
    is_real = run.is_production or run.is_survey
    times = {"logical_date": run.logical_date.isoformat(), "logical_time": run.logical_time.isoformat()}
    since = earlier.started_at if earlier else None
    inputs = Dataset.objects.filter(pk__in=[port.dataset_id for port in ports if not port.is_output])
    loaded = set(inputs.filter(head__created_at__gt=since).values_list("pk", flat=True)) if since else set()
    settings = sandbox.supplies.connections.get(dbt.connection)
    return dbt.model_dump() | {
        "connection": settings or _NOWHERE | {"database": connection.settings["database"]},
        # Even where development shares production's database, it does not share its tables.
        "schema": dbt.target_schema if is_real else f"{dbt.target_schema}_{_suffix(run)}",
        "target": "prod" if is_real else "dev",
        "vars": times | run.params,
        "is_survey": run.is_survey,
        "only": [port.node for port in ports if port.dataset_id in run.only] if run.only and is_real else None,
        "made": [port.node for port in ports if port.dataset.head_id],
        "done": _done(earlier.report["dbt"]) if earlier else {},
        "changed": [port.node for port in ports if port.dataset_id in loaded],
        "account": str(sandbox.workspace.scratch / ACCOUNT),
    }


def _suffix(run: Run) -> str:
    return "dev" if run.branch == MAIN else re.sub(r"\W", "_", run.branch)[:22]


def _done(lines: list[dict[str, Any]]) -> dict[str, str]:
    """With their digests. A model whose test has failed is made again, since that is how a test is mended."""
    doubted = {key for line in lines if line["status"] not in GOOD for key in line["tests"]}
    return {line["id"]: line["digest"] for line in lines if line["status"] in GOOD and line["id"] not in doubted}


def _account(sandbox: Sandbox, request: dict[str, Any]) -> Account:
    (folder := sandbox.workspace.scratch / "dbt").mkdir()
    (asked := folder / "request.json").write_text(json.dumps(request))
    described = code_run_of(sandbox)
    has_own_dbt = any(line.strip().lower().startswith(("dbt-", "dbt_", "-r")) for line in described.requirements)
    described = replace(
        described,
        code=Path(dbt_driver.__file__).read_text(),
        interpreter="python -P",
        requirements=[*described.requirements, *([] if has_own_dbt else REQUIREMENTS)],
        base=replace(described.base, env={**described.base.env, "JOBSITE_DBT_REQUEST": str(asked)}),
    )
    try:
        run_code(described, sandbox.launch, sandbox.note_commit)
        left = json.loads(handover.left_in(sandbox.workspace.scratch, ACCOUNT, LARGEST_ACCOUNT))
        account = Account.model_validate(left)
    except StepFailed as failure:
        raise Invalid(str(failure)) from None
    except (ValueError, ValidationError):
        raise Invalid("dbt left no account of what it did.") from None
    mask = sandbox.masker.mask_text
    account.error = mask(account.error)
    for node in account.nodes.values():
        node.description = storable(mask(node.description))
    for result in account.results:
        result.message, result.query = storable(mask(result.message)), mask(result.query).replace("\0", "")
    return account


def _lines(account: Account, results: list[Result], earlier: Attempt | None) -> list[dict[str, Any]]:
    """For the run's page and for a retry. What an earlier try has done still counts."""
    lines = [
        result.model_dump(exclude={"query", "rows"})
        | node.model_dump(include={"name", "kind", "digest"})
        | {"tests": node.parents if node.is_test and result.status != "skipped" else []}
        for result in results
        for node in [account.nodes[result.id]]
    ]
    if not (earlier and account.nodes):
        return lines
    ran = {result.id for result in results}
    before = (line for line in earlier.report["dbt"] if line["status"] in GOOD and line["id"] not in ran)
    return [*(line | {"is_earlier": True} for line in before if line["id"] in account.nodes), *lines]


def _error(account: Account, results: list[Result]) -> Fault | None:
    if account.error:
        return Fault(f"dbt: {account.error}")
    undone = [each for each in results if each.status not in GOOD]
    if not undone:
        return None
    failed = [each for each in undone if each.status != "skipped"] or undone
    named = [
        f"the {account.nodes[each.id].kind.replace('_', ' ')} `{account.nodes[each.id].name}`"
        + (f" ({each.failures:,} row{'s' * (each.failures > 1)})" if each.failures else "")
        for each in failed[:10]
    ]
    more = f" and {len(failed) - 10:,} more" if failed[10:] else ""
    skipped = f" {len(undone) - len(failed):,} that depend on it did not run." if len(undone) > len(failed) else ""
    cause = f" {failed[0].message}" if failed[0].status == "error" else ""
    return Fault(f"dbt failed at {', '.join(named)}{more}.{skipped}{cause}")


@transaction.atomic
def _register(sandbox: Sandbox, connection: Connection, account: Account) -> dict[str, Dataset]:
    """The project's tables, by dbt's ids. They become the version's ports."""
    graph.lock_graph()
    nodes, version = {key: node for key, node in account.nodes.items() if node.table}, sandbox.version
    known = {key: outside.registered(connection, node.table) for key, node in nodes.items()}
    queries = dict(version.ports.exclude(query="").values_list("node", "query"))
    queries |= {each.id: each.query for each in account.results if each.query and each.status in GOOD}
    made = {known[key] for key, node in nodes.items() if node.is_chosen}
    ports = [
        Port(dataset=known[key], is_output=node.is_chosen, node=key, query=queries.get(key, ""))
        for key, node in nodes.items()
        if node.is_chosen or known[key] not in made
    ]
    for port in ports:
        port.made_from = [known[key].pk for key in nodes[port.node].parents] if port.is_output else None
    tables.replace_found(version, ports)
    if sandbox.run.branch == MAIN:
        _describe(account, known)
    return known


def _describe(account: Account, known: dict[str, Dataset]) -> None:
    tests = defaultdict(list)
    for node in account.nodes.values():
        for key in node.parents if node.is_test else ():
            tests[key].append(node.name)
    for key, dataset in known.items():
        node = account.nodes[key]
        if node.description and (dataset.is_found or not dataset.description):
            Dataset.objects.filter(pk=dataset.pk).update(description=node.description[:2000])
        if node.is_chosen:
            check_results.keep_only(dataset, check_results.Source.DBT, tests[key])


def _loads(account: Account, results: list[Result], known: dict[str, Dataset]) -> Iterator[Load]:
    """Parents first. A model whose test has failed, or has not run, must start nothing."""
    doubted = {
        key
        for each in results
        if each.status not in GOOD and (node := account.nodes[each.id]).is_test
        for key in node.parents
    }
    made = {each.id: each for each in results if each.status in GOOD and each.id in known and each.id not in doubted}
    order = TopologicalSorter({key: account.nodes[key].parents for key in made}).static_order()
    return (Load(known[key], made[key].rows) for key in order if key in made)


def _checked(account: Account, results: list[Result], known: dict[str, Dataset]) -> list[Checked]:
    findings: dict[Dataset, list[Finding]] = defaultdict(list)
    failing: list[tuple[Finding, Dataset, str]] = []
    for result in results:
        node = account.nodes[result.id]
        if node.is_test and (status := _CHECK_STATUSES.get(result.status)):
            finding = Finding(name=node.name, status=status, failing_count=result.failures, message=result.message)
            for dataset in (tested := [known[key] for key in node.parents if key in known]):
                findings[dataset].append(finding)
            failing += [(finding, tested[0], result.query)] if tested and result.failures and result.query else []
    with suppress(Refusal, ValidationError):
        _add_samples(failing[:MOST_SAMPLES])
    return [Checked(dataset, check_results.Source.DBT, found, is_all=False) for dataset, found in findings.items()]


def _add_samples(failing: list[tuple[Finding, Dataset, str]]) -> None:
    asked = [(dataset, Examination(checks=[Check(name="test", failing_rows=query)])) for _, dataset, query in failing]
    for (finding, _, _), look in zip(failing, outside.look_at(asked) if asked else (), strict=True):
        finding.sample = look.findings[0].sample
