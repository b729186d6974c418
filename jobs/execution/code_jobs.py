"""Running a Python, PySpark or Script Executor job."""

import re
from dataclasses import replace
from pathlib import Path

from django.conf import settings

from jobs.definitions import arguments
from jobs.definitions.checks import git_source
from jobs.definitions.documents import STRICT_BASH
from jobs.execution.outputs import converted_outputs
from jobs.execution.sandbox import Product, Sandbox
from jobs.execution.spark import Spark
from jobs.runtime import git
from jobs.runtime.code import CodeRun, StepFailed, run_code
from jobs.runtime.run import Skipped, describe
from jobs.workspaces.folders import folder_name
from jobsite.core.faults import Invalid
from transformations.pipelines.protocol import CHOSEN, WRITE_EVENTS
from transformations.pipelines.wiring import LogstoreRead

ALWAYS_SPARK = "PySpark code always runs on Apache Spark"
# A secret is a variable, and a Java that already runs would not get it.
_READ_BY_JAVA = re.compile(r"(_?JAVA|JDK|SPARK|PYSPARK|HADOOP|AWS|AZURE|GOOGLE)_")


def run_code_job(sandbox: Sandbox, spark: Spark) -> Product:
    workflow, run = sandbox.version.workflow, sandbox.run
    if workflow.type == "pyspark":
        spark.provide(
            CHOSEN if workflow.engine == "spark" else ALWAYS_SPARK,
            read=[git.mirror_of(workflow.git.url, _cache(sandbox))] if workflow.git else [],
            cold=any(map(str.strip, workflow.requirements)) or any(map(_READ_BY_JAVA.match, workflow.secrets)),
        )
    described, supplies = code_run_of(sandbox), sandbox.supplies
    try:
        run_code(described, sandbox.launch, sandbox.note_commit, spark.launch if spark.is_provided else None)
    except Skipped:
        return Product({}, {}, is_skipped=True)
    except StepFailed as failure:
        raise Invalid(str(failure)) from None
    read = {
        each.key: supplies.logstores[each.key].position for each in sandbox.wiring.logstores if each.config.incremental
    }
    product = Product(converted_outputs(sandbox), supplies.stage_positions | read, loads=sandbox.declared_loads)
    if run.is_development:
        from jobs.execution.previews import preview_outputs

        product.report["previews"] = sandbox.masker.mask_json(preview_outputs(product.output_folders))
    return product


def code_run_of(sandbox: Sandbox) -> CodeRun:
    workflow, run, supplies = sandbox.version.workflow, sandbox.run, sandbox.supplies
    folders = {
        "input": {name: pinned.folder for name, pinned in supplies.inputs.items()},
        "logstore": {read.name: _write_events(sandbox, read) for read in sandbox.wiring.logstores},
        "output": sandbox.output_folders,
    }
    return CodeRun(
        type=workflow.type,  # type: ignore[arg-type]
        code=workflow.code or "",
        git=git_source(workflow, supplies.secrets),
        interpreter=workflow.interpreter.strip() or STRICT_BASH,
        arguments=arguments.words(workflow.arguments, sandbox.values, folders),
        requirements=workflow.requirements,
        params=run.params,
        secrets={name: supplies.secrets[name] for name in workflow.secrets},
        connections=supplies.connections,
        logical_time=run.logical_time,
        logical_date=run.logical_date,
        interval_start=run.interval_start,
        inputs=folders["input"],
        logstores=folders["logstore"],
        outputs=folders["output"],
        restarted_inputs=supplies.restarted_inputs,
        about=(sandbox.values.given or {})["run"],
        scratch=sandbox.workspace.scratch,
        cache=_cache(sandbox),
        local_git_folders=settings.LOCAL_GIT_FOLDERS,
        engine=sandbox.engine,
        base=sandbox.base_launch,
    )


def _cache(sandbox: Sandbox) -> Path:
    return settings.HOME.cache / str(sandbox.run.project_id)


def _write_events(sandbox: Sandbox, read: LogstoreRead) -> Path:
    """In a process of the run's, so that it counts against the run's memory and can be cancelled."""
    supply, folder = sandbox.supplies.logstores[read.key], sandbox.workspace.logstores / folder_name(read.name)
    folder.mkdir(parents=True)
    payload = {"supply": supply.model_dump(mode="json"), "folder": str(folder)}
    ended = sandbox.launch(
        replace(sandbox.base_launch, entry=WRITE_EVENTS, payload=payload, write=[folder, sandbox.workspace.scratch])
    )
    if not ended.ok or ended.result:
        raise Invalid(f"The Logstore `{read.name}` could not be read. {ended.result or describe(ended)}")
    return folder
