"""Python, PySpark and Script Executor jobs."""

import ast
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from django.conf import settings

from jobs.definitions.documents import STRICT_BASH
from jobs.execution.outputs import convert_outputs
from jobs.execution.workspace import folder_name
from jobs.runtime import git
from jobs.runtime.code import CodeRun, GitSource, StepFailed, run_code
from jobs.runtime.run import describe
from jobs.runtime.variables import variable_name
from jobs.types import arguments
from jobs.types.base import CHOSEN, Handler, LogstoreRead, Mention, Read, Wiring, Write
from jobsite.core.faults import Fault, Invalid
from jobsite.core.launcher import Masker
from transformations.pipelines import macros
from transformations.pipelines.fields import PARTITION, Setting
from transformations.pipelines.flows import Flows, Inflow, Outflow
from transformations.pipelines.needs import Values
from transformations.pipelines.partitions import Keys
from transformations.pipelines.protocol import WRITE_EVENTS

if TYPE_CHECKING:
    from jobs.definitions.bindings import Bindings
    from jobs.execution.execution import Execution
    from jobs.execution.spark import Spark

FOREIGN_KEYS = {"python": ["interpreter", "engine"], "pyspark": ["interpreter"], "script": ["engine"]}
ALWAYS_SPARK = "PySpark code always runs on Apache Spark"
# A secret is a variable, and a Java that already runs would not get it.
_READ_BY_JAVA = re.compile(r"(_?JAVA|JDK|SPARK|PYSPARK|HADOOP|AWS|AZURE|GOOGLE)_")


class CodeHandler(Handler):
    def wire(self, values: Values | None) -> Wiring:
        workflow = self.workflow
        wiring = Wiring(
            secrets=[Mention(name=name, field="secrets") for name in workflow.secrets],
            connections=[Mention(name=name, field="connections") for name in workflow.connections],
            pure=workflow.pure and not workflow.logstores,
        )
        self._add_logstores(wiring, values)
        key = partial(_key, wiring, values or Values(workflow.params))
        for read in workflow.input_ports:
            keys = read.keys and Keys(*(key("inputs", each) for each in read.keys))
            wiring.reads.append(Read(name=read.dataset, field="inputs", incremental=read.incremental, keys=keys))
        for port in workflow.output_ports:
            follows_time = port.mode == "partition" and (not port.partition or macros.mentions_time(port.partition))
            part = port.partition and key("outputs", port.partition)
            wiring.writes.append(
                Write(name=port.dataset, field="outputs", mode=port.mode, partition=part, key_follows_time=follows_time)
            )
            wiring.uses_logical_time |= follows_time
        wiring.flows = self._flows(wiring)
        wiring.uses_logical_time |= macros.mentions_time(workflow.arguments)
        wiring.faults += self._argument_faults(wiring, values or Values(workflow.params))
        if workflow.git and workflow.git.secret:
            wiring.secrets.append(Mention(name=workflow.git.secret, field="git.secret"))
        if workflow.type == "script" and workflow.interpreter.strip() == "bash":
            hint = f"Set the interpreter to `{STRICT_BASH}`."
            wiring.risks.append(Fault("Plain `bash` goes on after a command fails, so the run may succeed.", hint=hint))
        return wiring

    def _flows(self, wiring: Wiring) -> Flows:
        """Any input may reach any output."""
        inputs, outputs = self.workflow.input_ports, self.workflow.output_ports
        sources = [Inflow.of_dataset(port.dataset, port.when_changed) for port in inputs if port.incremental]
        sources += [Inflow.of_logstore(read.key, read.name) for read in wiring.logstores if read.config.incremental]
        names = frozenset(source.name for source in sources)
        sinks = [Outflow.of_dataset(port.dataset, port.dataset, names, port, is_stage=False) for port in outputs]
        return Flows({source.name: source for source in sources}, sinks if sources else [], are_separable=False)

    def _add_logstores(self, wiring: Wiring, values: Values | None) -> None:
        for given in self.workflow.logstores:
            try:
                config = macros.resolve(given, values or Values(self.workflow.params))
            except Invalid as refusal:
                wiring.faults += [Fault(fault.message, "logstores", hint=fault.hint) for fault in refusal.faults]
                continue
            wiring.logstores.append(LogstoreRead(name=config.logstore, field="logstores", config=config))
            wiring.uses_logical_time |= macros.mentions_time(f"{given.from_time}{given.to_time}")

    def check(self, bindings: "Bindings") -> list[Fault]:
        return [
            *bindings.wiring.faults,
            *bindings.missing,
            *bindings.wiring.flows.faults,
            *self.foreign_keys("stages", *FOREIGN_KEYS[self.workflow.type]),
            *self._source_faults(),
            *self._clashing_variables(),
        ]

    def execute(self, execution: "Execution") -> None:
        workflow, run = self.workflow, execution.run
        cache = settings.HOME.cache / str(run.project_id)
        spark = self._spark(execution, cache) if workflow.type == "pyspark" else None
        supplies = execution.supplies
        folders = {
            "input": {name: pinned.folder for name, pinned in supplies.inputs.items()},
            "logstore": {read.name: _write_events(execution, read) for read in execution.wiring.logstores},
            "output": execution.output_folders,
        }
        described = CodeRun(
            type=workflow.type,  # type: ignore[arg-type]
            code=workflow.code or "",
            git=self._git_source(supplies.secrets),
            interpreter=workflow.interpreter.strip() or STRICT_BASH,
            arguments=arguments.words(workflow.arguments, run.values, folders),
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
            scratch=execution.workspace.scratch,
            cache=cache,
            local_git_folders=settings.LOCAL_GIT_FOLDERS,
            engine=execution.engine,
            base=execution.base_launch,
        )
        try:
            run_code(described, execution.launch, execution.note_commit, spark.launch if spark else None)
        except StepFailed as failure:
            raise Invalid(str(failure)) from None
        convert_outputs(execution)
        if run.is_development:
            from jobs.execution.previews import preview_outputs

            previews = preview_outputs(execution.output_folders)
            execution.outcome.report["previews"] = Masker(supplies.masks).mask_json(previews)

    def _spark(self, execution: "Execution", cache: Path) -> "Spark":
        workflow = self.workflow
        return execution.use_spark(
            CHOSEN if workflow.engine == "spark" else ALWAYS_SPARK,
            read=[git.mirror_of(workflow.git.url, cache)] if workflow.git else [],
            cold=any(map(str.strip, workflow.requirements)) or any(map(_READ_BY_JAVA.match, workflow.secrets)),
        )

    def _git_source(self, secrets: dict[str, str]) -> GitSource | None:
        if not (source := self.workflow.git):
            return None
        return GitSource(
            url=source.url, ref=source.ref, path=source.path, credential=secrets.get(source.secret or "", "")
        )

    def _source_faults(self) -> list[Fault]:
        code, source = self.workflow.code, self._git_source({})
        found = git.faults(source, settings.LOCAL_GIT_FOLDERS) if source else []
        if source and source.path:
            hint = "Without a file to run, the code runs in the checkout."
            both = Fault("A job runs its code or a file from Git, not both.", "code", hint=hint)
            return [both, *found] if code else found
        if not code or code.isspace():
            hint = "Write some, or name a file in a Git repository."
            return [Fault("The job has no code.", "git.path" if source and code is None else "code", hint=hint), *found]
        return found if self.workflow.type == "script" else _syntax_faults(code) + found

    def _argument_faults(self, wiring: Wiring, values: Values) -> list[Fault]:
        named: dict[str, Sequence[Mention]] = {
            "input": wiring.reads,
            "logstore": wiring.logstores,
            "output": wiring.writes,
        }
        folders = {kind: {mention.name: Path() for mention in mentions} for kind, mentions in named.items()}
        try:
            arguments.words(self.workflow.arguments, values, folders)
        except Invalid as refusal:
            return [replace(fault, field="arguments") for fault in refusal.faults]
        return []

    def _clashing_variables(self) -> Iterator[Fault]:
        workflow = self.workflow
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


