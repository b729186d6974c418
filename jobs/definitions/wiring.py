"""What a workflow of any type reads, writes and needs."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from jobs.definitions import arguments
from jobs.definitions.documents import STRICT_BASH, Workflow
from jobsite.core.faults import Fault, Invalid
from transformations.pipelines import macros
from transformations.pipelines.fields import PARTITION, Setting
from transformations.pipelines.flows import Flows, Inflow, Outflow
from transformations.pipelines.macros import Values
from transformations.pipelines.partitions import Keys
from transformations.pipelines.wiring import LogstoreRead, Mention, Read, Wiring, Write, wire_stages

_TIME = re.compile(r"logical_(time|date|period)|interval_start|\$\{\s*(midnight|period_start)", re.IGNORECASE)
# The bare logical time is mostly a stamp on the rows.
_PERIOD = re.compile(
    r"logical_(date|period|time\s*\(\s*[^\s)]|time\.(date|strftime))|interval_start"
    r"|\$\{\s*(midnight|period_start)",
    re.IGNORECASE,
)
_STATE = re.compile(r"\bctx\.state\b|JOBSITE_STATE_FILE|\$\{\s*state\s*\(")
_UPSTREAM = re.compile(r"\bctx\.upstream\b|JOBSITE_UPSTREAM_FILE|\$\{\s*upstream\s*\(")


def wiring_of(workflow: Workflow, values: Values | None = None) -> Wiring:
    """Quick, and without side effects. Macros are filled in if there are values."""
    wiring = wire_stages(workflow.stages, values) if workflow.type == "spark" else _wire_code(workflow, values)
    text = f"{workflow.code} {workflow.arguments} {[stage.config for stage in workflow.stages]}"
    text += f"{workflow.inputs} {workflow.logstores}"
    wiring.mentions_time, wiring.mentions_period = bool(_TIME.search(text)), bool(_PERIOD.search(text))
    wiring.risks += wiring.flows.risks
    wiring.uses_state = bool(_STATE.search(text))
    if wiring.uses_state or _UPSTREAM.search(text) or (workflow.for_each and workflow.for_each.source):
        wiring.pure = False
    return wiring


def _wire_code(workflow: Workflow, values: Values | None) -> Wiring:
    wiring = Wiring(
        secrets=[Mention(name=name, field="secrets") for name in workflow.secrets],
        connections=[Mention(name=name, field="connections") for name in workflow.connections],
        pure=workflow.pure and not workflow.logstores,
    )
    _add_logstores(workflow, wiring, values)
    key = partial(_key, wiring, values or Values(workflow.params))
    for read in workflow.input_ports:
        keys = read.keys and Keys(*(key("inputs", each) for each in read.keys))
        wiring.reads.append(Read(name=read.dataset, field="inputs", incremental=read.incremental, keys=keys))
    for port in workflow.output_ports:
        follows_time = port.mode == "partition" and (not port.partition or macros.mentions_time(port.partition))
        part = port.partition and key("outputs", port.partition)
        wiring.writes.append(
            Write(
                name=port.dataset,
                field="outputs",
                mode=port.mode,
                partition=part,
                key_follows_time=follows_time,
                merge=port.merge,
            )
        )
        wiring.uses_logical_time |= follows_time
    wiring.flows = _flows(workflow, wiring)
    wiring.uses_logical_time |= macros.mentions_time(workflow.arguments)
    wiring.faults += _argument_faults(workflow, wiring, values or Values(workflow.params))
    if workflow.dbt:
        wiring.connections.append(Mention(name=workflow.dbt.connection, field="dbt.connection"))
    if workflow.git and workflow.git.secret:
        wiring.secrets.append(Mention(name=workflow.git.secret, field="git.secret"))
    if workflow.type == "script" and workflow.interpreter.strip() == "bash":
        hint = f"Set the interpreter to `{STRICT_BASH}`."
        wiring.risks.append(Fault("Plain `bash` goes on after a command fails, so the run may succeed.", hint=hint))
    return wiring


def _flows(workflow: Workflow, wiring: Wiring) -> Flows:
    """Any input may reach any output."""
    inputs, outputs = workflow.input_ports, workflow.output_ports
    sources = [Inflow.of_dataset(port.dataset, port.when_changed) for port in inputs if port.incremental]
    sources += [Inflow.of_logstore(read.key, read.name) for read in wiring.logstores if read.config.incremental]
    names = frozenset(source.name for source in sources)
    sinks = [Outflow.of_dataset(port.dataset, port.dataset, names, port, is_stage=False) for port in outputs]
    return Flows({source.name: source for source in sources}, sinks if sources else [], are_separable=False)


def _add_logstores(workflow: Workflow, wiring: Wiring, values: Values | None) -> None:
    for given in workflow.logstores:
        try:
            config = macros.resolve(given, values or Values(workflow.params))
        except Invalid as refusal:
            wiring.faults += [Fault(fault.message, "logstores", hint=fault.hint) for fault in refusal.faults]
            continue
        wiring.logstores.append(LogstoreRead(name=config.logstore, field="logstores", config=config))
        wiring.uses_logical_time |= macros.mentions_time(f"{given.from_time}{given.to_time}")


def _argument_faults(workflow: Workflow, wiring: Wiring, values: Values) -> list[Fault]:
    named: dict[str, Sequence[Mention]] = {
        "input": wiring.reads,
        "logstore": wiring.logstores,
        "output": wiring.writes,
    }
    folders = {kind: {mention.name: Path() for mention in mentions} for kind, mentions in named.items()}
    try:
        arguments.words(workflow.arguments, values, folders)
    except Invalid as refusal:
        return [replace(fault, field="arguments") for fault in refusal.faults]
    return []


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
