"""Every fault of a workflow that can be found before a run."""

import ast
import json
import re
import warnings
from collections.abc import Iterator

from django.conf import settings

from jobs.definitions.bindings import Bindings
from jobs.definitions.documents import Dbt, Workflow
from jobs.definitions.pipeline_checks import pipeline_faults
from jobs.runtime import git
from jobs.runtime.code import GitSource
from jobs.runtime.variables import variable_name
from jobsite.core.documents import default_of
from jobsite.core.faults import Fault
from transformations.pipelines.macros import TIME_FUNCTIONS
from transformations.pipelines.wiring import Wiring

# A parameter's value is never filled in. Other text in `${…}` may be a template that the job fills itself.
_UNFILLED = re.compile(rf"\$\{{\s*(env:|var:|secret\s*\(|({'|'.join(TIME_FUNCTIONS)})\s*(?=[(}}]))[^}}]*\}}")
# By type, the keys that it would ignore. They are refused, so that nobody believes they have an effect.
FOREIGN_KEYS = {
    "python": ["stages", "interpreter", "engine", "dbt"],
    "pyspark": ["stages", "interpreter", "dbt"],
    "script": ["stages", "engine"],
    "spark": [
        key for key in Workflow.model_fields if key not in ("type", "draft", "stages", "params", "engine", "for_each")
    ],
}


def faults_in(workflow: Workflow, bindings: Bindings) -> list[Fault]:
    """For a pipeline this starts a process."""
    own = own_faults(workflow, bindings.wiring)
    if workflow.type == "spark":
        return own + pipeline_faults(workflow, bindings)
    if workflow.dbt and (found := bindings.connections.get(workflow.dbt.connection)) and found.service != "postgresql":
        own.append(Fault(f"`{found.name}` is not a PostgreSQL connection.", "dbt.connection"))
    return [*bindings.wiring.faults, *bindings.missing, *bindings.wiring.flows.faults, *own]


def own_faults(workflow: Workflow, wiring: Wiring) -> list[Fault]:
    """Those that show without a site or an engine, beside the wiring's."""
    found = [
        Fault(f"A `{workflow.type}` job has no `{key}`.", key, hint="Leave it out.")
        for key in FOREIGN_KEYS[workflow.type]
        if getattr(workflow, key) != default_of(workflow, key)
    ]
    found += [*_unfilled_macros(workflow), *_flow_faults(workflow, wiring)]
    return found if workflow.type == "spark" else [*found, *_source_faults(workflow), *_clashing_variables(workflow)]


def _unfilled_macros(workflow: Workflow) -> Iterator[Fault]:
    plain: dict[str, object] = {"for_each.items": workflow.for_each and workflow.for_each.items}
    plain |= {f"params.{name}": value for name, value in workflow.params.items()}
    plain |= {f"git.{key}": value for key, value in workflow.git or ()} | {"requirements": workflow.requirements}
    for field, value in plain.items():
        if found := _UNFILLED.search(json.dumps(value)):
            hint = "In files, write `${var:NAME}`. For the time or a secret, use the macro or `ctx` where it is needed."
            yield Fault(f"`{found[0]}` would reach the job as plain text.", field, hint=hint)


def _flow_faults(workflow: Workflow, wiring: Wiring) -> Iterator[Fault]:
    for read in wiring.reads:
        if read.incremental and read.name in wiring.own_inputs:
            yield read.fault(f"The job writes `{read.name}`, so it cannot read only what is new there.")
    if not workflow.for_each:
        return
    if wiring.incremental:
        hint = "Read what is new in a job before it, or keep a key for each item in `ctx.state`."
        yield Fault("Children cannot share one position, so they cannot read only what is new.", "for_each", hint=hint)
    for stage in wiring.outside_sinks:
        message = f"`{stage}` writes outside the datasets, where the children's rows could not appear all together."
        yield Fault(message, "for_each", hint="Write a dataset, and have a job that follows load it.")


def git_source(workflow: Workflow, secrets: dict[str, str]) -> GitSource | None:
    if not (source := workflow.git):
        return None
    return GitSource(url=source.url, ref=source.ref, path=source.path, credential=secrets.get(source.secret or "", ""))


def _source_faults(workflow: Workflow) -> list[Fault]:
    code, source = workflow.code, git_source(workflow, {})
    found = git.faults(source, settings.LOCAL_GIT_FOLDERS) if source else []
    if workflow.dbt:
        return [*_dbt_faults(workflow, workflow.dbt), *found]
    if source and source.path:
        hint = "Without a file to run, the code runs in the checkout."
        both = Fault("A job runs its code or a file from Git, not both.", "code", hint=hint)
        return [both, *found] if code else found
    if not code or code.isspace():
        hint = "Write some, or name a file in a Git repository."
        return [Fault("The job has no code.", "git.path" if source and code is None else "code", hint=hint), *found]
    return found if workflow.type == "script" else _syntax_faults(code) + found


def _dbt_faults(workflow: Workflow, dbt: Dbt) -> Iterator[Fault]:
    if not workflow.git:
        yield Fault("A dbt job needs the Git repository of its project.", "git.url")
    given: dict[str, object] = {
        "code": workflow.code,
        "git.path": workflow.git and workflow.git.path,
        "for_each": workflow.for_each,
    }
    given |= {"outputs": workflow.outputs, "pure": workflow.pure}
    yield from (Fault(f"A dbt job has no `{key}`.", key, hint="Leave it out.") for key, value in given.items() if value)
    if dbt.folder.startswith("/") or ".." in dbt.folder.split("/"):
        yield Fault("The folder must be inside the repository.", "dbt.folder")


def _clashing_variables(workflow: Workflow) -> Iterator[Fault]:
    for field, names in {
        "params": list(workflow.params),
        "inputs": [port.dataset for port in workflow.input_ports],
        "logstores": [config.logstore for config in workflow.logstores],
        "outputs": [port.dataset for port in workflow.output_ports],
    }.items():
        first_with: dict[str, str] = {}
        for name in names:
            if (other := first_with.get(variable_name(name))) == name:
                yield Fault(f"`{name}` is listed twice.", field)
            elif other:
                yield Fault(f"`{other}` and `{name}` would be the same environment variable.", field)
            first_with[variable_name(name)] = name


def _syntax_faults(code: str) -> list[Fault]:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(code.removeprefix("\ufeff"))
    except SyntaxError as error:
        return [Fault(f"Line {error.lineno}: {error.msg}.", "code")]
    except (MemoryError, RecursionError):
        return [Fault("The code is nested too deeply for Python to read.", "code")]
    return []