def _key(wiring: Wiring, values: Values, field: str, written: str) -> str:
    """A partition key without its macros. If that fails, the wiring gets the fault."""
    wiring.uses_logical_time |= macros.mentions_time(written)
    try:
        if key := macros.fill(Setting((), PARTITION, written), values.lookup):
            return key
        raise Invalid(f"The partition key `{written}` is empty.")
    except Invalid as refusal:
        wiring.faults += [Fault(fault.message, field, hint=fault.hint) for fault in refusal.faults]
        return written


def _write_events(execution: "Execution", read: LogstoreRead) -> Path:
    """In a process of the run's, so that it counts against the run's memory and can be cancelled."""
    supply, folder = execution.supplies.logstores[read.key], execution.workspace.logstores / folder_name(read.name)
    folder.mkdir(parents=True)
    payload = {"supply": supply.model_dump(mode="json"), "folder": str(folder)}
    ended = execution.launch(
        replace(execution.base_launch, entry=WRITE_EVENTS, payload=payload, write=[folder, execution.workspace.scratch])
    )
    if not ended.ok or ended.result:
        raise Invalid(f"The Logstore `{read.name}` could not be read. {ended.result or describe(ended)}")
    if read.config.incremental:
        execution.supplies.stage_positions[read.key] = supply.position
    return folder


def _syntax_faults(code: str) -> list[Fault]:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(code.removeprefix("\ufeff"))
    except SyntaxError as error:
        return [Fault(f"Line {error.lineno}: {error.msg}.", "code")]
    except (MemoryError, RecursionError):
        return [Fault("The code is nested too deeply for Python to read.", "code")]
    return []
